"""Which commits descend from which. A commit is a position, and its parents have lower positions."""

from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Ancestry:
    parents: Sequence[tuple[int, ...]]
    """For each position. The first parent is the branch that was merged into."""

    def reach(self, tips: Iterable[int], without: Container[int] = ()) -> set[int]:
        """These commits and their ancestors. It does not go through those in `without`."""
        found: set[int] = set()
        waiting = list(tips)
        while waiting:
            commit = waiting.pop()
            if commit not in found and commit not in without:
                found.add(commit)
                waiting += self.parents[commit]
        return found

    def fork(self, one: int, other: int) -> int | None:
        """The newest commit that both descend from, which may be one of them."""
        return max(self.reach([one]) & self.reach([other]), default=None)

    def first_parents(self, tip: int, within: Container[int] | None = None) -> list[int]:
        """The branch that ends at `tip`, oldest first, as far back as it stays `within`."""
        line = [tip]
        while (parents := self.parents[line[-1]]) and (within is None or parents[0] in within):
            line.append(parents[0])
        return line[::-1]

    def path(self, ancestor: int, tip: int) -> list[int]:
        """From one to the other, along first parents wherever those lead there."""
        descendants = {ancestor}
        for commit in range(ancestor + 1, tip + 1):
            if descendants.intersection(self.parents[commit]):
                descendants.add(commit)
        line = [tip]
        while line[-1] != ancestor:
            line.append(next(parent for parent in self.parents[line[-1]] if parent in descendants))
        return line[::-1]

    def totals(self, line: Sequence[int], cleared: Collection[int]) -> list[int]:
        """For each commit of a line: how many commits it holds that are not `cleared`."""
        seen, totals = set(cleared), []
        for commit in line:
            seen |= self.reach([commit], seen)
            totals.append(len(seen) - len(cleared))
        return totals
