"""Sees the failure cold, cuts the script down in one open environment, and confirms the result cold."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from repro_matrix.errors import BrokenError, ConfigError
from repro_matrix.execution.candidates import open_candidates
from repro_matrix.results.matchers import FailureMatcher
from repro_matrix.results.observation import Failure, Observation
from repro_matrix.search.criterion import Learner, doubt
from repro_matrix.search.probes import Probe, Prober, ProbeRequest
from repro_matrix.search.shrink import names
from repro_matrix.search.shrink.judge import Budget, CandidateJudge, OutOfTimeError
from repro_matrix.search.shrink.layout import SHORT, line_count, tidied
from repro_matrix.search.shrink.packages import fewest_packages, imported_packages
from repro_matrix.search.shrink.reducer import Reducer
from repro_matrix.search.shrink.sameness import Sameness
from repro_matrix.search.shrink.script import Script
from repro_matrix.search.shrink.subject import Subject, subject_of
from repro_matrix.search.steps import Outcome
from repro_matrix.spec.cell import Cell

CONFIRMING_RUNS = 2


@dataclass(frozen=True)
class ShrinkOptions:
    arguments: Sequence[str] = ()
    """The script's own."""
    repeat: int = 1
    time_limit: float = 600.0
    """Seconds of trying candidates. The cold runs before and after are not counted."""


@dataclass(frozen=True)
class Shrunk:
    script: str
    lines_before: int
    failure: Failure | None
    """None if the original does not fail. Then `script` is the original."""
    request: ProbeRequest
    """The environment that the script was last seen to fail in."""
    packages: Mapping[str, str] = field(default_factory=dict)
    """Those to ask for, with their versions. What they require is not listed."""
    dropped: Sequence[str] = ()
    """Those that were asked for, and need not be."""
    is_confirmed: bool = False
    is_complete: bool = False
    """Whether every edit was tried."""
    candidates: int = 0
    files: Sequence[str] = ()
    """The files and folders beside it that it imports or names."""
    notes: Sequence[str] = ()
    other: Failure | None = None
    """Where the original fails, but not in the way that is sought: that failure."""

    @property
    def lines_after(self) -> int:
        return line_count(self.script)

    @property
    def exit_status(self) -> int:
        if self.failure is None:
            return 1
        return 0 if self.is_confirmed else 3


