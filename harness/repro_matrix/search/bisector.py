"""Probes releases in the order that the search asks for, while spare jobs try what it may ask for next."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from repro_matrix.packages.pins import GRACE
from repro_matrix.search.ahead import Lookahead
from repro_matrix.search.criterion import Criterion, Judgement, Learner
from repro_matrix.search.probes import Probe, Prober
from repro_matrix.search.releases import ReleaseAxis
from repro_matrix.search.steps import Known, Outcome, boundaries
from repro_matrix.spec.cell import Environment
from repro_matrix.system.threads import in_parallel

Chooser = Callable[[Known], int | None]
MAX_UNKNOWN = 24
"""A search gives up after this many. A scan does not."""
STRIP_WIDTH = 48
MARKS = {Outcome.BAD: "x", Outcome.GOOD: "o", Outcome.UNKNOWN: "?"}


@dataclass(frozen=True)
class Trial:
    environment: Environment
    probe: Probe


class Bisector:
    """What is known so far. Outcomes are judged anew once the failure has been learnt."""

    def __init__(
        self,
        history: ReleaseAxis,
        environment_of: Callable[[str], Environment],
        prober: Prober,
        learner: Learner,
        repeat: int,
        jobs: int,
    ) -> None:
        self.history, self.prober, self.learner, self.repeat, self.jobs = (
            history,
            prober,
            learner,
            repeat,
            jobs,
        )
        self.environment_of = environment_of
        self.monitor = prober.store.monitor
        self.trials: dict[int, Trial] = {}
        self.criterion: Criterion | None = None
        self.second_chance: Callable[[str], Environment] | None = None
        """Another environment for a release that cannot be judged in its first."""
        self._guard = threading.Lock()

    def version(self, position: int) -> str:
        return self.history.usable[position].version

    def judgement(self, position: int) -> Judgement:
        return (self.criterion or self.learner).judge(self.trials[position].probe)

    @property
    def known(self) -> dict[int, Outcome]:
        return {position: self.judgement(position).outcome for position in list(self.trials)}

    def learn(self, position: int) -> bool:
        """From the failures there, preferring one that some other probe is free of."""
        criteria = self.learner.criteria(self.trials[position].probe)
        others = [trial.probe for trial in self.trials.values()]
        changing = [c for c in criteria if any(c.judge(probe).outcome is Outcome.GOOD for probe in others)]
        if changing or (criteria and not self.criterion):
            self.criterion = (changing or criteria)[0]
        return bool(changing)

    def visit(self, positions: Iterable[int]) -> None:
        in_parallel(self._try, [p for p in positions if p not in self.trials], self.jobs, self.monitor)

    def follow(self, choose: Chooser, after_each: Callable[[int], None] = lambda _: None) -> None:
        """Probe what `choose` picks, until it picks nothing. A guess counts only once it is picked."""

        def guess(position: int) -> None:
            answers = (choose({**self.known, position: outcome}) for outcome in (Outcome.BAD, Outcome.GOOD))
            for answer in list(dict.fromkeys(a for a in answers if a is not None))[: self.jobs - 1]:
                ahead.start(answer, self.environment_of(self.version(answer)))

        with Lookahead(self.prober, self.repeat) as ahead:
            while (position := choose(known := self.known)) is not None:
                if list(known.values()).count(Outcome.UNKNOWN) >= MAX_UNKNOWN:
                    return
                probe = None
                if ahead.keep_only(position):
                    guess(position)
                    with self.monitor.step(f"probe {self.history.package} {self.version(position)}"):
                        probe = ahead.take(position)
                self._try(position, guess, probe)
                after_each(position)

    def _try(
        self, position: int, when_built: Callable[[int], None] = lambda _: None, probe: Probe | None = None
    ) -> None:
        environment = self.environment_of(self.version(position))
        probe = probe or self.prober.probe(environment, self.repeat, when_built=lambda: when_built(position))
        trial = Trial(environment, probe)
        if self.criterion and self.criterion.judge(trial.probe).outcome is Outcome.UNKNOWN:
            trial = self._again(position, trial) or trial
        with self._guard:
            self.trials[position] = trial
            judgement = self.judgement(position)
            learnable = not self.criterion and self.learner.criteria(trial.probe)
            said = learnable[0].judge(trial.probe) if learnable else judgement
            word = "fails" if learnable else said.outcome
            self.monitor.note(f"{self.history.package} {self.version(position)}: {word}, {said.reason}")
            if self.criterion:
                self.monitor.status(self._strip())

    def _in_its_own_time(self, position: int, trial: Trial) -> Environment | None:
        """A newer pin beside it brings newer companions, which an old release may not bear."""
        date, lock = self.history.usable[position].date, trial.probe.lock
        if trial.environment.as_of or self.history.package == "python" or not (date and lock):
            return None
        if datetime.fromisoformat(lock.as_of) <= date + 2 * GRACE:
            return None
        return replace(trial.environment, as_of=self.history.package)

    def _again(self, position: int, trial: Trial) -> Trial | None:
        assert self.criterion
        chance = self.second_chance
        environment = chance(self.version(position)) if chance else self._in_its_own_time(position, trial)
        if environment is None:
            return None
        probe = self.prober.probe(environment, self.repeat)
        return None if self.criterion.judge(probe).outcome is Outcome.UNKNOWN else Trial(environment, probe)

    def _strip(self) -> str:
        """The probed stretch in one line, and how much of it is still open."""
        known = self.known
        low, high = min(known), max(known)
        cells = ["."] * min(STRIP_WIDTH, high - low + 1)
        for position, outcome in sorted(known.items(), key=lambda item: -list(MARKS).index(item[1])):
            cells[(position - low) * len(cells) // (high - low + 1)] = MARKS[outcome]
        ranges = [f"{self.version(b.before)} to {self.version(b.after)}" for b in boundaries(known)]
        left = sum(p not in known for b in boundaries(known) for p in range(b.before, b.after))
        where = f"  {', '.join(ranges[:3])}" + f": {left} left" * bool(left) if ranges else ""
        return f"{self.version(low)} [{''.join(cells)}] {self.version(high)}{where}"
