"""Runs candidates in one open environment, and says whether each fails in the same way."""

import ast
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass

from repro_matrix.execution.candidates import Candidates, Ran
from repro_matrix.search.shrink import names
from repro_matrix.search.shrink.sameness import Sameness
from repro_matrix.search.shrink.script import Script
from repro_matrix.search.shrink.text import Edit
from repro_matrix.search.shrink.values import Watched

logger = logging.getLogger(__name__)
SLACK, SLOWER = 2.0, 4
"""A candidate may take this many seconds more than that many times as long as the best so far."""
STEADY_RUNS, STEADY_SECONDS = 10, 3.0
"""To show that a script always fails, it is run this often, but only twice if that takes longer."""
FLAKY_RUNS = 10
FIRST_HANG_DEADLINE = 1.0


class OutOfTimeError(Exception):
    """The time limit has passed."""


@dataclass
class Budget:
    """What the judges of one shrink share."""

    deadline: float
    """By `time.monotonic`."""
    runs: int = 0


class CandidateJudge:
    def __init__(self, candidates: Candidates, sameness: Sameness, budget: Budget, tries: int) -> None:
        """`tries` is how often a candidate may be run until it fails."""
        self.sameness, self.tries = sameness, tries
        self.preloaded: Sequence[str] = ()
        self._candidates, self._budget = candidates, budget
        self._timeout = self._longest = candidates.timeout
        self._seconds = 0.0
        self._hangs = sameness.failure.kind == "timeout"
        candidates.skips_shutdown = sameness.failure.kind == "exception"

    def _run(self, source: str, *, literals: bool = False) -> Ran:
        left = self._budget.deadline - time.monotonic()
        timeout = min(self._timeout * (2 if literals and not self._hangs else 1), self._longest)
        if left <= 0:
            raise OutOfTimeError
        self._budget.runs += 1
        ran = self._candidates.run(source, min(timeout, left), self.preloaded, literals=literals)
        if ran.seen.failure and ran.seen.failure.kind == "timeout" and left < timeout:
            raise OutOfTimeError
        return ran

    def _until_it_resembles(self, script: Script) -> Ran | None:
        """Run the original. If it fails only at a later try, each candidate gets more tries too."""
        for attempt in range(1 if self._hangs else max(3, self.tries)):
            ran = self._run(self.sameness.source(script))
            if self.sameness.resembles(ran.seen):
                if attempt:
                    self.tries = max(self.tries, FLAKY_RUNS)
                return ran
            if ran.seen.problem:
                break
        return None

    def _find_hang(self, script: Script) -> Ran | None:
        """Find the shortest deadline at which it is already where it hangs, and whether it spins there."""
        failing = [each for one in self.sameness.failing(script) for each in (one, *script.ancestors(one))]
        loops = [each for each in script.statements if each in failing and isinstance(each, ast.While)]
        blocked = self.sameness
        self.sameness = blocked.spinning_in(script, loops[-1]) if loops else blocked
        self._timeout = min(FIRST_HANG_DEADLINE, self._longest)
        while not self.sameness.shown_by(script, (ran := self._run(script.source)).seen):
            if self._timeout >= self._longest:
                return None
            self._timeout = min(2 * self._timeout, self._longest)
        if loops:
            header = Edit(script.span(loops[-1])[0], script.span(loops[-1].test)[0], "for _ in [0][:bool(")
            end = script.span(loops[-1].test)[1]
            once = script.with_edits([header, Edit(end, end, ")]")])
            if once and blocked.shown_by(once, self._run(once.source).seen):
                self.sameness = blocked
        return ran

    def calibrate(self, script: Script, *, may_preload: bool) -> bool:
        """Learn what varies between the original's runs, and which imports can be done once for all.

        Returns False if the original does not fail here as it did cold.
        """
        learn = self._find_hang if self._hangs else self._until_it_resembles
        start = self.sameness
        if not (first := learn(script)):
            return False
        direct = [name for name in names.imported_modules(script) if name in first.modules]
        for self.preloaded in [first.modules, direct, ()] if may_preload else [()]:
            self.sameness = start
            if not (second := learn(script)):
                continue
            runs = [(ran.seen, ran.watched) for ran in (first, second)]
            self.sameness = self.sameness.agreeing(script, runs)
            if self.sameness.shown_by(script, second.seen, second.watched):
                self._note_time(second)
                self._look_for_chance(script, runs=[first, second])
                return True
        return False

    def _look_for_chance(self, script: Script, runs: list[Ran]) -> None:
        """A few more runs of a quick script show whether it passes at times."""
        for _ in range(self._steady_runs() - 2):
            ran = self._run(self.sameness.source(script))
            if self.sameness.resembles(ran.seen):
                runs.append(ran)
            else:
                self.tries = max(self.tries, FLAKY_RUNS)
        self.sameness = self.sameness.agreeing(script, [(ran.seen, ran.watched) for ran in runs])

    def _note_time(self, ran: Ran) -> None:
        self._seconds = ran.seen.seconds
        if not self._hangs:
            self._timeout = SLACK + SLOWER * self._seconds

    def _steady_runs(self) -> int:
        return 1 if self._hangs else max(2, min(STEADY_RUNS, int(STEADY_SECONDS / max(self._seconds, 0.01))))

    def _fails_once(self, script: Script) -> bool | None:
        """None if it passed, which may be chance."""
        ran = self._run(self.sameness.source(script))
        is_same = self.sameness.shown_by(script, ran.seen, ran.watched)
        logger.debug("%s: %s\n%s", "kept" if is_same else "not kept", ran.seen.failure, script.source)
        if is_same:
            self._note_time(ran)
        return is_same if ran.seen.failure else None

    def fails(self, script: Script, *, every_time: bool) -> bool:
        if self.tries == 1:
            return all(self._fails_once(script) for _ in range(self._steady_runs() if every_time else 1))
        # Twice, so that the failure does not grow rarer with each edit.
        failures = 0
        for _ in range(2 * self.tries):
            outcome = self._fails_once(script)
            failures += 1 if outcome else 0
            if outcome is False or failures == 2:
                break
        return failures == 2

    def watch(self, source: str) -> Watched:
        return self._run(source, literals=True).watched