def last_that_holds(scripts: Sequence[Script], holds: Callable[[Script], bool]) -> int:
    """The first is taken to hold, and the last not to. The fault is sought near the end first."""
    good, bad, step = 0, len(scripts) - 1, 1
    while bad - good > 1:
        position = max(bad - step, (good + bad) // 2)
        if holds(scripts[position]):
            good = position
        else:
            bad, step = position, 2 * step
    return good


class Shrinker:
    """`prober` has the one case. `matcher` says which failure is meant, where not any will do."""

    def __init__(
        self,
        prober: Prober,
        request: ProbeRequest,
        matcher: FailureMatcher | None = None,
        options: ShrinkOptions = ShrinkOptions(),
    ) -> None:
        self.subject: Subject = subject_of(prober.cases[0], options.arguments)
        self._prober, self._request, self._matcher, self._options = prober, request, matcher, options
        self._monitor = prober.session.monitor
        self._history = [self.subject.script]
        self._sameness: Sameness | None = None
        self._tries = options.repeat
        self._budget = Budget(0.0)
        self._providers: Mapping[str, Sequence[str]] = {}
        self._installed: Mapping[str, str] = {}
        self._notes: list[str] = []
        self._other: Failure | None = None
        self._is_complete = False

    def _cold(self, script: Script, request: ProbeRequest, runs: int) -> Probe:
        with self.subject.case_with(script.source, self._prober.session.store) as case:
            probe = replace(self._prober, cases=[case], runs=runs).probe(request, afresh=True).probe
        probe.forget()
        return probe

    def _first_failure(self) -> Observation | None:
        """Raises if the environment or the run says nothing about the script."""
        case = self.subject.case
        learner = Learner([case], ())
        probe = self._cold(self.subject.script, self._request, self._options.repeat)
        if probe.trouble:
            raise (ConfigError if probe.mistaken else BrokenError)(probe.trouble)
        self._request = replace(self._request, lock=probe.lock)
        examples = [criterion.example for criterion in learner.criteria(probe) if criterion.example]
        for seen in examples:
            if self._matcher is None or self._matcher.matches(seen):
                return seen
        seen = next((run[0] for run in probe.runs if run[0].failure), probe.runs[0][0])
        if seen.failure and not doubt(seen, case):
            self._other = seen.failure
        elif (judgement := learner.judge(probe)).outcome is not Outcome.GOOD:
            raise BrokenError(f"{self.subject.file} could not be judged: {judgement.reason}")
        return None

    def _fails_cold(self, script: Script, request: ProbeRequest) -> bool:
        assert self._sameness
        runs = CONFIRMING_RUNS if self._tries == 1 else 2 * self._tries
        with self._monitor.step("confirm it in a new Python"):
            probe = self._cold(script, request, 1 if self._sameness.failure.kind == "timeout" else runs)
        shown = [self._sameness.shown_by(script, run[0]) for run in probe.runs]
        return any(shown) and (all(shown) or self._tries > 1)

    def _keep(self, script: Script) -> None:
        if len(script.statements).bit_length() < len(self._history[-1].statements).bit_length():  # halved
            self._monitor.status(f"{len(script.statements)} statements are left")
        self._history.append(script)

    def _rewind(self, holds: Callable[[Script], bool]) -> None:
        del self._history[last_that_holds(self._history, holds) + 1 :]

    def _reduce(self, *, may_preload: bool) -> None:
        """Go on from the best script so far."""
        assert self._sameness
        cell = Cell(self._request.environment, self._prober.device)
        self._is_complete = False
        with (
            self._prober.open(self._request, None) as session,
            open_candidates(session, cell, self.subject.case) as candidates,
            self._monitor.step("try smaller scripts"),
            suppress(OutOfTimeError),
        ):
            self._providers, self._installed = candidates.providers, candidates.installed
            self._budget.deadline = self._budget.deadline or time.monotonic() + self._options.time_limit
            judge = CandidateJudge(candidates, self._sameness, self._budget, self._tries)
            if not judge.calibrate(self._history[-1], may_preload=may_preload):
                self._notes.append("It did not fail in the same way again. If that is chance, pass --repeat.")
                return
            self._sameness, self._tries = judge.sameness, judge.tries
            reducer, is_steady = (
                Reducer(judge.sameness, judge, self._keep),
                partial(judge.fails, every_time=True),
            )
            if may_preload and not is_steady(reducer.reduce(self._history[-1])):
                self._rewind(is_steady)
            reducer.finish(self._history[-1])
            self._is_complete = True

    def _best(self) -> Script:
        assert self._sameness
        original, last = self.subject.script, self._history[-1]
        if last is original:
            return original
        before = line_count(self.subject.typed)
        for room in (min(SHORT, before), before):
            if line_count((tidy := tidied(last, original, self._sameness.within, room)).source) <= before:
                break
        return tidy if line_count(tidy.source) <= line_count(original.source) else original

    def _confirm(self) -> ProbeRequest | None:
        best = self._best()
        imported = imported_packages(names.imported_modules(best), self._providers)
        return fewest_packages(self._prober, self._request, imported, partial(self._fails_cold, best))

    def run(self) -> Shrunk:
        with self._monitor.step(f"run {self.subject.file.name}"):
            seen = self._first_failure()
        if seen is None:
            typed = self.subject.typed
            return Shrunk(typed, line_count(typed), None, self._request, other=self._other)
        self._sameness = Sameness.like(self.subject.case, self.subject.path, self.subject.script, seen)
        self._reduce(may_preload=True)
        confirmed = self._confirm()
        if not confirmed and len(self._history) > 1:
            self._monitor.note("The result does not fail in a new Python. Going back to one that does.")
            self._rewind(partial(self._fails_cold, request=self._request))
            self._reduce(may_preload=False)
            confirmed = self._confirm()
        return self._result(confirmed)

    def so_far(self) -> Shrunk | None:
        """The best script yet, which is not confirmed. None if there is none smaller than the original."""
        return self._result(None) if len(self._history) > 1 else None

    def _result(self, confirmed: ProbeRequest | None) -> Shrunk:
        assert self._sameness
        best, request, notes = self._best(), confirmed or self._request, list(self._notes)
        versions = request.lock.versions(request.environment) if request.lock else self._installed
        imported = imported_packages(names.imported_modules(best), self._providers)
        wanted = {*imported, *(each.name for each in request.environment.requests)}
        if self._tries > 1:
            notes.append("It fails only at times.")
        if self._sameness.claimed and not self._sameness.is_absence:
            notes.append(
                "The code that the failure's values come from was kept, so that it keeps its meaning."
            )
        if not self._is_complete and time.monotonic() > self._budget.deadline:
            notes.append("The time limit ended the search, so a shorter script may exist.")
        return Shrunk(
            best.source,
            line_count(self.subject.typed),
            self._sameness.failure,
            request,
            {name: versions[name] for name in sorted(wanted) if name in versions},
            [each.name for each in self._request.environment.packages if each.name not in wanted],
            confirmed is not None,
            self._is_complete,
            self._budget.runs,
            self._neighbours(best),
            notes,
        )

    def _neighbours(self, script: Script) -> list[str]:
        """The case's other files and folders that the script imports or names."""
        case, modules = self.subject.case, {name.split(".")[0] for name in names.imported_modules(script)}
        paths = [case.root / name for name in case.files if name != self.subject.path]
        folder = self.subject.file.parent
        tops = {path.relative_to(folder).parts[0] for path in paths if path.is_relative_to(folder)}
        return sorted(top for top in tops if top.removesuffix(".py") in modules or top in script.source)
