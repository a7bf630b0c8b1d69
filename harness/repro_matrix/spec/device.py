"""What hardware a process is to see."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from repro_matrix.errors import did_you_mean
from repro_matrix.spec.document import Model, Size, matching

DeviceKind = Literal["cpu", "cuda", "rocm"]
MAX_COUNT = 64
BUILT_IN = ("cpu", "cuda", "rocm", "emulated", "cuda-none", "rocm-none")
_KINDS: dict[str, DeviceKind] = {"cpu": "cpu", "cuda": "cuda", "rocm": "rocm", "emulated": "cuda"}


class DeviceModel(Model):
    kind: DeviceKind
    count: Annotated[int, Field(ge=0, le=MAX_COUNT)] = 1
    emulated: bool = False
    memory: Size | None = None
    capability: Annotated[str, matching(r"\d+\.\d", "a compute capability, such as 8.6")] | None = None


@dataclass(frozen=True)
class Device:
    name: str
    kind: DeviceKind
    count: int = 1
    emulated: bool = False
    memory: int | None = None
    capability: str | None = None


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
    counted = [f"{kind}-x{(re.findall('[1-9]', name) or ['2'])[0]}" for kind in _KINDS]
    raise ValueError(f"unknown device '{name}'. {did_you_mean(name, [*BUILT_IN, *counted, *custom])}")
