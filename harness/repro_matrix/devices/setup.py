"""Turns a device into variables, access to hardware, and a probe that counts what a process really sees."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from repro_matrix.devices.discovery import KFD, Gpu, GpuAccess
from repro_matrix.devices.probes import count_devices
from repro_matrix.frameworks import FRAMEWORKS, frameworks_among
from repro_matrix.spec.device import Device

HIDE_NVIDIA = {"CUDA_VISIBLE_DEVICES": "", "NVIDIA_VISIBLE_DEVICES": "void"}
HIDE_AMD = {"HIP_VISIBLE_DEVICES": "-1", "ROCR_VISIBLE_DEVICES": "-1"}


@dataclass(frozen=True)
class DeviceSetup:
    env: Mapping[str, str]
    guarded: Mapping[str, str]
    """Words that must still be in these variables when a check ends, or it ran on another device."""
    after_import: Mapping[str, str]
    probe: str
    """A script that fails unless it sees exactly this device."""
    gpus: GpuAccess = field(default_factory=GpuAccess)
    emulator: Path | None = None
    """The folder of its libraries."""

    def over(self, env: Mapping[str, str]) -> dict[str, str]:
        """The user's variables with the device's on top. A variable that holds flags keeps the user's."""
        merged = {**env, **self.env}
        for name, word in self.guarded.items():
            if word.startswith("--") and name in env:
                merged[name] = f"{env[name]} {word}"
        return merged

    def filled_with(self, byte: int) -> "DeviceSetup":
        """The emulator gives this byte for every one that a skipped kernel may have written."""
        return replace(self, env={**self.env, "REPRO_EMULATOR_FILL": str(byte)})


def _first(count: int) -> str:
    return ",".join(map(str, range(count)))


def _about(device: Device) -> dict[str, str]:
    return {
        "REPRO_DEVICE": device.name,
        "REPRO_DEVICE_KIND": device.kind,
        "REPRO_DEVICE_COUNT": str(device.count),
    }


def without_gpus(device: Device, packages: Iterable[str]) -> DeviceSetup:
    frameworks = frameworks_among(packages)
    known = {f.module: f.logical_cpus for f in frameworks if f.logical_cpus and device.count > 1}
    guarded = {name: value.format(n=device.count) for c in known.values() for name, value in c.env.items()}
    after_import = {m: c.after_import.format(n=device.count) for m, c in known.items() if c.after_import}
    env = HIDE_NVIDIA | HIDE_AMD | _about(device) | guarded
    return DeviceSetup(env, guarded, after_import, count_devices(device, frameworks))


def with_emulator(device: Device, emulator: Path) -> DeviceSetup:
    settings = {
        "CUDA_VISIBLE_DEVICES": _first(device.count),
        "REPRO_EMULATOR_COUNT": str(device.count),
        "REPRO_EMULATOR_MEMORY": str(device.memory),
        "REPRO_EMULATOR_CAPABILITY": str(device.capability).replace(".", ""),
    }
    for framework in FRAMEWORKS:
        settings |= framework.gpus.emulated_env
    env = HIDE_NVIDIA | HIDE_AMD | _about(device) | settings
    return DeviceSetup(env, {}, {}, count_devices(device, ()), emulator=emulator)


def with_gpus(
    device: Device, packages: Iterable[str], gpus: Sequence[Gpu], *, container: bool
) -> DeviceSetup:
    """A container holds only these GPUs. A plain process has them all, and is told which to use."""
    chosen = _first(len(gpus)) if container else ",".join(gpu.selector for gpu in gpus)
    groups = tuple(sorted({group for gpu in gpus for group in gpu.groups}))
    if device.kind == "cuda":
        env = HIDE_AMD | {"CUDA_VISIBLE_DEVICES": chosen} | ({} if container else _driver_settings())
        access = GpuAccess(nvidia=tuple(gpu.id for gpu in gpus), groups=groups)
    else:
        aliases = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")
        env = HIDE_NVIDIA | dict.fromkeys(aliases, _first(len(gpus))) | {"ROCR_VISIBLE_DEVICES": chosen}
        access = GpuAccess(nodes=(KFD, *(gpu.render_node for gpu in gpus)), groups=groups)
    return DeviceSetup(
        env | _about(device), {}, {}, count_devices(device, frameworks_among(packages)), access
    )


def _driver_settings() -> dict[str, str]:
    """Those of the caller's variables under which the GPUs were found and numbered."""
    path = os.environ.get("LD_LIBRARY_PATH", "")
    needed = any(Path(folder, "libcuda.so.1").exists() for folder in path.split(os.pathsep) if folder)
    names = ["CUDA_DEVICE_ORDER", *["LD_LIBRARY_PATH"] * needed]
    return {name: os.environ[name] for name in names if name in os.environ}
