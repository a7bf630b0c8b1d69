"""Finds the tag of a release, among the many ways in which projects name them."""

import re
from collections.abc import Iterable

from packaging.version import InvalidVersion, Version

from repro_matrix.frameworks import family_of

PLAIN = re.compile(r"(releases?|rel|r|version|ver|tags?)?v?")
"""The letters before a version that name no package."""
NUMBER = re.compile(r"(?<!\d)\d")


def _letters(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())


def _is_version(text: str, version: Version) -> bool:
    try:
        return Version(re.sub(r"(?<=\d)[-_](?=\d)", ".", text).removesuffix("-final")) == version
    except InvalidVersion:
        return False


def _rank(tag: str, package: str, version: Version) -> int | None:
    """0 if the tag names the package, 1 if it names none, 2 if it names something else."""
    names = {_letters(package), _letters(family_of(package))}
    for number in NUMBER.finditer(tag):
        before = tag[: number.start()]
        if not _is_version(tag[number.start() :], version):
            continue
        prefix = _letters(before)
        if any(name in prefix and PLAIN.fullmatch(prefix.replace(name, "", 1)) for name in names):
            return 0
        if PLAIN.fullmatch(prefix):
            return 1
        if not re.search(r"\d", before):
            return 2
    return None


def tag_of(tags: Iterable[str], package: str, release: str) -> str | None:
    """Such as `1.2`, `v1.2.0`, `rel_1_2` or `name/v1.2`. One with another name counts only if it is alone."""
    version = Version(Version(release).public)
    ranks = {tag: rank for tag in tags if (rank := _rank(tag, package, version)) is not None}
    best = min(ranks, key=lambda tag: (ranks[tag], not tag.endswith(release), tag), default=None)
    return None if best is None or (ranks[best] == 2 and len(ranks) > 1) else best
