"""Divides an environment's wheels among layers, so that environments with one framework share most of them.

An engine shares a layer only above the same parents. So what is least likely to differ goes lowest: the
biggest package and what it needs, then other big packages, then pytest, then the rest.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from repro_matrix.packages.lockfile import TOOLING, Lock
from repro_matrix.packages.resolver import SEEDS
from repro_matrix.store.store import content_key

BIG = 32 * 2**20
MAX_BIG = 16
"""A file is looked for in each layer in turn, so many layers would slow every import."""


@dataclass(frozen=True)
class Distribution:
    """An installed wheel. Paths start at the image's root."""

    folder: str
    record: str
    """A hash of its RECORD, which tells two builds of one source apart."""
    requires: Sequence[str]
    files: Sequence[str]

    @property
    def name(self) -> str:
        return canonicalize_name(posixpath.basename(self.folder).rpartition(".")[0].rpartition("-")[0])

    @property
    def is_tooling(self) -> bool:
        return posixpath.dirname(self.folder).endswith(f"/{TOOLING}")

    @property
    def needs(self) -> set[str]:
        always = (
            re.match(r"[\w.-]+", line) for line in self.requires if not re.search(r";.*\bextra\b", line)
        )
        return {canonicalize_name(found[0]) for found in always if found}


@dataclass(frozen=True)
class Survey:
    sizes: Mapping[str, int]
    """Of every file that was installed. An empty folder counts as one, and ends in a slash."""
    distributions: Sequence[Distribution]


@dataclass(frozen=True)
class Slice:
    """What goes in one layer."""

    key: str
    """Stands for its content and for all that lies below it."""
    files: Sequence[str]


def needed_by(names: Iterable[str], needs: Mapping[str, Iterable[str]]) -> set[str]:
    """These packages and all that they depend on, among those that `needs` lists."""
    found: set[str] = set()
    waiting = set(names)
    while waiting := waiting.intersection(needs) - found:
        found |= waiting
        waiting = {need for name in waiting for need in needs[name]}
    return found


def _groups(survey: Survey) -> list[list[Distribution]]:
    """Lowest first, without the rest."""
    packages = {each.name: each for each in survey.distributions if not each.is_tooling}
    weight = {name: sum(survey.sizes.get(file, 0) for file in each.files) for name, each in packages.items()}
    big = sorted((name for name in packages if weight[name] >= BIG), key=lambda name: (-weight[name], name))
    core = needed_by([*big[:1], *SEEDS], {name: each.needs for name, each in packages.items()})
    big = sorted(big, key=lambda name: name not in core)[:MAX_BIG]
    return [
        *([packages[name]] for name in big if name in core),
        [packages[name] for name in sorted(core.difference(big))],
        *([packages[name]] for name in big if name not in core),
        [each for each in survey.distributions if each.is_tooling],
    ]


def divide(survey: Survey, lock: Lock, below: str, room: int) -> list[Slice]:
    """Every file lands in exactly one of at most `room` layers. `below` stands for the parent image."""
    # Of a file that two packages write, only one copy was installed. It goes on top, which is never shared.
    claims = Counter(file for each in survey.distributions for file in set(each.files))
    left, key, slices = set(survey.sizes), below, list[Slice]()
    for group in _groups(survey):
        files = sorted({file for each in group for file in each.files if claims[file] == 1} & left)
        if files and len(slices) < room - 1:
            locked = [
                ((lock.tooling or {}) if each.is_tooling else lock.packages).get(each.name) for each in group
            ]
            key = content_key(key, locked, [each.record for each in group], files)
            slices.append(Slice(key, files))
            left.difference_update(files)
    return [*slices, Slice(content_key(key, lock.contents), sorted(left))]
