"""What counts as bad: one check, failing in one way. Any other failure says nothing."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from repro_matrix.agent.names import covers
from repro_matrix.frameworks import missing_system_library
from repro_matrix.results.emulation import judge_emulated
from repro_matrix.results.likeness import headline, same_failure
from repro_matrix.results.observation import Failure, Observation
from repro_matrix.results.signature import Signature
from repro_matrix.results.verdict import Verdict
from repro_matrix.search.probes import Probe
from repro_matrix.search.steps import Outcome
from repro_matrix.spec.case import Case

SKIP_STATUS = 125
OTHER = "another failure: "


@dataclass(frozen=True)
class Judgement:
    outcome: Outcome
    reason: str
    failures: int = 0
    runs: int = 0
    """How many runs could tell."""
    seen: Observation | None = None
    """The failure, where it is bad."""


def brief(failure: Failure) -> str:
    label = failure.type or failure.signal or failure.kind
    return ": ".join(filter(None, [label, headline(failure.message)[:300]]))


def _matches(text: str, seen: Observation) -> bool:
    """As plain text, or else as a regular expression."""
    assert seen.failure
    said = str(seen.failure) + ("" if seen.failure.kind == "exception" else f"\n{seen.output}")
    try:
        return " ".join(text.split()) in " ".join(said.split()) or re.search(text, said) is not None
    except re.error:
        return False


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


def _related(one: Observation, case: str, check: str) -> bool:
    """A file that fails to import stands for its tests."""
    return one.case == case and (covers(check, one.check) or covers(one.check, check))


@dataclass(frozen=True)
class Criterion:
    case: Case
    example: Observation
    matches: Sequence[str] = ()

    def _is_it(self, seen: Observation) -> bool:
        assert seen.failure
        assert self.example.failure
        if self.matches:
            return any(_matches(text, seen) for text in self.matches)
        if signatures := self.case.signatures(self.example.check):
            return any(signature.matches(seen.failure, seen.output) for signature in signatures)
        return same_failure(self.example.failure, seen.failure)

    def _judge_run(self, run: Sequence[Observation]) -> Judgement:
        relevant = [seen for seen in run if _related(seen, self.case.id, self.example.check)]
        unknown = [] if relevant else [f"{self.example.check} did not run"]
        for seen in relevant:
            if reason := doubt(seen, self.case):
                unknown.append(reason)
            elif seen.failure and self._is_it(seen):
                return Judgement(Outcome.BAD, brief(seen.failure), seen=seen)
            elif seen.failure:
                unknown.append(missing_system_library(seen.failure.message) or OTHER + brief(seen.failure))
        return Judgement(Outcome.UNKNOWN, unknown[0]) if unknown else Judgement(Outcome.GOOD, "passed")

    def judge(self, probe: Probe) -> Judgement:
        """Bad if any run shows the failure; good only if every run passes."""
        runs = [self._judge_run(run) for run in probe.runs] or [Judgement(Outcome.UNKNOWN, probe.trouble)]
        counts = Counter(run.outcome for run in runs)
        worst = min(runs, key=lambda run: [Outcome.BAD, Outcome.UNKNOWN, Outcome.GOOD].index(run.outcome))
        failures, rate = counts[Outcome.BAD], ""
        if len(runs) > 1 and worst.outcome is not Outcome.UNKNOWN:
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
            Criterion(case, seen, self.matches)
            for case, seen in self._seen_in(probe)
            if seen.failure and not doubt(seen, case)
        ]
        found = [criterion for criterion in found if criterion.judge(probe).outcome is Outcome.BAD]
        return sorted(found, key=lambda criterion: not criterion.case.signatures(criterion.example.check))

    def judge(self, probe: Probe) -> Judgement:
        """Before there is a criterion. A check that always fails must not hide the others."""
        reasons = [
            doubt(seen, case) or (OTHER + brief(seen.failure) if seen.failure else "")
            for case, seen in self._seen_in(probe)
        ]
        if "" in reasons:
            return Judgement(Outcome.GOOD, "passed", 0, len(probe.runs))
        return Judgement(Outcome.UNKNOWN, next(iter(reasons), probe.trouble))
