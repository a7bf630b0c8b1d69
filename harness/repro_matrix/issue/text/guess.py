"""What is known of a reporter's environment, and the environments that are worth trying."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from repro_matrix.spec.device import Device
from repro_matrix.spec.git_source import GitSource

Source = Literal["stated", "inferred", "assumed"]
ANY = "*"


@dataclass(frozen=True)
class Fact:
    name: str
    """A package, or python, device, date, script or failure."""
    value: str
    source: Source
    evidence: str
    instead: str | None = None
    """What stands in for it, where it cannot be had."""


@dataclass(frozen=True)
class Guess:
    """One environment, before it is resolved."""

    python: str | None
    needed: Mapping[str, str]
    """What is installed, each with a version, a specifier or ANY."""
    held: Mapping[str, str]
    """The versions of other packages, should the needed ones bring them in."""
    firm: frozenset[str]
    """Stated exactly, so they stand even against another package's requirements."""
    as_of: str | None
    device: Device
    apt: tuple[str, ...] = ()
    network: bool = False
    why: str = "as reported"
    env: Mapping[str, str] = field(default_factory=dict)
    repositories: tuple[GitSource, ...] = ()
    """The one that the command runs in, and then its siblings."""

    @property
    def versions(self) -> dict[str, str]:
        return {**self.held, **self.needed}

    def with_version(self, name: str, version: str) -> "Guess":
        if name in self.needed:
            return replace(self, needed={**self.needed, name: version})
        return replace(self, held={**self.held, name: version})


@dataclass(frozen=True)
class Inference:
    facts: Sequence[Fact]
    python: str | None
    packages: Mapping[str, str]
    """These two are the reporter's, whether or not they can be had."""
    guesses: Sequence[Guess]
    """The likeliest first."""
    questions: Sequence[str]
    """What the reporter must answer before anything can be tried."""
    doubts: Sequence[str] = ()
    """Why the versions may be misread, as questions. A run that passes then proves nothing."""
