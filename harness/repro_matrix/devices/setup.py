"""Turns a device into variables, and into a probe that counts what a process really sees."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from repro_matrix.errors import UnavailableError
from repro_matrix.frameworks import frameworks_among
from repro_matrix.spec.device import Device

HIDE_GPUS = {
    "CUDA_VISIBLE_DEVICES": "",
    "NVIDIA_VISIBLE_DEVICES": "void",
    "HIP_VISIBLE_DEVICES": "-1",
    "ROCR_VISIBLE_DEVICES": "-1",
}

COUNT_GPUS = """\
import ctypes

def gpus(libraries, start, count):
    for name in libraries:
        try:
            library = ctypes.CDLL(name)
        except OSError:
            continue
        found = ctypes.c_int(0)
        if getattr(library, start)(0) == 0 and getattr(library, count)(ctypes.byref(found)) == 0:
            return found.value
    return 0

def expect(what, seen, wanted):
    assert seen == wanted, "asked for {} {}, but found {}".format(wanted, what, seen)

expect("CUDA devices", gpus(["libcuda.so.1"], "cuInit", "cuDeviceGetCount"), 0)
hip = ["libamdhip64.so" + suffix for suffix in ("", ".7", ".6", ".5")]
expect("ROCm devices", gpus(hip, "hipInit", "hipGetDeviceCount"), 0)
"""


@dataclass(frozen=True)
class DeviceSetup:
    env: Mapping[str, str]
    guarded: Mapping[str, str]
    """Words that must still be in these variables when a check ends, or it ran on another device."""
    after_import: Mapping[str, str]
    probe: str
    """A script that fails unless it sees exactly this device."""

    def over(self, env: Mapping[str, str]) -> dict[str, str]:
        """The user's variables with the device's on top. A variable that holds flags keeps the user's."""
        merged = {**env, **self.env}
        for name, word in self.guarded.items():
            if word.startswith("--") and name in env:
                merged[name] = f"{env[name]} {word}"
        return merged


def require_supported(device: Device) -> None:
    if device.emulated:
        raise UnavailableError(f"{device.name} is an emulated GPU, which this release cannot provide")
    if device.kind != "cpu" and device.count:
        raise UnavailableError(f"{device.name} is a real GPU, which this release cannot give to a check")


def set_up(device: Device, packages: Iterable[str]) -> DeviceSetup:
    cpus = device.count if device.kind == "cpu" else 1
    known = [f.logical_cpus for f in frameworks_among(packages) if f.logical_cpus] if cpus > 1 else []
    guarded = {name: value.format(n=cpus) for logical in known for name, value in logical.env.items()}
    after_import = {c.module: c.after_import.format(n=cpus) for c in known if c.after_import}
    counts = "".join(
        f"import {c.module}\nexpect('CPU devices in {c.module}', {c.count}, {cpus})\n" for c in known
    )
    about = {
        "REPRO_DEVICE": device.name,
        "REPRO_DEVICE_KIND": device.kind,
        "REPRO_DEVICE_COUNT": str(device.count),
    }
    return DeviceSetup(HIDE_GPUS | about | guarded, guarded, after_import, COUNT_GPUS + counts)
