"""Finds the package whose release brought a reported failure, and the nearest pins that avoid it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache, partial

from packaging.version import Version

from repro_matrix.errors import ConfigError
from repro_matrix.issue.attempts import Attempt
from repro_matrix.issue.rewind import MAX_SUSPECTS, Moment, Rewinder, changed
from repro_matrix.issue.settle import PLACE, settle
from repro_matrix.issue.text import names
from repro_matrix.issue.text.guess import ANY, Guess
from repro_matrix.issue.text.matcher import Healthy
from repro_matrix.issue.text.mentions import Weight
from repro_matrix.issue.text.reading import Reading
from repro_matrix.packages.index import Index
from repro_matrix.packages.lockfile import Lock
from repro_matrix.results.news import Move
from repro_matrix.results.observation import Observation
from repro_matrix.search.bisector import Bisector
from repro_matrix.search.blame import moves
from repro_matrix.search.confirm import Finding, confirm
from repro_matrix.search.criterion import Criterion, brief
from repro_matrix.search.probes import Prober, Trial
from repro_matrix.search.releases import ReleaseAxis, read_releases
from repro_matrix.search.steps import Outcome
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.request import Request, python_request

MAX_CANDIDATES = 6


@dataclass(frozen=True)
class Culprit:
    package: str
    finding: Finding
    bisector: Bisector[ReleaseAxis]


@dataclass(frozen=True)
class Remedy:
    """An environment that was seen to pass."""

    trial: Trial
    moved: Sequence[Move]


@dataclass(frozen=True)
class Blamed:
    culprit: Culprit | None
    remedy: Remedy | None
    reason: str = ""
    """Why there is no culprit."""


def suspects_of(reading: Reading, attempt: Attempt) -> list[str]:
    """Installed packages that the failure or the reporter points at, the likeliest first."""
    assert attempt.lock
    assert attempt.seen
    assert attempt.seen.failure
    paths = re.findall(r"site-packages/([\w/]+)", attempt.seen.output)[::-1]
    failure = attempt.seen.failure
    words = [] if failure.kind == "output" else re.findall(r"[A-Za-z]\w+", failure.message[:500])
    pointed = [
        *(names.of_module(path.replace("/", ".")) for path in paths),
        *map(names.of_word, words),
        *(mention.name for mention in reading.mentions if mention.weight is Weight.PROSE),
        *attempt.guess.needed,
    ]
    installed = {names.kin(name): name for name in attempt.lock.packages}
    return list(dict.fromkeys(installed[names.kin(n)] for n in pointed if n and names.kin(n) in installed))


def _version(lock: Lock, package: str) -> str:
    return f"3.{lock.minor}" if package == "python" else lock.packages[package].version


@dataclass(frozen=True)
class _Inquiry:
    rewinder: Rewinder
    suspects: Sequence[str]
    cleared: set[tuple[str, str]] = field(default_factory=set)

    def _moved(self, package: str, together: bool, version: str) -> Environment:
        """The reporter's environment with one package moved, and whatever must follow it."""
        guess, now = self.rewinder.guess, self.rewinder.now
        pins = {name: _version(now.lock, name) for name in guess.needed if name in now.lock.packages}
        forced = frozenset(now.trial.environment.force)
        if package == "python":
            guess = replace(guess, python=version, needed=pins, firm=forced)
        else:
            guess = replace(guess, needed=pins | {package: version}, firm=forced)
        fixed = [package] if together else [*pins, package]
        settled = settle(guess, self.rewinder.prober, now.lock.packages, fixed)
        return replace(settled.environment, axes=(package,))

    def _in_its_time(self, package: str, version: str) -> Environment:
        """For a release that does not bear the reporter's newer companions."""
        guess = self.rewinder.guess_at(self.rewinder.released(package, version) + timedelta(days=1))
        guess = replace(guess, needed={**guess.needed, package: version})
        return replace(settle(guess, self.rewinder.prober, (), [package]).environment, axes=(package,))

    def accuse(self, package: str, good: Lock, *, together: bool = False) -> Culprit | None:
        """If moving it back makes the script pass. `together` lets other imported packages follow."""
        prober, now = self.rewinder.prober, self.rewinder.now
        ends = [_version(good, package), _version(now.lock, package)]
        python = "auto" if package == "python" else self.rewinder.guess.python or "auto"
        start = replace(now.trial.environment, python=python_request(python, PLACE))
        subject = Request(package, ANY, "range", "", place=PLACE)
        environment_of = cache(partial(self._moved, package, together))
        try:
            axis = read_releases(subject, start, ends, False, prober.session, environment_of)
            earlier, reported = (axis.position_of(end, PLACE) for end in ends)
        except ConfigError:
            return None
        retrying = (
            axis if package == "python" else replace(axis, second_chance=partial(self._in_its_time, package))
        )
        bisector = Bisector(retrying if together else axis, prober, self.rewinder.criterion)
        bisector.trials[reported] = now.trial
        bisector.visit([earlier])
        if bisector.known[earlier] is not Outcome.GOOD:
            return None
        bisector.axis = retrying
        bisector.narrow()
        finding = confirm(bisector, bisector.boundaries[0])
        other = finding.blame and finding.blame.package
        if other and other != package and other in changed(finding.good.lock, now.lock):
            key = other, _version(finding.good.lock, other)
            if key not in self.cleared:
                self.cleared.add(key)
                return self.accuse(other, finding.good.lock) or Culprit(package, finding, bisector)
        return Culprit(package, finding, bisector)

    def _candidates(self, good: Moment) -> Iterator[tuple[str, Lock, bool]]:
        now, released = self.rewinder.now.lock, self.rewinder.released
        if good.lock.minor != now.minor:
            yield "python", good.lock, False
        moved = changed(good.lock, now)
        pointed = [name for name in self.suspects if name in moved][:MAX_SUSPECTS]
        pointed.sort(key=lambda name: released(name, _version(now, name)), reverse=True)
        yield from ((name, good.lock, False) for name in pointed)
        last_good, first_bad = self.rewinder.narrow(good)
        near = [
            name for name in changed(last_good.lock, first_bad.lock) if name in changed(last_good.lock, now)
        ]
        near.sort(key=lambda name: (name not in self.rewinder.guess.needed, name not in self.suspects))
        for together in (False, True):
            yield from ((name, last_good.lock, together) for name in near[:MAX_CANDIDATES])

    def among(self, good: Moment) -> Culprit | None:
        for package, lock, together in self._candidates(good):
            key = package, f"{_version(lock, package)}{'+' * together}"
            if key not in self.cleared:
                self.cleared.add(key)
                if culprit := self.accuse(package, lock, together=together):
                    return culprit
        return None

    def latest(self, good: Moment) -> Culprit | None:
        """Where two packages clash, either can be moved back. The later release is the one to blame."""
        culprit = self.among(good)
        while culprit and culprit.package != "python" and (date := culprit.finding.bad.release.date):
            then, now = date + timedelta(days=1), self.rewinder.now.lock
            others = (name for name in changed(good.lock, now) if name != culprit.package)
            if then <= good.when or all(self.rewinder.released(n, _version(now, n)) < then for n in others):
                break
            good = self.rewinder.at(then)
            if good.outcome is not Outcome.GOOD or culprit.package not in good.lock.packages:
                break
            if Version(_version(good.lock, culprit.package)) < culprit.finding.bad.release.parsed:
                break  # it was not installed that day, being yanked or not yet built for this Python
            if not (later := self.among(good)):
                break
            culprit = later
        return culprit


