"""What the rest of the program may ask of a runtime."""

import platform
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Protocol

from repro_matrix.errors import BrokenError
from repro_matrix.spec.cell import Limits
from repro_matrix.spec.selector import Platform

Files = Mapping[str, bytes | Path]
"""Relative names, each with its content or the file to copy."""


@dataclass(frozen=True)
class Completed:
    status: int
    stdout: str
    stderr: str

    def tail(self, lines: int = 15) -> str:
        return "\n".join((self.stderr.strip() or self.stdout.strip()).splitlines()[-lines:])

    def require(self, doing: str) -> "Completed":
        if self.status:
            raise BrokenError(f"could not {doing}:\n{self.tail()}")
        return self


@dataclass(frozen=True)
class GpuAccess:
    """What a container must be given to reach GPUs."""

    nvidia: tuple[str, ...] = ()
    """UUIDs, or `all`."""
    nodes: tuple[str, ...] = ()
    """Device files."""
    groups: tuple[str, ...] = ()


@dataclass(frozen=True)
class Launch:
    """Files to lay out in a fresh folder, and the conditions to run in there."""

    files: Files
    env: Mapping[str, str] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    network: bool = False
    data: Mapping[str, Path] = field(default_factory=dict)
    gpus: GpuAccess = field(default_factory=GpuAccess)


@dataclass(frozen=True)
class Location:
    """Where an environment's Python is."""

    python: str
    image: str = ""
    in_store: bool = False
    """Whether it lies in the store's volume, and not in the image."""
    project: Path | None = None
    """A folder of this machine's, with the user's own project installed in it as in a prefix."""


class Runtime(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def platform(self) -> Platform: ...

    def stream(
        self, place: Location, launch: Launch, arguments: Sequence[str], silence: float
    ) -> Generator[bytes, None, None]:
        """Run Python and yield its lines. Raises BrokenError if it fails, or says nothing for too long."""

    def interact(self, place: Location, launch: Launch, command: Sequence[str], cwd: str) -> int:
        """Run a command on the user's own terminal."""


class Builder(Protocol):
    """A place to run installers. Unlike a check, it has a network and may write to the store."""

    @property
    def scratch(self) -> str:
        """A folder that is thrown away, and is never part of an image."""

    @property
    def store(self) -> str:
        """A folder that is kept between runs."""

    def put(self, files: Files) -> None:
        """Write below `scratch`."""

    def tool(self, program: Path) -> str:
        """Where one of this machine's programs can be run from."""

    def run(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> Completed: ...

    def export(self, folder: str, into: IO[bytes]) -> None:
        """Write one of its folders as a tar, whose entries start with the folder's own name."""


def platform_of(machine: str) -> Platform:
    if machine.lower() in ("x86_64", "amd64"):
        return "linux-x86_64"
    if machine.lower() in ("aarch64", "arm64"):
        return "linux-aarch64"
    raise BrokenError(f"{machine} processors are not supported. Use an x86-64 or a 64-bit Arm machine.")


def host_platform() -> Platform:
    return platform_of(platform.machine())
