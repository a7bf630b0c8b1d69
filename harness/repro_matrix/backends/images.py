"""What the rest of the program may ask of a back end that has images."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol

from repro_matrix.backends.prepared import EnvironmentInfo
from repro_matrix.packages.lockfile import Lock
from repro_matrix.spec.cell import Environment


@dataclass(frozen=True)
class Contents:
    """All that a check needs of an image."""

    layers: Sequence[str]
    """The SHA-256 of each as a plain tar, lowest first."""
    env: Mapping[str, str]


Layer = tuple[IO[bytes], int]
"""A tar, and its size."""


@dataclass(frozen=True)
class ImageToLoad:
    """An image that came in a bundle."""

    contents: Contents
    layers: Callable[[], Iterable[Layer]]
    info: EnvironmentInfo
    """What it was said to be built on."""
    project: Path | None = None
    """The environment's project, already installed in a prefix of its own."""


class ImageStore(Protocol):
    def tag_of(self, environment: Environment, lock: Lock) -> str:
        """The name of the environment's image, built or not. It is the same on every machine."""

    def has(self, tag: str) -> bool: ...

    def contents(self, tag: str) -> Contents: ...

    def layers(self, tag: str) -> Generator[Layer, None, None]:
        """Lowest first. Each can be read only until the next is asked for."""

    def require_registry(self) -> None:
        """Raise ConfigError if there is nowhere to push to."""

    def push(self, tag: str) -> None: ...
