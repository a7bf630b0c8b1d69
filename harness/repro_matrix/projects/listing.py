"""Requirements as other tools take them. Unlike a matrix, they may hold paths, addresses and options."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from repro_matrix.errors import ConfigError
from repro_matrix.spec.yaml_text import read_text


@dataclass
class Listing:
    requirements: list[Requirement] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    """The project's own, from a line such as `-e .[test]`."""
    unusable: list[str] = field(default_factory=list)
    """Where each line is that no matrix can hold. Not the line itself: an address may carry a token."""
    files: list[Path] = field(default_factory=list)
    """Those that it includes with -r."""

    def __add__(self, other: "Listing") -> "Listing":
        return Listing(**{key: mine + vars(other)[key] for key, mine in vars(self).items()})

    @property
    def names(self) -> list[str]:
        return [requirement.name for requirement in self.requirements]


def from_lines(lines: Iterable[str], path: Path, place: str, including: tuple[Path, ...] = ()) -> Listing:
    listing = Listing()
    for line in filter(None, (re.sub(r"(^|\s)#.*", "", line).strip() for line in lines)):
        if nested := re.fullmatch(r"(?:-r|--requirement)[= ]*([^{}]+)", line):
            listing += Listing(files=[path.parent / nested[1]]) + from_file(
                path.parent / nested[1], including
            )
        elif own := re.fullmatch(r"(?:(?:-e|--editable)[= ]*)?\.[./]*(?:\[(.*)\])?", line):
            listing.extras += re.findall(r"[\w.-]+", own[1] or "")
        elif requirement := _from_an_index(line):
            listing.requirements.append(requirement)
        else:
            listing.unusable.append(place)
    return listing


def from_file(path: Path, including: tuple[Path, ...] = ()) -> Listing:
    if path.resolve() in including:
        raise ConfigError(f"{path}: includes itself through -r. Remove one of the -r lines.")
    listing = Listing()
    for number, line in enumerate(read_text(path).splitlines(), 1):
        bare = re.sub(r"--hash[= ]\S+|\\\s*$", "", line)
        listing += from_lines([bare], path, f"{path}:{number}", (*including, path.resolve()))
    return listing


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
