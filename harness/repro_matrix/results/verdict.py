"""An observation judged against what was expected, and the exit status of many."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from functools import cached_property

from repro_matrix.frameworks import missing_system_library
from repro_matrix.results.likeness import headline
from repro_matrix.results.matchers import ExpectedFailure
from repro_matrix.results.observation import Observation
from repro_matrix.results.signature import Signature, SlowPatternError


class Verdict(StrEnum):
    PASSED = "passed"
    REPRODUCED = "reproduced"
    SKIPPED = "skipped"
    REGRESSED = "regressed"
    FIXED = "fixed"
    CHANGED = "changed"
    FLAKY = "flaky"
    INCONCLUSIVE = "inconclusive"
    BROKEN = "broken"

    @cached_property
    def exit_status(self) -> int:
        if self in (Verdict.REGRESSED, Verdict.FIXED, Verdict.CHANGED, Verdict.FLAKY):
            return 1
        return 3 if self in (Verdict.INCONCLUSIVE, Verdict.BROKEN) else 0

    @cached_property
    def urgency(self) -> int:
        """What a report shows first is lowest."""
        return (1, 3, 0).index(self.exit_status)


NOT_CONCLUSIVE = (Verdict.SKIPPED, Verdict.INCONCLUSIVE, Verdict.BROKEN)
"""These say nothing of whether a check passes."""


def judge(seen: Observation, expected: Sequence[Signature]) -> tuple[Verdict, str]:
    """The verdict and its reason. `expected` lists the acceptable failures; with none, it must pass."""
    verdict, reason = _judge(seen, expected)
    return verdict, "; ".join(filter(None, [reason, *seen.notes]))


def _judge(seen: Observation, expected: Sequence[Signature]) -> tuple[Verdict, str]:
    if seen.problem is not None:
        return Verdict.BROKEN, seen.problem
    if seen.skipped is not None:
        return Verdict.SKIPPED, seen.skipped or "the test skipped itself"
    wanted = " or ".join(map(str, expected))
    if seen.failure is None:
        if expected:
            return Verdict.FIXED, f"expected {wanted}, but it passed"
        return (Verdict.FIXED, "a strict xfail passed") if seen.xfail else (Verdict.PASSED, "")
    try:
        other = ExpectedFailure(expected).first_other(seen)
    except SlowPatternError as error:
        return Verdict.BROKEN, str(error)
    if other is None:
        return Verdict.REPRODUCED, f"failed as expected: {wanted}"
    if other is not seen.failure:
        second = replace(other, message=headline(other.message)[:300])
        return Verdict.CHANGED, f"failed as expected ({wanted}), but then failed again: {second}"
    if missing := missing_system_library(seen.failure.message):
        return Verdict.BROKEN, missing
    if expected:
        return Verdict.CHANGED, f"expected {wanted}, but it failed in another way"
    if seen.xfail:
        return Verdict.REPRODUCED, "failed as its xfail mark expects"
    return Verdict.REGRESSED, "expected to pass, but it failed"


def exit_status(verdicts: Iterable[Verdict], *, strict: bool = False) -> int:
    seen = set(verdicts)
    statuses = {verdict.exit_status for verdict in seen}
    if 1 in statuses:
        return 1
    nothing_ran = seen <= {Verdict.SKIPPED}
    return 3 if 3 in statuses or nothing_ran or (strict and Verdict.SKIPPED in seen) else 0


def tally(verdicts: Iterable[Verdict] | Mapping[Verdict, int]) -> str:
    counts = Counter(verdicts)
    ordered = sorted(counts, key=lambda verdict: (verdict.exit_status == 0, list(Verdict).index(verdict)))
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in ordered)
