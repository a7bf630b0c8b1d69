"""Tries the plausible environments in turn, and adds to each what its run turns out to need."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from repro_matrix.errors import UnavailableError
from repro_matrix.issue import missing
from repro_matrix.issue.attempts import Attempt, Reproduction, judge
from repro_matrix.issue.plan import Plan
from repro_matrix.issue.repairs import (
    DEBIAN_PROGRAMS,
    OPENGL_MODULES,
    debian_package_for,
    offline,
    repaired,
    with_build_needs,
    with_debian,
    with_imports,
    with_opengl,
    without_tracker_process,
)
from repro_matrix.issue.settle import settle
from repro_matrix.issue.text.guess import Guess
from repro_matrix.packages.index import Index
from repro_matrix.search.probes import Prober
from repro_matrix.spec.device import Device
from repro_matrix.store.store import content_key

MAX_ENVIRONMENTS = 5
MAX_REPAIRS = 6
MAX_REPAIRS_OF_A_REPOSITORY = 20
"""Many list only a few of their requirements, and each run finds one more."""


@dataclass(frozen=True)
class Attempter:
    prober: Prober
    plan: Plan
    index: Index

    @property
    def _installs_debian(self) -> bool:
        """Otherwise a run is tried first, since the machine may have the same from another package."""
        return self.prober.session.backend.features.hides_files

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
        if settled.lock:
            more = without_tracker_process(guess, settled.lock)
            if self._installs_debian:
                more = with_build_needs(more, settled.lock) or more
            if more != guess:
                guess, settled = more, settle(more, prober)
        lock = settled.lock
        code_run = ([source.rev for source in guess.repositories], guess.env)
        key = content_key(lock.contents if lock else settled.trouble, guess.device, guess.apt, code_run)
        if key in tried:
            return None
        tried.add(key)
        if lock:
            listed = ", ".join(f"{name} {package.version}" for name, package in lock.packages.items())
            monitor.note(f"Trying it {guess.why}, on {guess.device.name}: Python {lock.python}, {listed}")
        attempt = judge(guess, settled.run(prober, afresh=True), self.plan, prober.cases[0])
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
        """`guess` is the last one, repaired. If it lacked one import, all that are missing are added."""
        if self.plan.imports and last.lock and guess.needed != last.guess.needed:
            attempt = self._once(with_imports(guess, self.plan.imports, last.lock, self.index), tried)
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
            attempt = self._next_attempt(attempt, guess, tried) if guess else None
        ran = [attempt for attempt in attempts if attempt.trial.probe.runs]
        if ran and ran[-1].missing and ran[-1].missing.kind in ("program", "gpu"):
            return ran[-1]
        return attempts[-1] if attempts else None

    def _foreseen(self, guess: Guess) -> Guess:
        """With what the first run would stop for. A tracker that the report is about stays as it is."""
        reading = self.plan.reading
        if self._installs_debian and any(module.startswith(OPENGL_MODULES) for module in self.plan.imports):
            guess = with_opengl(guess) or guess
        if self._installs_debian and reading.command:
            guess = with_debian(guess, *DEBIAN_PROGRAMS.get(reading.command.program, ())) or guess
        reported = {(frame.installed or "").partition("/")[0] for frame in reading.traceback}
        return offline(guess, {module.partition(".")[0] for module in self.plan.imports} - reported) or guess

    def _all(self, guesses: Sequence[Guess]) -> Iterator[Attempt]:
        tried: set[str] = set()
        added: dict[str, str] = {}
        last = self._foreseen(guesses[0])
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
