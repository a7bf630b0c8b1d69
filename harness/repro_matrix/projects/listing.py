"""Requirements as other tools take them. Unlike a matrix, they may hold paths, addresses and options."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from repro_matrix.spec.request import names_address
from repro_matrix.spec.requirements import RequirementLine, lines_in, lines_of


@dataclass
class Listing:
    requirements: list[Requirement] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    """The project's own, from a line such as `-e .[test]`."""
    unusable: list[str] = field(default_factory=list)
    """Where each line is that no matrix can hold. Not the line itself: an address may carry a token."""
    files: list[Path] = field(default_factory=list)
    """Those that it includes with -r."""
    addressed: list[RequirementLine] = field(default_factory=list)
    """Those of the `unusable` lines that name an address, and so can be a project's own requirements."""

    def __add__(self, other: "Listing") -> "Listing":
        return Listing(**{key: mine + vars(other)[key] for key, mine in vars(self).items()})

    @property
    def names(self) -> list[str]:
        return [requirement.name for requirement in self.requirements]


def _sorted_out(lines: Iterable[RequirementLine]) -> Listing:
    listing = Listing()
    for line in lines:
        if line.includes:
            listing.files.append(line.includes)
        elif own := re.fullmatch(r"(?:(?:-e|--editable)[= ]*)?\.[./]*(?:\[(.*)\])?", line.text):
            listing.extras += re.findall(r"[\w.-]+", own[1] or "")
        elif requirement := _from_an_index(line.text):
            listing.requirements.append(requirement)
        else:
            listing.unusable.append(line.place)
            listing.addressed += [line] if names_address(line.text) else []
    return listing


def from_lines(texts: Iterable[str], path: Path, place: str, inside: Path | None = None) -> Listing:
    return _sorted_out(lines_of(texts, path.parent, place, inside))


def from_file(path: Path, inside: Path | None = None) -> Listing:
    return _sorted_out(lines_in(path, inside))


def _from_an_index(line: str) -> Requirement | None:
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        return None
    requirement.name = canonicalize_name(requirement.name)
    return None if requirement.url or line.endswith((".whl", ".tar.gz", ".zip")) else requirement


def holds_on(requirement: Requirement, minor: int) -> bool:
    """On Linux, whatever this machine is."""
    linux = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix", "extra": ""}
    python = {"python_version": f"3.{minor}", "python_full_version": f"3.{minor}.99"}
    return not requirement.marker or requirement.marker.evaluate(linux | python)
