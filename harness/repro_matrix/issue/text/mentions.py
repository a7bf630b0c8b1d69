"""One place where a report gives a version."""

import re
from dataclasses import dataclass
from enum import IntEnum

from packaging.version import InvalidVersion, Version

VERSION = (
    r"\d{1,8}(?:\.\d{1,8}){1,4}(?:\.[xX*])?(?:[.-]?(?:a|b|rc|post|dev|alpha|beta)\.?\d{1,12})*"
    r"(?:\+[A-Za-z0-9.]{0,40}[A-Za-z0-9])?"
)


class Weight(IntEnum):
    """The lowest that names a package decides its version."""

    LISTED = 0
    PROSE = 1
    COMMAND = 2
    UNNAMED = 3
    BY_OTHERS = 4


@dataclass(frozen=True)
class Mention:
    name: str
    """Normalised. Empty where the sentence names no package."""
    version: str
    """A version, `2.9.*`, or from a command a specifier or `*`."""
    weight: Weight
    evidence: str
    works: bool = False
    """The report says that this one is healthy."""
    stated: bool = True
    current: bool = False
    """The reporter says that they run this one now."""
    past: bool = False
    """The sentence is in the past tense."""
    fails: bool = False
    """The sentence says that something goes wrong with it."""
    rivals: tuple[str, ...] = ()
    """For a version that stood without a name: the other packages that it may belong to."""


def version_of(text: str, *, whole: bool = False) -> str | None:
    """`2.9` is a series, unless it is known to be the whole version."""
    bare = re.sub(r"\.[xX*].*", "", text)
    try:
        version = Version(bare)
    except InvalidVersion:
        return None
    partial = bare != text or (
        not whole and len(version.release) < 3 and str(version) == version.base_version
    )
    return f"{version}.*" if partial else str(version)


def is_long(version: str) -> bool:
    """Whether it has three parts, and so cannot be an ordinary number."""
    return version.removesuffix(".*").count(".") > 1


def _parsed(version: str) -> Version | None:
    """None for a specifier."""
    try:
        return Version(version.removesuffix(".*"))
    except InvalidVersion:
        return None


def overlap(one: str, other: str) -> bool:
    """Whether they can be the same release, as `2.1.*` and `2.1.3` can."""
    first, second = _parsed(one), _parsed(other)
    if first is None or second is None:
        return one == other
    lengths = [len(v.release) for v, text in ((first, one), (second, other)) if text.endswith("*")]
    if not lengths:
        return Version(first.public) == Version(second.public)
    return (*first.release, 0)[: min(lengths)] == (*second.release, 0)[: min(lengths)]


def is_newer(one: str, other: str) -> bool:
    first, second = _parsed(one), _parsed(other)
    return first is not None and second is not None and first > second and not overlap(one, other)


def quoted(text: str) -> str:
    return f"“{' '.join(text[:2000].split())[:70]}”"
