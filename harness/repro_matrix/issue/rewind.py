"""The reporter's environment as it would have been on earlier days, until the script passes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import pairwise

from packaging.version import Version

from repro_matrix.issue.settle import settle
from repro_matrix.issue.text.guess import ANY, Guess
from repro_matrix.packages.index import Index
from repro_matrix.packages.lockfile import Lock
from repro_matrix.results.news import moves_between
from repro_matrix.results.run_result import timestamp
from repro_matrix.search.criterion import Criterion
from repro_matrix.search.probes import Prober, Trial
from repro_matrix.search.steps import Outcome

STEPS = (30, 120, 365, 730, 1460, 2920)
"""Days before the newest suspect's release."""
MAX_SUSPECTS = 4
MAX_UNKNOWN = 3
JUST_BEFORE = timedelta(seconds=1)


@dataclass(frozen=True)
class Moment:
    when: datetime
    trial: Trial
    outcome: Outcome

    @property
    def lock(self) -> Lock:
        assert self.trial.probe.lock
        return self.trial.probe.lock


def changed(good: Lock, bad: Lock) -> list[str]:
    """The packages that both have, at different versions."""
    before, after = ({name: p.version for name, p in lock.packages.items()} for lock in (good, bad))
    return [move.package for move in moves_between(before, after) if move.before and move.after]


@dataclass(frozen=True)
class Rewinder:
    prober: Prober
    index: Index
    criterion: Criterion
    guess: Guess
    now: Moment
    """The environment that reproduced the failure."""
    seen: dict[datetime, Moment] = field(default_factory=dict)

    def released(self, name: str, version: str) -> datetime:
        dates = (r.date for r in self.index.releases(name) if r.version == Version(version) and r.date)
        return next(dates, self.now.when)

    def guess_at(self, when: datetime) -> Guess:
        """Nothing is newer than the reporter's, or than that day."""
        versions = {name: package.version for name, package in self.now.lock.packages.items()}
        pinned = {name: versions[name] for name in self.guess.versions if name in versions}
        later = {name for name, version in pinned.items() if self.released(name, version) > when}
        needed = {n: f"<={pinned[n]}" if n in later else pinned.get(n, ANY) for n in self.guess.needed}
        held = {name: f"<={version}" if name in later else version for name, version in pinned.items()}
        return replace(self.guess, needed=needed, held=held, firm=frozenset(), as_of=timestamp(when))

    def at(self, when: datetime) -> Moment:
        if when not in self.seen:
            trial = settle(self.guess_at(when), self.prober).run(self.prober)
            judgement = self.criterion.judge(trial.probe)
            self.prober.session.monitor.note(
                f"as of {when:%Y-%m-%d}: {judgement.outcome}, {judgement.reason}"
            )
            self.seen[when] = Moment(when, trial, judgement.outcome)
        return self.seen[when]

    def _days(self, suspects: Sequence[str]) -> Iterator[datetime]:
        packages = self.now.lock.packages
        dates = [self.released(name, packages[name].version) for name in suspects[:MAX_SUSPECTS]]
        start = max(dates, default=self.now.when)
        days = {date - JUST_BEFORE for date in dates} | {start - timedelta(days) for days in STEPS}
        yield from sorted(days, reverse=True)

    def last_good(self, suspects: Sequence[str]) -> Moment | None:
        """It gallops, and then looks between a day that fails and one that is too early for the script."""
        unknown = 0
        for when in self._days(suspects):
            if (moment := self.at(when)).outcome is Outcome.GOOD:
                return moment
            unknown = unknown + 1 if moment.outcome is Outcome.UNKNOWN else 0
            if unknown == MAX_UNKNOWN:
                break
        for _ in range(MAX_UNKNOWN):
            moments = sorted([*self.seen.values(), self.now], key=lambda moment: moment.when)
            edges = [(a.when, b.when) for a, b in pairwise(moments) if a.outcome is not b.outcome]
            if not edges:
                break
            early, late = max(edges, key=lambda edge: edge[1] - edge[0])
            if (moment := self.at(early + (late - early) / 2)).outcome is Outcome.GOOD:
                return moment
        return None

    def narrow(self, good: Moment) -> tuple[Moment, Moment]:
        """Halves the releases between a day that passes and one that fails, until few packages differ."""
        failing = [m for m in self.seen.values() if m.outcome is Outcome.BAD and m.when > good.when]
        bad, unknown = min(failing, key=lambda moment: moment.when, default=self.now), 0
        while len(names := changed(good.lock, bad.lock)) > 2 and unknown < MAX_UNKNOWN:
            days = sorted(
                release.date + timedelta(hours=6)  # a release's wheels arrive one by one
                for name in names
                for release in self.index.releases(name)
                if release.date
                and not release.version.is_prerelease
                and Version(good.lock.packages[name].version) < release.version
                and release.version <= Version(bad.lock.packages[name].version)
            )
            days = [day for day in days[:-1] if good.when < day < bad.when and day not in self.seen]
            if not days:
                break
            moment = self.at(days[len(days) // 2])
            good = moment if moment.outcome is Outcome.GOOD else good
            bad = moment if moment.outcome is Outcome.BAD else bad
            unknown += moment.outcome is Outcome.UNKNOWN
        return good, bad
