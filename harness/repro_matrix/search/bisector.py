"""The one search. It probes an axis, while spare jobs try what it may ask for next."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, Protocol, TypeVar

from repro_matrix.search.ahead import Lookahead
from repro_matrix.search.criterion import Criterion, Judgement, Learner
from repro_matrix.search.probes import Prober, ProbeRequest, Trial
from repro_matrix.search.steps import Boundary, Known, Outcome, boundaries, narrow, seek
from repro_matrix.system.threads import in_parallel


class Axis(Protocol):
    @property
    def name(self) -> str:
        """What varies, such as a package's name."""

    def __len__(self) -> int: ...

    def label(self, position: int) -> str: ...

    def request(self, position: int, /) -> ProbeRequest: ...

    def second_request(self, position: int, first: Trial) -> ProbeRequest | None:
        """Another way to try a position whose first probe could not be judged."""


@dataclass(frozen=True)
class ListAxis:
    """Positions that the caller lists, such as how many packages are swapped."""

    name: str
    labels: Sequence[str]
    request: Callable[[int], ProbeRequest]

    def __len__(self) -> int:
        return len(self.labels)

    def label(self, position: int) -> str:
        return self.labels[position]

    def second_request(self, position: int, first: Trial) -> None:
        return None


A = TypeVar("A", bound=Axis)


Chooser = Callable[[Known], int | None]
MAX_UNKNOWN = 24
"""A search gives up after this many. A scan does not."""
STRIP_WIDTH = 48
MARKS = {Outcome.BAD: "x", Outcome.GOOD: "o", Outcome.UNKNOWN: "?"}


