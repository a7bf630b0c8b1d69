"""Tries the plausible environments, and compares what happens with what was reported."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from repro_matrix.errors import UnavailableError
from repro_matrix.issue import missing
from repro_matrix.issue.missing import Missing, code, missing_in
from repro_matrix.issue.repairs import DEBIAN_PROGRAMS, debian_package_for, repaired, with_debian, with_imports
from repro_matrix.issue.settle import settle
from repro_matrix.issue.text.guess import Guess
from repro_matrix.issue.text.questions import ASK_NOT_TO_WAIT, ask_about_line
from repro_matrix.issue.text.reading import Reading
from repro_matrix.packages.index import Index
from repro_matrix.packages.lockfile import Lock
from repro_matrix.results.observation import Observation
from repro_matrix.search.criterion import brief, doubt
from repro_matrix.search.probes import Prober, Trial
from repro_matrix.spec.case import Case
from repro_matrix.spec.device import Device
from repro_matrix.store.store import content_key

MAX_ENVIRONMENTS = 5
MAX_REPAIRS = 6
MAX_REPAIRS_OF_A_REPOSITORY = 20
"""Many list only a few of their requirements, and each run finds one more."""
ASK_HOW_LONG = (
    "The command was still running at its deadline, and had not failed. How long does it take to fail, "
    "and can an option make that sooner? `--timeout` gives it longer."
)


class Reproduction(StrEnum):
    REPRODUCED = "reproduced"
    DIFFERENT = "different"
    NOT_REPRODUCED = "not-reproduced"
    INCOMPLETE = "incomplete"

    @property
    def exit_status(self) -> int:
        return {Reproduction.REPRODUCED: 0, Reproduction.INCOMPLETE: 3}.get(self, 1)


@dataclass(frozen=True)
class Attempt:
    guess: Guess
    """With the device that it ran on, and with what had to be added."""
    trial: Trial
    verdict: Reproduction
    reason: str
    seen: Observation | None = None
    question: str = ""
    """For the reporter."""
    line: str = ""
    """The script's line at which it failed."""
    missing: Missing | None = None
    """What it could not go on without."""

    @property
    def lock(self) -> Lock | None:
        return self.trial.probe.lock

    def lacking(self, what: Missing) -> "Attempt":
        return replace(self, verdict=Reproduction.INCOMPLETE, question=what.question, missing=what)


def _question(seen: Observation, line: str, reading: Reading) -> str:
    """What to ask, where another failure shows only that the script is not whole or was not given time."""
    assert seen.failure
    if reading.script and _merely_waits(seen, line):
        return ASK_NOT_TO_WAIT
    if reading.command and seen.failure.kind == "timeout":
        return ASK_HOW_LONG
    is_cut = seen.failure.type in ("NameError", "SyntaxError", "IndentationError")
    if reading.script and is_cut and "site-packages" not in seen.output:
        return (
            f"The script stops with {code(brief(seen.failure))}. Could you post all of it, in one code block?"
        )
    return ""


def _merely_waits(seen: Observation, line: str) -> bool:
    """Whether, at its deadline, the script was idling by its own wish and in no library."""
    is_late = seen.failure is not None and seen.failure.kind == "timeout"
    stack = seen.output.rpartition("(most recent call first)")[2]  # the main thread's comes last
    idles = re.search(r"\b(sleep|input|serve_forever)\(", line) or '/queue.py"' in stack
    return is_late and bool(idles) and not re.search("site-packages|multiprocessing|concurrent", stack)


def _lack(attempt: Attempt, seen: Observation) -> Missing | None:
    lock, guess = attempt.lock, attempt.guess
    assert lock
    installed = [*lock.packages, *(project.name for project in lock.projects if project.name)]
    return missing_in(seen, installed, guess.device, bool(guess.repositories))


def _doubtful(guess: Guess, trial: Trial, seen: Observation, reason: str) -> Attempt:
    """For a check that shows neither a pass nor a failure."""
    attempt = Attempt(guess, trial, Reproduction.INCOMPLETE, reason)
    if seen.emulation and seen.problem is None and seen.skipped is None:
        # The emulator could not answer for a real GPU. Another guess may still do without one.
        return replace(attempt, missing=missing.gpu(guess.device))
    lack = _lack(attempt, seen) if seen.missing_program else None
    return replace(attempt.lacking(lack), seen=seen) if lack else attempt


def _passed(guess: Guess, trial: Trial, run: Sequence[Observation], reading: Reading) -> Attempt:
    what = "command" if reading.command else "script"
    attempt = Attempt(guess, trial, Reproduction.NOT_REPRODUCED, f"the {what} passed")
    if question := reading.failure_matcher.question_about_pass(run):
        return replace(
            attempt, verdict=Reproduction.INCOMPLETE, reason=f"the {what} ran to its end", question=question
        )
    for source in trial.environment.repositories:
        if source.without:
            return attempt.lacking(missing.requirement(source.without[0]))
    return attempt


def _judge(guess: Guess, trial: Trial, reading: Reading, case: Case) -> Attempt:
    if not trial.probe.runs:
        return Attempt(guess, trial, Reproduction.INCOMPLETE, trial.probe.trouble)
    matcher = reading.failure_matcher
    run = [matcher.with_failure(seen) for seen in trial.probe.runs[0]]
    failed = [seen for seen in run if seen.failure and not doubt(seen, case)]
    if seen := next(filter(matcher.matches, failed), None):
        assert seen.failure
        return Attempt(
            guess, trial, Reproduction.REPRODUCED, brief(seen.failure), seen, line=matcher.line_of(seen)
        )
    for seen in run:
        if reason := doubt(seen, case):
            return _doubtful(guess, trial, seen, reason)
    if failed:
        seen, line = failed[0], matcher.line_of(failed[0])
        assert seen.failure
        question = _question(seen, line, reading)
        attempt = Attempt(guess, trial, Reproduction.DIFFERENT, brief(seen.failure), seen, question, line)
        if lack := _lack(attempt, seen):
            attempt = attempt.lacking(lack)
    else:
        attempt = _passed(guess, trial, run, reading)
    if reading.script and reading.script.cut_at:
        attempt = replace(attempt, question=ask_about_line(reading.script.cut_at))
    return replace(attempt, verdict=Reproduction.INCOMPLETE) if attempt.question else attempt


