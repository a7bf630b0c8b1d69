"""What the rest of the program may ask of a runtime."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from repro_matrix.devices.discovery import GpuAccess
from repro_matrix.spec.cell import Limits
from repro_matrix.system.archives import Files
from repro_matrix.system.machine import Platform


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
