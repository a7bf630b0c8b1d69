"""Decides which of a lock's packages a cell with no real GPU can do without."""

import os
import re

from packaging.utils import canonicalize_name

from repro_matrix.errors import ConfigError
from repro_matrix.packages.lockfile import Lock, Package
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.device import Device
from repro_matrix.system.machine import Platform

VARIABLE = "REPRO_SMALL_IMAGES"
LIBRARIES = {
    "cublasLt": "cublas",
    "cublas": "cublas",
    "cudnn": "cudnn",
    "cufft": "cufft",
    "curand": "curand",
    "cusolver": "cusolver",
    "cusparseLt": "cusparselt",
    "cusparse": "cusparse",
    "nccl": "nccl",
    "nvJitLink": "nvjitlink",
    "nvshmem": "nvshmem",
}
"""How the names of each library's file and functions start, and its package. The first that fits is meant."""
PACKAGE = re.compile(rf"nvidia-({'|'.join(LIBRARIES.values())})(-cu\d+)?")
HARMLESS = re.compile(
    r"cuda-(bindings|pathfinder|toolkit)|nvidia-ml-py3?|gputil|gpustat"
    r"|nvidia-(cuda-(cccl|cupti|nvrtc|runtime)|cufile|nvtx)(-cu\d+)?"
)
"""What torch brings beside the libraries, and what only asks the driver."""
MAY_OPEN_LIBRARIES = re.compile(
    r".*(nvidia|nvcc|cuda|cudnn|gpu|-cu\d\d|tensorrt).*|cupy|ctranslate2|tensorflow|tf-nightly"
)
"""Packages that look for the libraries, or their headers, as they run. No linker's table says what for."""


class SmallLock(Lock):
    """What a back end installs in place of a lock. It is never stored."""

    left_out: dict[str, Package]
    trims_triton: bool
    placeholders_version: int = 1
    """Part of every image's key. Raise it when what this package writes or removes changes."""

    def versions(self, environment: Environment) -> dict[str, str]:
        left_out = {name: package.version for name, package in self.left_out.items()}
        return dict(sorted((super().versions(environment) | left_out).items()))


def _is_allowed() -> bool:
    value = os.environ.get(VARIABLE) or "auto"
    if value not in ("auto", "never"):
        raise ConfigError(f"{VARIABLE} is '{value}'. Set it to 'auto' or 'never'.")
    return value == "auto"


def _asked_for(lock: Lock, environment: Environment) -> set[str]:
    lines = (line for project in lock.projects for line in project.requires)
    required = {canonicalize_name(re.split(r"[^\w.-]", line)[0]) for line in lines}
    return {request.name for request in environment.requests} | required


def smaller(lock: Lock, environment: Environment, device: Device, platform: Platform) -> Lock:
    """A SmallLock if only torch's wheel wants the libraries and no real GPU will run them, else `lock`."""
    left_out = {name: package for name, package in lock.packages.items() if PACKAGE.fullmatch(name)}
    kept = {name: package for name, package in lock.packages.items() if name not in left_out}
    asked = _asked_for(lock, environment)
    others = (name for name in (*kept, *lock.conda) if not HARMLESS.fullmatch(name))
    if (
        not (left_out and "torch" in kept and platform == "linux-x86_64" and _is_allowed())
        or device.is_real_gpu
        or environment.base  # it may hold a CUDA toolkit, whose compiler wants the libraries' headers
        or not asked.isdisjoint(left_out)
        or any(map(MAY_OPEN_LIBRARIES.fullmatch, others))
    ):
        return lock
    return SmallLock(
        **{**dict(lock), "packages": kept}, left_out=left_out, trims_triton="triton" not in asked
    )