def _nearest_pass(culprit: Culprit, reported: Trial) -> Trial:
    """Back to the last good release, or forward to a fix that is fewer releases away."""
    bisector, finding = culprit.bisector, culprit.finding
    start = next(position for position, trial in bisector.trials.items() if trial is reported)
    back = start - bisector.axis.usable.index(finding.good.release)
    limit = min(start + back - 1, len(bisector.axis) - 1)
    bisector.axis = replace(bisector.axis, second_chance=None)
    fix = bisector.boundary_after(start, limit) if limit > start else None
    return bisector.trials[fix.after] if fix else finding.good.trial


def _remedy(trial: Trial, reported: Lock) -> Remedy:
    assert trial.probe.lock
    moved = [move for move in moves(reported, trial.probe.lock, "") if move.after]
    return Remedy(trial, [move for move in moved if move.package in {*trial.probe.lock.packages, "python"}])


def _today(prober: Prober, guess: Guess, criterion: Criterion, reported: Lock) -> Remedy | None:
    newest = replace(guess, needed=dict.fromkeys(guess.needed, ANY), held={}, as_of="now")
    trial = settle(newest, prober).run(prober)
    return _remedy(trial, reported) if criterion.judge(trial.probe).outcome is Outcome.GOOD else None


def _criterion(case: Case, seen: Observation, reading: Reading) -> Criterion:
    """A run that prints a wrong value or warns ends well, so only the report can say that it is bad."""
    assert seen.failure
    if seen.failure.kind not in ("output", "warning"):
        return Criterion.like(case, seen)
    reported = reading.failure_matcher
    return Criterion(case, seen.check, reported, Healthy(reported), seen, bad_reason=brief(seen.failure))


def blame(attempt: Attempt, reading: Reading, prober: Prober, index: Index) -> Blamed:
    lock, seen = attempt.lock, attempt.seen
    assert lock
    assert seen
    prober = replace(prober, device=attempt.guess.device)
    criterion, suspects = _criterion(prober.cases[0], seen, reading), suspects_of(reading, attempt)
    now = Moment(datetime.fromisoformat(lock.as_of), attempt.trial, Outcome.BAD)
    guess = replace(attempt.guess, python=attempt.guess.python or f"3.{lock.minor}", as_of=lock.as_of)
    for python in (guess.python, None):  # the release to blame may be older than the reporter's Python
        rewinder = Rewinder(prober, index, criterion, replace(guess, python=python), now)
        if good := rewinder.last_good(suspects):
            if culprit := _Inquiry(rewinder, suspects).latest(good):
                return Blamed(culprit, _remedy(_nearest_pass(culprit, attempt.trial), lock))
            reason = f"it passes as of {good.when:%Y-%m-%d}, but moving no one package back makes it pass"
            return Blamed(None, _remedy(good.trial, lock), reason)
    reason = "the script fails on every earlier date that was tried, so it may never have worked"
    return Blamed(None, _today(prober, guess, criterion, lock), reason)