class Bisector(Generic[A]):
    """Holds what is known so far. With a learner, outcomes are judged anew once the failure is learnt."""

    def __init__(
        self, axis: A, prober: Prober, judge: Criterion | Learner, max_unknown: int = MAX_UNKNOWN
    ) -> None:
        self.axis = axis
        self.prober = prober
        self.monitor = prober.session.monitor
        self.criterion = judge if isinstance(judge, Criterion) else None
        self.learner = judge if isinstance(judge, Learner) else None
        self.trials: dict[int, Trial] = {}
        self.given: dict[int, Outcome] = {}
        """Outcomes that the caller knows without a probe."""
        self.shows_strip = True
        """False where neighbouring positions are not neighbours, so that a picture of them would mislead."""
        self._max_unknown = max_unknown
        self._guard = threading.Lock()

    def judgement(self, position: int) -> Judgement:
        judge = self.criterion or self.learner
        assert judge
        return judge.judge(self.trials[position].probe)

    @property
    def known(self) -> dict[int, Outcome]:
        return self.given | {position: self.judgement(position).outcome for position in list(self.trials)}

    @property
    def boundaries(self) -> list[Boundary]:
        return boundaries(self.known)

    def learn(self, position: int) -> bool:
        """From the failures there, preferring one that some other probe is free of."""
        assert self.learner
        criteria = self.learner.criteria(self.trials[position].probe)
        others = [trial.probe for trial in self.trials.values()]
        changing = [c for c in criteria if any(c.judge(probe).outcome is Outcome.GOOD for probe in others)]
        if changing or (criteria and not self.criterion):
            self.criterion = (changing or criteria)[0]
        return bool(changing)

    def visit(self, positions: Iterable[int]) -> None:
        """Probe all of these."""
        in_parallel(self._try, [p for p in positions if p not in self.trials], self.prober.jobs, self.monitor)

    def add(self, position: int, trial: Trial) -> None:
        """Take a probe that the caller has made."""
        self._try(position, trial=trial)

    def seek(self, start: int, limit: int, after_each: Callable[[int], None] = lambda _: None) -> None:
        """Look from `start` towards `limit` for the opposite outcome."""
        self.follow(partial(seek, start=start, limit=limit), after_each)

    def narrow(self) -> None:
        """Probe inside each boundary, until its sides are neighbours or all between them is unknown."""
        self.follow(narrow)

    def boundary_after(self, start: int, limit: int) -> Boundary | None:
        """Find the first change between `start` and `limit`, whatever is known of earlier positions."""

        def later(known: Known) -> Known:
            return {position: outcome for position, outcome in known.items() if position >= start}

        self.follow(lambda known: seek(later(known), start, limit))
        self.follow(lambda known: narrow(later(known)))
        return next(iter(boundaries(later(self.known))), None)

    def follow(self, choose: Chooser, after_each: Callable[[int], None] = lambda _: None) -> None:
        """Probe what `choose` picks, until it picks nothing. A guess counts only once it is picked."""

        def guess(position: int) -> None:
            answers = (choose({**self.known, position: outcome}) for outcome in (Outcome.BAD, Outcome.GOOD))
            for answer in list(dict.fromkeys(a for a in answers if a is not None))[: self.prober.jobs - 1]:
                ahead.start(answer, self.axis.request(answer))

        with closing(Lookahead(self.prober)) as ahead:
            while (position := choose(known := self.known)) is not None:
                if list(known.values()).count(Outcome.UNKNOWN) >= self._max_unknown:
                    return
                trial = None
                if ahead.keep_only(position):
                    guess(position)
                    with self.monitor.step(f"probe {self.describe(position)}"):
                        trial = ahead.take(position)
                self._try(position, guess, trial)
                after_each(position)

    def describe(self, position: int) -> str:
        return f"{self.axis.name} {self.axis.label(position)}"

    def _try(
        self, position: int, when_built: Callable[[int], None] = lambda _: None, trial: Trial | None = None
    ) -> None:
        trial = trial or self.prober.probe(
            self.axis.request(position), when_built=partial(when_built, position)
        )
        if self._is_unknown(trial) and (request := self.axis.second_request(position, trial)):
            second = self.prober.probe(request)
            trial = trial if self._is_unknown(second) else second
        with self._guard:
            self.trials[position] = trial
            learnable = self.learner.criteria(trial.probe) if self.learner and not self.criterion else []
            said = learnable[0].judge(trial.probe) if learnable else self.judgement(position)
            self.monitor.note(
                f"{self.describe(position)}: {'fails' if learnable else said.outcome}, {said.reason}"
            )
            if self.criterion and self.shows_strip and not self.given:
                self.monitor.status(self._strip())

    def _is_unknown(self, trial: Trial) -> bool:
        return self.criterion is not None and self.criterion.judge(trial.probe).outcome is Outcome.UNKNOWN

    def _strip(self) -> str:
        """The probed stretch in one line, and how much of it is still open."""
        known = self.known
        low, high = min(known), max(known)
        cells = ["."] * min(STRIP_WIDTH, high - low + 1)
        for position, outcome in sorted(known.items(), key=lambda item: -list(MARKS).index(item[1])):
            cells[(position - low) * len(cells) // (high - low + 1)] = MARKS[outcome]
        ranges = [f"{self.axis.label(b.before)} to {self.axis.label(b.after)}" for b in boundaries(known)]
        left = sum(p not in known for b in boundaries(known) for p in range(b.before, b.after))
        where = f"  {', '.join(ranges[:3])}" if ranges else ""
        where += f": {left} left" if left else ""
        return f"{self.axis.label(low)} [{''.join(cells)}] {self.axis.label(high)}{where}"


def first_boundary(axis: Axis, prober: Prober, criterion: Criterion, max_unknown: int) -> Boundary:
    """Search an axis whose first position is known to be good, and whose last is known to be bad."""
    bisector = Bisector(axis, replace(prober, jobs=1), criterion, max_unknown)
    bisector.given = {0: Outcome.GOOD, len(axis) - 1: Outcome.BAD}
    bisector.narrow()
    return bisector.boundaries[0]
