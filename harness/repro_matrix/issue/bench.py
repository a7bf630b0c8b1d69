"""Runs a report's script in one guessed environment."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from repro_matrix.issue.settle import Settled, settle
from repro_matrix.issue.text.guess import Guess
from repro_matrix.search.bisector import Trial
from repro_matrix.search.probes import Probe, Prober
from repro_matrix.spec.case import Case
from repro_matrix.spec.device import Device
from repro_matrix.store.store import Store


@dataclass(frozen=True)
class Bench:
    runtime: str
    store: Store
    case: Case
    network: bool
    jobs: int

    @property
    def cases(self) -> Sequence[Case]:
        return [self.case]

    def prober(self, device: Device) -> Prober:
        return Prober(self.runtime, self.store, device, self.cases, ())

    def settle(self, guess: Guess, expected: Collection[str] = (), fixed: Collection[str] = ()) -> Settled:
        settled = settle(guess, self.prober(guess.device).resolve, expected, fixed)
        return replace(settled, environment=replace(settled.environment, network=self.network))

    def run(self, settled: Settled, device: Device, *, afresh: bool = False) -> Trial:
        if settled.lock is None:
            return Trial(settled.environment, Probe(trouble=settled.trouble))
        probe = self.prober(device).probe(settled.environment, 1, lock=settled.lock, afresh=afresh)
        return Trial(settled.environment, probe)
