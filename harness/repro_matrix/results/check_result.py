"""A result as plain data: what JSON, history and every report are made from."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from itertools import groupby
from operator import attrgetter
from typing import Annotated, TypeVar

from pydantic import Field

from repro_matrix.results.observation import Failure, Value
from repro_matrix.results.sharing import Shared
from repro_matrix.results.verdict import Verdict

T = TypeVar("T")
MAX_SECONDS = 10**9
"""A file that states more, or NaN, is refused, since the formats could not write it."""


Key = tuple[str, str, str]
"""A cell, a case and a check."""


@dataclass(frozen=True, slots=True)
class DeviceSummary:
    name: str
    kind: str
    count: int
    emulated: bool


@dataclass(frozen=True, slots=True)
class Tolerance:
    rtol: float = 0.0
    atol: float = 0.0


@dataclass(frozen=True, slots=True)
class CheckResult:
    """Its text comes from checks and packages, so every report must keep it as text."""

    cell: str
    case: str
    check: str
    verdict: Verdict
    reason: str
    runtime: str
    device: Shared[DeviceSummary]
    failure: Failure | None = None
    seconds: Annotated[float, Field(gt=-MAX_SECONDS, lt=MAX_SECONDS)] = 0.0
    python: str | None = None
    packages: Shared[Mapping[str, str]] = field(default_factory=dict)
    image: str | None = None
    base: str | None = None
    apt: Mapping[str, str] = field(default_factory=dict)
    gpus: tuple[str, ...] = ()
    log: str = ""
    """Its path on the machine that made it."""
    output: str = ""
    """The end of its log, unless it passed. It travels with the record."""
    rerun: str = ""
    artifacts: tuple[str, ...] = ()
    """The paths of the files that its process left, if it was the last check there."""
    floating: tuple[str, ...] = ()
    """The packages that were asked for as `latest`, or as a series."""
    cell_failed: bool = False
    """What stopped it stopped its whole cell."""
    runs: int = 1
    surprises: int = 0
    """How many of its runs were one."""
    values: Mapping[str, Value] = field(default_factory=dict)
    tolerances: Mapping[str, Tolerance] = field(default_factory=dict)
    """For the values that its case compares."""
    later_failures: tuple[Failure, ...] = ()
    """Those that followed `failure`, as in a teardown."""
    drifted_values: tuple[str, ...] = ()
    """The names of those that differ from another cell's."""
    reused: bool = False
    """It did not run this time: it is an earlier run's, whose inputs were the same."""
    needs_company: bool = False
    """It ends so only beside the other tests of its case."""
    missing_imports: tuple[str, ...] = ()
    """The modules for want of which it was skipped, or was not collected."""
    uncollected: int = 0
    """How many test functions it stands for, if pytest never collected them."""
    accepted: bool = False
    """It was judged against a failure that `repro accept` had recorded."""
    steady_numbers: bool = False
    """It was repeated, and failed an assertion with the same numbers each time."""
    caveats: tuple[str, ...] = ()
    """What its runtime could not guarantee, as in "the network is not blocked"."""
    left_out: tuple[str, ...] = ()
    """Those of `packages` that were left out in whole or in part, since only a real GPU needs them."""
    commit: str | None = None
    """The commit that its project was at. The working tree may have held more."""
    package_commits: Mapping[str, str] = field(default_factory=dict)
    """For the packages that came from git."""

    @property
    def key(self) -> Key:
        return self.cell, self.case, self.check

    @property
    def is_surprise(self) -> bool:
        return self.verdict.exit_status != 0

    @property
    def drifted(self) -> bool:
        """It ran to the end, but a value that it recorded differs from another cell's."""
        return self.verdict is Verdict.REGRESSED and self.failure is None


OWN_FIELDS = ("check", "seconds", "log", "output", "rerun")
"""Those that differ between two checks even if they ran in one place and ended in one way."""
_other_fields = attrgetter(*(each.name for each in fields(CheckResult) if each.name not in OWN_FIELDS))


def stretches(results: Iterable[CheckResult]) -> Iterator[list[CheckResult]]:
    """Split results into neighbours that differ only in OWN_FIELDS, so that the rest is worked on once."""
    for _, found in groupby(results, _other_fields):
        stretch = list(found)
        if stretch[0].values:  # equal numbers may still be written differently, as 0.0 and -0.0 are
            yield from ([result] for result in stretch)
        else:
            yield stretch


def standing_for(check: str, found: Iterable[T], name: Callable[[T], str]) -> list[T]:
    """Those of one case's outcomes that answer for a check.

    A file that fails to import has one outcome in place of its tests'. So where the check has none of its
    own, its file answers for a test, and its tests answer for a file.
    """
    named = [(name(each), each) for each in found]
    own = [each for other, each in named if other == check]
    return own or [each for other, each in named if _holds(check, other) or _holds(other, check)]


def _holds(outer: str, inner: str) -> bool:
    return inner.startswith((f"{outer}::", f"{outer}["))
