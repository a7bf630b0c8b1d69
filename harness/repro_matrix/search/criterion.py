"""What counts as bad: one check, failing in one way. Any other failure says nothing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from repro_matrix.frameworks import missing_system_library
from repro_matrix.results.check_result import standing_for
from repro_matrix.results.emulation import judge_emulated
from repro_matrix.results.likeness import headline
from repro_matrix.results.matchers import (
    ExpectedFailure,
    FailureMatcher,
    FailureWithText,
    NoFailure,
    SameFailure,
)
from repro_matrix.results.observation import Failure, Observation
from repro_matrix.results.signature import Signature
from repro_matrix.results.verdict import Verdict
from repro_matrix.search.probes import Probe
from repro_matrix.search.steps import Outcome
from repro_matrix.spec.case import Case

SKIP_STATUS = 125
TOO_LONG = "it printed too much to compare"


@dataclass(frozen=True)
class Judgement:
    outcome: Outcome
    reason: str
    failures: int = 0
    runs: int = 0
    """How many runs could tell."""
    seen: Observation | None = None
    """The failure, where it is bad."""
    other: Failure | None = None
    """Where it is unknown because the check failed in another way: that failure."""


def brief(failure: Failure) -> str:
    label = failure.type or failure.signal or failure.kind
    return ": ".join(filter(None, [label, headline(failure.message)[:300]]))


def doubt(seen: Observation, case: Case) -> str:
    """Why it shows neither a pass nor a failure."""
    failure = seen.failure
    if seen.problem is not None or seen.skipped is not None:
        return seen.problem or f"it skipped itself: {seen.skipped}"
    if failure and failure.status == SKIP_STATUS:
        return f"it exited with {SKIP_STATUS}, which means skip"
    if seen.emulation:
        itself = [Signature(failure.kind, failure.type, signal=failure.signal)] if failure else []
        verdict, reason = judge_emulated(seen, itself, case.ignores_values)
        return reason if verdict is Verdict.INCONCLUSIVE else ""
    return ""


def _unknown(seen: Observation, case: Case) -> Judgement:
    """For a check that is in doubt, or that shows neither of the outcomes that a search is after."""
    if (reason := doubt(seen, case)) or not seen.failure:
        return Judgement(Outcome.UNKNOWN, reason or (TOO_LONG if seen.printed_is_cut else "passed"))
    reason = missing_system_library(seen.failure.message) or f"another failure: {brief(seen.failure)}"
    return Judgement(Outcome.UNKNOWN, reason, other=seen.failure)


@dataclass(frozen=True)
class Criterion:
    """Judges a probe by one check. It is the only judge that a search has."""

    case: Case
    check: str
    bad: FailureMatcher
    good: FailureMatcher = field(default_factory=NoFailure)
    example: Observation | None = None
    """The failure that it was made from."""
    every_run: bool = False
    """Whether all runs must agree. Otherwise one bad run makes a probe bad."""
    import_suffices: bool = False
    """For a file that failed to import: whether importing is good, however its tests end."""
    may_be_absent: bool = False
    """For a check that is new: whether it is good not to have it yet."""
    good_reason: str = "passed"
    bad_reason: str = "passed"
    """What is said of a run that is bad without having failed."""

    @classmethod
    def like(cls, case: Case, example: Observation, texts: Sequence[str] = ()) -> Self:
        """Bad is what `--match` says; or else what the case expects; or else a failure like the example's."""
        assert example.failure
        bad: FailureMatcher = SameFailure(example.failure)
        if texts:
            bad = FailureWithText(texts)
        elif signatures := case.signatures(example.check):
            bad = ExpectedFailure(signatures)
        return cls(case, example.check, bad, example=example)

    def _judge_run(self, run: Sequence[Observation]) -> Judgement:
        own = (seen for seen in run if seen.case == self.case.id)
        relevant = standing_for(self.check, own, lambda seen: seen.check)
        is_missing = not (relevant or self.may_be_absent)
        unknown = [Judgement(Outcome.UNKNOWN, f"{self.check} did not run")] if is_missing else []
        for seen in relevant:
            if self.import_suffices and seen.check.startswith(f"{self.check}::"):
                continue
            trusted = not doubt(seen, self.case)
            if trusted and self.good.matches(seen):
                continue
            if trusted and self.bad.matches(seen):
                reason = brief(seen.failure) if seen.failure else self.bad_reason
                return Judgement(Outcome.BAD, reason, seen=seen)
            unknown.append(_unknown(seen, self.case))
        return unknown[0] if unknown else Judgement(Outcome.GOOD, self.good_reason)

    def judge(self, probe: Probe) -> Judgement:
        """A probe is good only if every run is."""
        if probe.lacks_checks and self.may_be_absent:
            return Judgement(Outcome.GOOD, "the check is not there yet")
        runs = [self._judge_run(run) for run in probe.runs] or [Judgement(Outcome.UNKNOWN, probe.trouble)]
        counts = Counter(run.outcome for run in runs)
        if self.every_run and len(counts) > 1:
            return Judgement(Outcome.UNKNOWN, "it came and went")
        worst = min(runs, key=lambda run: [Outcome.BAD, Outcome.UNKNOWN, Outcome.GOOD].index(run.outcome))
        failures, rate = counts[Outcome.BAD], ""
        if len(runs) > 1 and not self.every_run and worst.outcome is not Outcome.UNKNOWN:
            rate = f" ({failures} of {len(runs)} runs)" if failures else f" all {len(runs)} runs"
        return replace(
            worst, reason=worst.reason + rate, failures=failures, runs=failures + counts[Outcome.GOOD]
        )


@dataclass(frozen=True)
class Learner:
    """Makes a criterion from a probe in which the failure shows."""

    cases: Sequence[Case]
    matches: Sequence[str]

    def _seen_in(self, probe: Probe) -> Iterator[tuple[Case, Observation]]:
        by_id = {case.id: case for case in self.cases}
        return ((by_id[seen.case], seen) for run in probe.runs for seen in run)

    def criteria(self, probe: Probe) -> list[Criterion]:
        """One for each failure that could be the one meant. Those that a case describes come first."""
        found = [
            Criterion.like(case, seen, self.matches)
            for case, seen in self._seen_in(probe)
            if seen.failure and not doubt(seen, case)
        ]
        found = [criterion for criterion in found if criterion.judge(probe).outcome is Outcome.BAD]
        return sorted(found, key=lambda criterion: not criterion.case.signatures(criterion.check))

    def judge(self, probe: Probe) -> Judgement:
        """Before there is a criterion. A check that always fails must not hide the others."""
        observed = list(self._seen_in(probe))
        if any(not (seen.failure or doubt(seen, case)) for case, seen in observed):
            return Judgement(Outcome.GOOD, "passed", 0, len(probe.runs))
        return next(
            (_unknown(seen, case) for case, seen in observed), Judgement(Outcome.UNKNOWN, probe.trouble)
        )
