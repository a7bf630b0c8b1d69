"""What hardware a process is to see."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

from repro_matrix.errors import did_you_mean
from repro_matrix.results.check_result import DeviceSummary
from repro_matrix.spec.document import Model, Size, matching

DeviceKind = Literal["cpu", "cuda", "rocm"]
MAX_COUNT = 64
EMULATED_MEMORY = 16 * 2**30
EMULATED_CAPABILITY = "7.5"
"""The one that wheels from CUDA 10 to CUDA 13 all have kernels for."""
BUILT_IN = ("cpu", "cuda", "rocm", "emulated", "cuda-none", "rocm-none")
_KINDS: dict[str, DeviceKind] = {"cpu": "cpu", "cuda": "cuda", "rocm": "rocm", "emulated": "cuda"}


class DeviceModel(Model):
    kind: DeviceKind
    count: Annotated[int, Field(ge=0, le=MAX_COUNT)] = 1
    emulated: bool = False
    memory: Size | None = None
    capability: Annotated[str, matching(r"[1-9]\d?\.\d", "a compute capability, such as 8.6")] | None = None


@dataclass(frozen=True)
class Device:
    name: str
    kind: DeviceKind
    count: int = 1
    emulated: bool = False
    memory: int | None = None
    capability: str | None = None

    def __post_init__(self) -> None:
        if self.emulated:
            object.__setattr__(self, "memory", self.memory or EMULATED_MEMORY)
            object.__setattr__(self, "capability", self.capability or EMULATED_CAPABILITY)

    def as_emulated(self) -> "Device":
        name = self.name.replace("cuda", "emulated", 1) if built_in_device(self.name) else self.name
        return replace(self, name=name, emulated=True)

    @property
    def summary(self) -> DeviceSummary:
        return DeviceSummary(self.name, self.kind, self.count, self.emulated)

    @property
    def is_real_gpu(self) -> bool:
        return self.kind != "cpu" and self.count > 0 and not self.emulated


def built_in_device(name: str) -> Device | None:
    found = re.fullmatch(r"(cpu|cuda|rocm|emulated)(?:-x([1-9][0-9]?))?|(cuda|rocm)-none", name)
    if not found or int(found[2] or 1) > MAX_COUNT:
        return None
    if found[3]:
        return Device(name, _KINDS[found[3]], 0)
    return Device(name, _KINDS[found[1]], int(found[2] or 1), found[1] == "emulated")


def find_device(name: str, custom: Mapping[str, Device]) -> Device:
    """Raises ValueError."""
    if device := custom.get(name) or built_in_device(name):
        return device
    if re.match("gpu|nvidia", name, re.IGNORECASE):
        raise ValueError(
            f"unknown device '{name}'. A real GPU is 'cuda' or 'rocm'; an emulated one is 'emulated'."
        )
    counted = [f"{kind}-x{(re.findall('[1-9]', name) or ['2'])[0]}" for kind in _KINDS]
    raise ValueError(f"unknown device '{name}'. {did_you_mean(name, [*BUILT_IN, *counted, *custom])}")
