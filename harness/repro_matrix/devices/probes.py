"""Scripts that run inside an environment, and fail unless it sees exactly the device that was asked for."""

from collections.abc import Sequence

from repro_matrix.frameworks import Framework
from repro_matrix.spec.device import Device

COMMON = """\
import ctypes

def gpus(libraries, start, count):
    for name in libraries:
        try:
            library = ctypes.CDLL(name)
        except OSError:
            continue
        found = ctypes.c_int(0)
        getattr(library, start)(0) or getattr(library, count)(ctypes.byref(found))
        return found.value

def cuda():
    return gpus(["libcuda.so.1"], "cuInit", "cuDeviceGetCount") or 0

def rocm():
    return gpus(["libamdhip64.so" + end for end in ("", ".7", ".6", ".5")], "hipInit", "hipGetDeviceCount")

def expect(what, seen, wanted):
    assert seen == wanted, "asked for {} {}, but found {}".format(wanted, what, seen)
"""


def imports(frameworks: Sequence[Framework]) -> str:
    return "".join(f"import {framework.module}\n" for framework in frameworks)


def _in_frameworks(frameworks: Sequence[Framework], count: int, *, exercise: bool) -> str:
    """A CPU build beside a GPU build is usual, as TensorBoard brings one. Alone, it would ignore the GPU."""
    lines = [imports(frameworks), "able = False"]
    for framework in frameworks:
        gpus = framework.gpus
        body = [f"expect('GPUs in {framework.module}', {gpus.count}, {count})", "able = True"]
        body += gpus.exercise.splitlines() if exercise else []
        lines += [f"if {gpus.built}:", *(f"    {line}" for line in body)]
    if frameworks:
        names = " or ".join(framework.name for framework in frameworks)
        lines.append(f"assert able, 'this build of {names} has no GPU support'")
    return "\n".join(lines)


def count_devices(device: Device, frameworks: Sequence[Framework]) -> str:
    count = device.count
    if device.kind == "cpu" or not count:
        lines = ["expect('CUDA devices', cuda(), 0)", "expect('ROCm devices', rocm() or 0, 0)"]
        for framework in frameworks if count > 1 else ():
            if cpus := framework.logical_cpus:
                lines += [
                    imports([framework]),
                    f"expect('CPU devices in {framework.module}', {cpus.count}, {count})",
                ]
    elif device.kind == "cuda":
        # On the emulator, the frameworks were asked in its self-test.
        asked = () if device.emulated else frameworks
        lines = [f"expect('CUDA devices', cuda(), {count})", _in_frameworks(asked, count, exercise=False)]
    elif frameworks:  # they bring their own HIP runtime
        lines = [_in_frameworks(frameworks, count, exercise=False)]
    else:
        lines = [
            "assert rocm() is not None, 'this environment has no HIP runtime to count its GPUs with'",
            f"expect('ROCm devices', rocm(), {count})",
        ]
    return "\n".join([COMMON, *lines])


def exercise_gpus(device: Device, frameworks: Sequence[Framework]) -> str:
    """As `count_devices`, and each framework copies to its second GPU and back, and launches kernels."""
    return "\n".join([count_devices(device, ()), _in_frameworks(frameworks, device.count, exercise=True)])
