"""One run of a report in one environment, compared with what was reported."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from repro_matrix.issue import missing
from repro_matrix.issue.missing import Missing, code, missing_in
from repro_matrix.issue.plan import Plan
from repro_matrix.issue.text.guess import Guess
from repro_matrix.issue.text.questions import ASK_NOT_TO_WAIT, ask_about_line
from repro_matrix.issue.text.reading import Reading
from repro_matrix.packages.lockfile import Lock
from repro_matrix.results.emulation import KERNEL_FAULTS
from repro_matrix.results.observation import Observation
from repro_matrix.search.criterion import brief, doubt
from repro_matrix.search.probes import Trial
from repro_matrix.spec.case import Case
from repro_matrix.spec.device import Device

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
    launched = any(seen.emulation and (seen.emulation.skipped or seen.emulation.computed) for seen in run)
    if launched and any(KERNEL_FAULTS.search(each.failure.message) for each in reading.symptoms):
        reason = "the reported failure happens inside a kernel, and an emulated GPU runs none"
        return Attempt(guess, trial, Reproduction.INCOMPLETE, reason, missing=missing.gpu(guess.device))
    if question := reading.failure_matcher.question_about_pass(run):
        return replace(
            attempt, verdict=Reproduction.INCOMPLETE, reason=f"the {what} ran to its end", question=question
        )
    for source in trial.environment.repositories:
        if source.without:
            return attempt.lacking(missing.requirement(source.without[0]))
    return attempt


def _is_in_place(seen: Observation, plan: Plan) -> bool:
    """Whether it failed in the function that the report shows. Many places may raise one message."""
    for symptom in plan.reading.symptoms:
        if symptom.shown_by(seen):
            known = [
                frame for frame in symptom.frames if frame in plan.files and frame.function.isidentifier()
            ]
            if not known:
                return True
            name, function = plan.files[known[-1]].rpartition("/")[2], known[-1].function
            places = [(frame.path.rpartition("/")[2], frame.function) for frame in seen.frames]
            # A worker's traceback comes only as text, inside the message or before the traceback.
            in_text = re.search(rf'{re.escape(name)}", line \d+, in {function}\b', seen.output)
            if (name, function) in places or in_text:
                return True
    return False


def judge(guess: Guess, trial: Trial, plan: Plan, case: Case) -> Attempt:
    reading = plan.reading
    if not trial.probe.runs:
        return Attempt(guess, trial, Reproduction.INCOMPLETE, trial.probe.trouble)
    matcher = reading.failure_matcher
    run = [matcher.with_failure(seen) for seen in trial.probe.runs[0]]
    failed = [seen for seen in run if seen.failure and not doubt(seen, case)]
    if seen := next((each for each in failed if matcher.matches(each) and _is_in_place(each, plan)), None):
        assert seen.failure
        line = matcher.line_of(seen)
        if reading.script and _merely_waits(seen, line):
            reason = brief(seen.failure)
            return Attempt(guess, trial, Reproduction.INCOMPLETE, reason, seen, ASK_NOT_TO_WAIT, line)
        return Attempt(guess, trial, Reproduction.REPRODUCED, brief(seen.failure), seen, line=line)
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


def conclusive(attempts: Sequence[Attempt], reported: Device) -> Attempt:
    """The one that reproduced, or else the likeliest that ran. A CPU's pass does not speak for a GPU."""
    if attempts[-1].verdict is Reproduction.REPRODUCED:
        return attempts[-1]
    ran = next((attempt for attempt in attempts if attempt.trial.probe.runs), attempts[0])
    there = [attempt for attempt in attempts if attempt.guess.device.kind == reported.kind]
    return there[0] if there and ran.verdict is Reproduction.NOT_REPRODUCED and ran not in there else ran
