"""Tries the plausible environments, and compares what happens with what was reported."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from repro_matrix.errors import UnavailableError
from repro_matrix.frameworks import SYSTEM_LIBRARIES, unloadable_library
from repro_matrix.issue.settle import settle
from repro_matrix.issue.text import names
from repro_matrix.issue.text.guess import ANY, Guess
from repro_matrix.issue.text.questions import ASK_NOT_TO_WAIT, ask_about_line, ask_for_module
from repro_matrix.issue.text.reading import Reading
from repro_matrix.issue.text.symptom import ReportedFailure, own_lines
from repro_matrix.packages.index import Index
from repro_matrix.packages.lockfile import Lock
from repro_matrix.results.matchers import FailureMatcher
from repro_matrix.results.observation import Failure, Observation
from repro_matrix.search.criterion import brief, doubt
from repro_matrix.search.probes import Prober, Trial
from repro_matrix.spec.case import Case
from repro_matrix.spec.device import Device
from repro_matrix.store.store import content_key

MAX_ENVIRONMENTS = 5
MAX_REPAIRS = 6
NO_NETWORK = re.compile(
    r"name resolution|Name or service not known|Network is unreachable|couldn't connect to"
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

    @property
    def lock(self) -> Lock | None:
        return self.trial.probe.lock


def _missing_module(failure: Failure) -> str | None:
    found = re.match(r"No module named '([\w.]+)'", failure.message)
    return found[1] if found and failure.type == "ModuleNotFoundError" else None


def _question(seen: Observation, lock: Lock | None) -> str:
    """What to ask, where the failure shows only that the script is not whole."""
    assert seen.failure
    failure, module = seen.failure, _missing_module(seen.failure)
    name = module and names.of_module(module)
    if module and name and lock and names.kin(name) not in map(names.kin, lock.packages):
        return ask_for_module(module)
    said = brief(failure).replace("`", "'")
    if (
        failure.type in ("NameError", "SyntaxError", "IndentationError")
        and "site-packages" not in seen.output
    ):
        return f"The script stops with `{said}`. Could you post all of it, in one code block?"
    if failure.type == "FileNotFoundError" or "No such file or directory" in failure.message:
        return f"The script stops with `{said}`. Could you make it create a small file of that kind itself?"
    if NO_NETWORK.search(failure.message):
        return (
            "The script downloads something, and is run with no network. Could it use made-up data instead?"
        )
    return ""


def _merely_waits(seen: Observation, line: str) -> bool:
    """Whether, at its deadline, the script was idling by its own wish and in no library."""
    is_late = seen.failure is not None and seen.failure.kind == "timeout"
    stack = seen.output.rpartition("(most recent call first)")[2]  # the main thread's comes last
    idles = re.search(r"\b(sleep|input|serve_forever)\(", line) or '/queue.py"' in stack
    return is_late and bool(idles) and not re.search("site-packages|multiprocessing|concurrent", stack)


def _judge(guess: Guess, trial: Trial, reading: Reading, case: Case) -> Attempt:
    script = reading.script
    assert script
    run = trial.probe.runs[0] if trial.probe.runs else []
    doubts = [text for seen in run if (text := doubt(seen, case))]
    failed = [seen for seen in run if seen.failure and not doubt(seen, case)]
    reported: FailureMatcher = ReportedFailure(reading.symptoms, script if script.is_reporters else None)
    same = list(filter(reported.matches, failed))
    if not same and (doubts or not run):
        return Attempt(guess, trial, Reproduction.INCOMPLETE, doubts[0] if doubts else trial.probe.trouble)
    attempt = Attempt(guess, trial, Reproduction.NOT_REPRODUCED, "the script passed")
    if seen := next(iter(same or failed), None):
        assert seen.failure
        lines = script.code.split("\n")
        line = "".join(lines[n - 1].strip() for n in own_lines(seen)[-1:] if 0 < n <= len(lines))
        verdict = Reproduction.REPRODUCED if same else Reproduction.DIFFERENT
        question = "" if same else _question(seen, trial.probe.lock)
        question = ASK_NOT_TO_WAIT if _merely_waits(seen, line) else question
        attempt = Attempt(guess, trial, verdict, brief(seen.failure), seen, question, line)
    if script.cut_at and not same:
        attempt = replace(attempt, question=ask_about_line(script.cut_at))
    return replace(attempt, verdict=Reproduction.INCOMPLETE) if attempt.question else attempt


def _repaired(attempt: Attempt, index: Index) -> Guess | None:
    """With a package or a system library that the script turned out to need."""
    guess, lock, failure = attempt.guess, attempt.lock, attempt.seen and attempt.seen.failure
    if attempt.verdict is Reproduction.REPRODUCED or not (failure and lock):
        return None
    if (library := unloadable_library(failure.message)) and SYSTEM_LIBRARIES[library] not in guess.apt:
        return replace(guess, apt=tuple(sorted({*guess.apt, SYSTEM_LIBRARIES[library]})))
    if failure.type not in ("ImportError", "ModuleNotFoundError"):
        return None
    module = _missing_module(failure)
    asked = re.findall(r"(?:optional dependency|pip install) ['\"`]?([A-Za-z][\w.-]*\w)", failure.message)
    listed = [
        word for word in re.findall(r"[\w-]+", failure.message[:1000]) if names.of_word(word) in guess.held
    ]
    installed = {names.kin(name) for name in lock.packages}
    for name in [names.of_module(module)] if module else map(names.of_word, [*asked, *listed]):
        if name and names.kin(name) not in installed and name not in names.OWN_MODULES:
            name = next((held for held in guess.held if names.kin(held) == names.kin(name)), name)
            if index.releases(name):
                return replace(guess, needed={**guess.needed, name: guess.held.get(name, ANY)})
    return None


@dataclass(frozen=True)
class Attempter:
    prober: Prober
    reading: Reading
    index: Index

    def _provide(self, device: Device) -> Device:
        """The reporter's device, or what this machine has in its place."""
        try:
            self.prober.session.backend.require_device(device)
        except UnavailableError:
            return device.as_emulated() if device.kind == "cuda" else device
        return device

    def _once(self, guess: Guess, tried: set[str]) -> Attempt | None:
        """None if it comes to an environment that has been tried."""
        prober = replace(self.prober, device=guess.device)
        monitor, settled = prober.session.monitor, settle(guess, prober)
        lock = settled.lock
        key = content_key(lock.contents if lock else settled.trouble, guess.device, guess.apt)
        if key in tried:
            return None
        tried.add(key)
        if lock:
            listed = ", ".join(f"{name} {package.version}" for name, package in lock.packages.items())
            monitor.note(f"Trying it {guess.why}, on {guess.device.name}: Python {lock.python}, {listed}")
        attempt = _judge(guess, settled.run(prober, afresh=True), self.reading, prober.cases[0])
        monitor.note(f"{attempt.verdict}: {attempt.reason}")
        return attempt

    def _all(self, guesses: Sequence[Guess]) -> Iterator[Attempt]:
        tried: set[str] = set()
        added: dict[str, str] = {}
        apt: tuple[str, ...] = ()
        for start in guesses:
            guess: Guess | None = replace(
                start, needed={**added, **start.needed}, apt=apt, device=self._provide(start.device)
            )
            attempt = None
            for _ in range(MAX_REPAIRS):
                if guess is None or (again := self._once(guess, tried)) is None:
                    break
                attempt, guess = again, _repaired(again, self.index)
            if attempt:
                added |= {n: v for n, v in attempt.guess.needed.items() if n not in start.needed}
                apt = attempt.guess.apt
                yield attempt

    def attempt(self, guesses: Sequence[Guess]) -> list[Attempt]:
        attempts = []
        for attempt in self._all(guesses):
            attempts.append(attempt)
            if (
                attempt.verdict is Reproduction.REPRODUCED
                or attempt.question
                or len(attempts) == MAX_ENVIRONMENTS
            ):
                break
        return attempts


def conclusive(attempts: Sequence[Attempt], reported: Device) -> Attempt:
    """The one that reproduced, or else the likeliest that ran. A CPU's pass does not speak for a GPU."""
    if attempts[-1].verdict is Reproduction.REPRODUCED:
        return attempts[-1]
    ran = next((attempt for attempt in attempts if attempt.trial.probe.runs), attempts[0])
    there = [attempt for attempt in attempts if attempt.guess.device.kind == reported.kind]
    return there[0] if there and ran.verdict is Reproduction.NOT_REPRODUCED and ran not in there else ran
