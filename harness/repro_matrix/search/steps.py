"""The search, as pure functions from what is known to what to probe next. Positions count from the oldest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise


class Outcome(StrEnum):
    GOOD = "good"
    BAD = "bad"
    UNKNOWN = "unknown"


Known = Mapping[int, Outcome]
AMID_UNKNOWN = 1 / 8
"""What a gap between two unknown commits counts for. Commits that do not build mostly come in a row."""


@dataclass(frozen=True)
class Boundary:
    """Two positions with opposite outcomes. Whatever lies between them is unknown, or not probed."""

    before: int
    after: int
    broke: bool


def boundaries(known: Known) -> list[Boundary]:
    settled = sorted(position for position in known if known[position] is not Outcome.UNKNOWN)
    return [Boundary(a, b, known[b] is Outcome.BAD) for a, b in pairwise(settled) if known[a] is not known[b]]


def _middle_of_widest(gaps: list[tuple[int, int]]) -> int | None:
    low, high = max(gaps, key=lambda gap: gap[1] - gap[0], default=(0, 0))
    return (low + high) // 2 if high - low > 1 else None


def narrow(known: Known) -> int | None:
    """The next probe inside a boundary. None when all that is left in them is unknown."""
    inside = [[p for p in sorted(known) if b.before <= p <= b.after] for b in boundaries(known)]
    return _middle_of_widest([gap for positions in inside for gap in pairwise(positions)])


def narrow_by_weight(known: Known, totals: Sequence[int]) -> int | None:
    """As `narrow`, where a position may stand for several. `totals` counts all up to each position."""

    def worth(gap: tuple[int, int]) -> float:
        is_amid_unknown = all(known[end] is Outcome.UNKNOWN for end in gap)
        return (totals[gap[1]] - totals[gap[0]]) * (AMID_UNKNOWN if is_amid_unknown else 1)

    inside = [[p for p in sorted(known) if b.before <= p <= b.after] for b in boundaries(known)]
    gaps = [(low, high) for positions in inside for low, high in pairwise(positions) if high - low > 1]
    if not gaps:
        return None
    low, high = max(gaps, key=worth)
    # Stay nearer to an unknown end: more suspects lie beyond it, so that is nearer to the middle of them all.
    pull_low, pull_high = (2 if known[end] is Outcome.UNKNOWN else 1 for end in (low, high))
    aim = (pull_low * totals[low] + pull_high * totals[high]) / (pull_low + pull_high)
    return min(range(low + 1, high), key=lambda position: abs(totals[position] - aim))


def seek(known: Known, start: int, limit: int) -> int | None:
    """The next probe in looking from `start` to `limit` for the opposite outcome.

    It gallops, and then looks where known gives way to unknown: a release that is too old for the check
    often has good ones just after it.
    """
    if boundaries(known):
        return None
    distance, direction = 1, 1 if limit > start else -1
    while distance < abs(limit - start):
        if start + direction * distance not in known:
            return start + direction * distance
        distance *= 2
    if limit not in known:
        return limit
    probed = [p for p in sorted(known) if min(start, limit) <= p <= max(start, limit)]
    return _middle_of_widest([(a, b) for a, b in pairwise(probed) if known[a] is not known[b]])


def scan_order(count: int) -> list[int]:
    """Every position, coarse to fine, so that the map takes shape early."""
    return sorted(range(count), key=lambda position: -((count - position) & (position - count)))
