"""The platforms that checks can run on."""

import platform
from typing import Literal

from repro_matrix.errors import BrokenError

Platform = Literal["linux-x86_64", "linux-aarch64"]


def platform_of(machine: str) -> Platform:
    if machine.lower() in ("x86_64", "amd64"):
        return "linux-x86_64"
    if machine.lower() in ("aarch64", "arm64"):
        return "linux-aarch64"
    raise BrokenError(f"{machine} processors are not supported. Use an x86-64 or a 64-bit Arm machine.")


def host_platform() -> Platform:
    return platform_of(platform.machine())
