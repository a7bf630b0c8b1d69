"""Whether a run printed what another did, apart from what differs between any two runs."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

from repro_matrix.results.observation import Observation

ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{6,}")
PATH = re.compile(r"""/[^\s'"]*""")
TEMPORARY = re.compile(r"/(?:site-packages|lib/python3[\d.]*|repro-\w+)(?=/)")
"""What comes before the last of these in a path says only where an environment or a check was put."""
WORD = re.compile(r"""[^\s,;=()\[\]{}'"]+""")

Line = str | tuple[str | None, ...] | None
"""A line as it must be; or its words, with None for one that may be anything; or None for any line."""


def _without_folder(path: re.Match[str]) -> str:
    return TEMPORARY.split(path[0])[-1]


def _lines(printed: str) -> list[str]:
    return PATH.sub(_without_folder, ADDRESS.sub("0x", printed)).splitlines()


def _version_in(word: str) -> str:
    """As a package's records have it: `v2.1.0+cpu` is 2.1.0."""
    return word.rpartition(":")[2].removeprefix("v").partition("+")[0].rstrip(".")


def names_version(printed: str, version: str) -> bool:
    return any(_version_in(word) == version for word in WORD.findall(printed))


def _common(lines: Sequence[str], versions: Collection[str], python: str) -> Line:
    """What one line has in common in several runs."""
    words = [WORD.findall(line) for line in lines]
    if len(set(map(len, words))) > 1 or names_version(lines[0], python):  # `sys.version` has a date too
        return None
    kept = tuple(
        alike[0] if len(set(alike)) == 1 and _version_in(alike[0]) not in versions else None
        for alike in zip(*words, strict=True)
    )
    return lines[0] if len(set(lines)) == 1 and None not in kept else kept


def _fits(wanted: Line, line: str) -> bool:
    if not isinstance(wanted, tuple):
        return wanted in (None, line)
    words = WORD.findall(line)
    return len(words) == len(wanted) and all(a in (None, b) for a, b in zip(wanted, words, strict=True))


def _is_comparable(seen: Observation) -> bool:
    return seen.failure is None and not seen.printed_is_cut


@dataclass(frozen=True)
class SameOutput:
    """Matches a check that ran to its end and printed these lines."""

    lines: tuple[Line, ...]

    @classmethod
    def of(cls, outputs: Sequence[str], versions: Collection[str], python: str) -> Self | None:
        """Learn it from several runs in one environment, whose versions are no part of the output.

        Returns None if the runs do not even print the same number of lines.
        """
        runs = list(map(_lines, outputs))
        if len(set(map(len, runs))) > 1:
            return None
        return cls(tuple(_common(alike, versions, python) for alike in zip(*runs, strict=True)))

    @property
    def loose_lines(self) -> list[int]:
        """The numbers of the lines in which something is not compared."""
        return [number for number, line in enumerate(self.lines, 1) if not isinstance(line, str)]

    def matches(self, seen: Observation) -> bool:
        lines = _lines(seen.printed)
        return _is_comparable(seen) and len(lines) == len(self.lines) and all(map(_fits, self.lines, lines))


@dataclass(frozen=True)
class OtherOutput:
    """Matches a check that ran to its end and printed anything else."""

    than: SameOutput

    def matches(self, seen: Observation) -> bool:
        return _is_comparable(seen) and not self.than.matches(seen)
