"""Searches a repository's commits: first parents, and then the branch that a guilty merge brought in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Self

from repro_matrix.packages.pins import GRACE
from repro_matrix.projects.git import Commit, Repository
from repro_matrix.results.news import SHORT
from repro_matrix.results.run_result import timestamp
from repro_matrix.search.ancestry import Ancestry
from repro_matrix.search.bisector import Bisector
from repro_matrix.search.criterion import Criterion, Learner
from repro_matrix.search.probes import Prober, ProbeRequest, Trial
from repro_matrix.search.steps import Known, Outcome, boundaries, narrow_by_weight, seek

UNSHALLOW = "the clone is shallow. Run `git fetch --unshallow`, or check out with `fetch-depth: 0`"


@dataclass(frozen=True)
class CommitAxis:
    """Some commits and all their ancestors. A commit comes after its parents."""

    name: str
    commits: Sequence[Commit]
    ancestry: Ancestry
    request_of: Callable[[Commit], ProbeRequest]

    @classmethod
    def of(
        cls,
        name: str,
        repository: Repository,
        tips: Sequence[Commit],
        request_of: Callable[[Commit], ProbeRequest],
    ) -> Self:
        parents = repository.parents(tips)
        position = {commit.hash: number for number, commit in enumerate(parents)}
        ancestry = Ancestry([tuple(position[name] for name in names) for names in parents.values()])
        return cls(name, list(parents), ancestry, request_of)

    def __len__(self) -> int:
        return len(self.commits)

    def label(self, position: int) -> str:
        return self.commits[position].hash[:SHORT]

    def request(self, position: int) -> ProbeRequest:
        return self.request_of(self.commits[position])

    def second_request(self, position: int, first: Trial) -> ProbeRequest | None:
        """A newer pin beside it brings newer companions, which an old commit may not bear."""
        day, lock = self.commits[position].date + GRACE, first.probe.lock
        if first.environment.as_of or not lock or datetime.fromisoformat(lock.as_of) <= day + GRACE:
            return None
        return replace(self.request(position), environment=replace(first.environment, as_of=timestamp(day)))


@dataclass(frozen=True)
class CommitBoundary:
    """`after` is the earliest commit that was seen with the change, and `before` was seen without it."""

    before: int
    after: int
    broke: bool
    untested: Sequence[int]
    """The other commits that may have made the change. With none, `after` made it."""


def commit_bisector(axis: CommitAxis, prober: Prober, judge: Criterion | Learner) -> Bisector[CommitAxis]:
    bisector = Bisector(axis, prober, judge)
    bisector.shows_strip = False
    return bisector


def find_commit(bisector: Bisector[CommitAxis], good: int, bad: int) -> CommitBoundary:
    """Both ends have been probed, and they have an ancestor in common.

    Where neither descends from the other, their fork is probed. If that is bad, the fix is what is found.
    """
    ancestry = bisector.axis.ancestry
    fork = ancestry.fork(good, bad)
    assert fork is not None
    bisector.visit([fork])
    older, newer = (bad, good) if bisector.known[fork] is Outcome.BAD else (good, bad)
    search = _Search(bisector, older, newer)
    search.narrow(ancestry.path(fork, newer))
    while branch := search.next_branch():
        search.narrow(branch)
    return search.boundary()


def seek_good(bisector: Bisector[CommitAxis], bad: int) -> tuple[int, int] | None:
    """Look back along first parents in growing steps. Returns a good commit, and the next bad one."""
    line = bisector.axis.ancestry.first_parents(bad)

    def choose(known: Known) -> int | None:
        index = seek(_along(line, known), len(line) - 1, 0)
        return None if index is None else line[index]

    bisector.follow(choose)
    found = boundaries(_along(line, bisector.known))
    return (line[found[-1].before], line[found[-1].after]) if found else None


def why_untested(bisector: Bisector[CommitAxis], position: int) -> str:
    if position not in bisector.trials:
        return "not tried"
    if bisector.known[position] is Outcome.UNKNOWN:
        return bisector.judgement(position).reason
    return "its branch has the change from its start, or from where a shallow clone ends"


def _once(position: int, known: Known) -> int | None:
    return None if position in known else position


def _along(line: Sequence[int], known: Known) -> dict[int, Outcome]:
    return {index: known[commit] for index, commit in enumerate(line) if commit in known}


class _Search:
    """Moves `before` and `after` together, one line of commits at a time."""

    def __init__(self, bisector: Bisector[CommitAxis], before: int, after: int) -> None:
        self._bisector, self._ancestry = bisector, bisector.axis.ancestry
        self._before, self._after = before, after
        self._old, self._new = bisector.known[before], bisector.known[after]
        self._searched: set[int] = set()

    def _cleared(self) -> set[int]:
        """The commits that lack the change, and their ancestors."""
        return self._ancestry.reach(p for p, outcome in self._bisector.known.items() if outcome is self._old)

    def _suspects(self) -> set[int]:
        return self._ancestry.reach([self._after], self._cleared())

    def narrow(self, line: Sequence[int]) -> None:
        """The line's last commit has the change. Its first is probed only if the search ends beside it."""
        self._searched.update(line)
        bisector, totals = self._bisector, self._ancestry.totals(line, self._cleared())

        def choose(known: Known) -> int | None:
            index = narrow_by_weight(_along(line, known) | {0: self._old}, totals)
            return None if index is None else line[index]

        def show(_: int) -> None:
            seen = _along(line, bisector.known) | {0: self._old}
            count = sum(totals[b.after] - totals[b.before] for b in boundaries(seen))
            bisector.monitor.status(f"suspected commits of {bisector.axis.name}: {count}")

        bisector.follow(choose, show)
        found = boundaries(_along(line, bisector.known) | {0: self._old})[0]
        before, after = line[found.before], line[found.after]
        bisector.visit([before])
        start = bisector.known[before]
        if start is self._new:  # the branch had the change all along, so its commits stay in doubt
            return
        if start is self._old and (after != self._after or self._before not in self._ancestry.parents[after]):
            self._before = before
        self._after = after

    def next_branch(self) -> list[int] | None:
        """A line through a branch that a suspected merge brought in, from its fork to a changed commit."""
        bisector, parents = self._bisector, self._ancestry.parents
        while True:
            suspects = self._suspects()
            fresh = suspects - self._searched
            merges = [
                (m, tip) for m in sorted(suspects & self._searched) for tip in parents[m] if tip in fresh
            ]
            if not merges:
                return None
            merge, tip = merges[0]
            self._searched.add(tip)
            if merge != self._after:  # the merge could not be judged, but its branch may be
                bisector.follow(partial(_once, tip))
            outcome = bisector.known.get(tip)
            if outcome is not self._old:
                branch = self._ancestry.first_parents(tip, suspects)
                line = [*parents[branch[0]][:1], *branch, *([] if outcome is self._new else [self._after])]
                if len(line) > 1:
                    return line

    def boundary(self) -> CommitBoundary:
        known, parents = self._bisector.known, self._ancestry.parents[self._after]
        untested = self._suspects() - {self._after}
        if not untested and self._before not in parents:
            untested = {parent for parent in parents if known.get(parent) is not self._old}
        return CommitBoundary(self._before, self._after, self._new is Outcome.BAD, sorted(untested))