@dataclass(frozen=True)
class Attempter:
    prober: Prober
    reading: Reading
    index: Index
    imports: Sequence[str] = ()
    """Once one of these modules turns out to be missing, all are added, which saves a run for each."""

    def _has(self, device: Device) -> bool:
        try:
            self.prober.session.backend.require_device(device)
        except UnavailableError:
            return False
        return True

    def _provide(self, device: Device) -> Device:
        """The reporter's device, or what this machine has in its place."""
        return device.as_emulated() if device.kind == "cuda" and not self._has(device) else device

    def _once(self, guess: Guess, tried: set[str]) -> Attempt | None:
        """None if it comes to an environment that has been tried."""
        prober = replace(self.prober, device=guess.device)
        monitor, settled = prober.session.monitor, settle(guess, prober)
        lock = settled.lock
        code_run = ([source.rev for source in guess.repositories], guess.env)
        key = content_key(lock.contents if lock else settled.trouble, guess.device, guess.apt, code_run)
        if key in tried:
            return None
        tried.add(key)
        if lock:
            listed = ", ".join(f"{name} {package.version}" for name, package in lock.packages.items())
            monitor.note(f"Trying it {guess.why}, on {guess.device.name}: Python {lock.python}, {listed}")
        attempt = _judge(guess, settled.run(prober, afresh=True), self.reading, prober.cases[0])
        if not attempt.trial.probe.runs and not self._has(guess.device):
            attempt = replace(attempt, missing=missing.gpu(guess.device))
        monitor.note(f"{attempt.verdict}: {attempt.reason}")
        return attempt

    def _repaired(self, attempt: Attempt) -> Guess | None:
        guess = None
        if not attempt.trial.probe.runs:
            guess = with_debian(attempt.guess, debian_package_for(attempt.trial.probe.trouble))
        elif attempt.verdict is not Reproduction.REPRODUCED and attempt.seen and attempt.lock:
            guess = repaired(attempt.guess, attempt.seen, attempt.lock, self.index)
        return guess and replace(guess, device=self._provide(guess.device))

    def _next_attempt(self, last: Attempt, guess: Guess, tried: set[str]) -> Attempt | None:
        """`guess` is the last one, repaired."""
        if self.imports and last.lock and guess.needed != last.guess.needed:
            attempt = self._once(with_imports(guess, self.imports, last.lock, self.index), tried)
            if attempt and (attempt.trial.probe.runs or self._repaired(attempt)):
                return attempt
            return self._once(guess, tried) or attempt
        return self._once(guess, tried)

    def _with_repairs(self, start: Guess, tried: set[str]) -> Attempt | None:
        """If what was missing cannot be installed either, the run that names it is the answer."""
        attempts: list[Attempt] = []
        attempt = self._once(start, tried)
        while attempt:
            attempts.append(attempt)
            is_last = len(attempts) == (MAX_REPAIRS_OF_A_REPOSITORY if start.repositories else MAX_REPAIRS)
            guess = None if is_last else self._repaired(attempt)
            attempt = guess and self._next_attempt(attempt, guess, tried)
        ran = [attempt for attempt in attempts if attempt.trial.probe.runs]
        if ran and ran[-1].missing and ran[-1].missing.kind in ("program", "gpu"):
            return ran[-1]
        return attempts[-1] if attempts else None

    def _all(self, guesses: Sequence[Guess]) -> Iterator[Attempt]:
        tried: set[str] = set()
        added: dict[str, str] = {}
        last = guesses[0]
        if self.reading.command and self.prober.session.backend.features.hides_files:
            last = with_debian(last, *DEBIAN_PROGRAMS.get(self.reading.command.program, ())) or last
        for start in guesses:
            guess = replace(start, needed={**added, **start.needed}, apt=last.apt, env=last.env)
            if attempt := self._with_repairs(replace(guess, device=self._provide(start.device)), tried):
                added |= {n: v for n, v in attempt.guess.needed.items() if n not in start.needed}
                last = attempt.guess
                yield attempt

    def attempt(self, guesses: Sequence[Guess]) -> list[Attempt]:
        attempts = []
        for attempt in self._all(guesses):
            attempts.append(attempt)
            # Another environment cannot supply what stopped this one. It may change a run that ended well.
            is_stopped = bool(attempt.question and (attempt.seen or not attempt.trial.probe.runs))
            if attempt.verdict is Reproduction.REPRODUCED or is_stopped or len(attempts) == MAX_ENVIRONMENTS:
                break
        return attempts


def conclusive(attempts: Sequence[Attempt], reported: Device) -> Attempt:
    """The one that reproduced, or else the likeliest that ran. A CPU's pass does not speak for a GPU."""
    if attempts[-1].verdict is Reproduction.REPRODUCED:
        return attempts[-1]
    ran = next((attempt for attempt in attempts if attempt.trial.probe.runs), attempts[0])
    there = [attempt for attempt in attempts if attempt.guess.device.kind == reported.kind]
    return there[0] if there and ran.verdict is Reproduction.NOT_REPRODUCED and ran not in there else ran
