"""The platforms that checks can run on, and the facts of this machine."""

import os
import platform
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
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


@dataclass(frozen=True)
class MachineFacts:
    """What a bundle records of the machine on which its checks ran."""

    cpu: str | None
    cores: int | None
    kernel: str | None
    engine: str | None = None


def _cpu_model() -> str | None:
    with suppress(OSError):
        if found := re.search(r"(?m)^model name\s*:(.+)", Path("/proc/cpuinfo").read_text(errors="replace")):
            return " ".join(found[1].split())
    return None


def this_machine() -> MachineFacts:
    return MachineFacts(_cpu_model(), os.cpu_count(), platform.release())
