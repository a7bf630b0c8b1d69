"""Runs the checks on one release, in an environment that is thrown away. What was seen is kept."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from repro_matrix.errors import ConfigError, ReproError
from repro_matrix.execution.inputs import case_key, harness_key, surroundings_key
from repro_matrix.execution.observe import observe
from repro_matrix.monitor import Monitor
from repro_matrix.packages.locker import GivenLock, LockSource, stored_locks
from repro_matrix.packages.lockfile import Lock
from repro_matrix.results.observation import Observation
from repro_matrix.session import Session, throwaway_lab
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.spec.device import Device
from repro_matrix.store.store import Store, content_key

KEPT_OUTPUT = 16 * 1024


@dataclass(frozen=True)
class Probe:
    """All that was seen in one environment."""

    runs: Sequence[Sequence[Observation]] = ()
    lock: Lock | None = None
    trouble: str = ""
    """Why nothing ran."""
    mistaken: bool = False
    """Whether that trouble lies in what was asked for."""
    links: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    log: Path | None = None


@dataclass(frozen=True)
class Prober:
    runtime: str
    store: Store
    device: Device
    cases: Sequence[Case]
    checks: Sequence[str]
    imported: set[str] = field(default_factory=set, compare=False)
    """The files that earlier probes imported, which a later one probably will."""

    @cached_property
    def _inputs(self) -> str:
        """All but the environment that a probe's outcome depends on."""
        return content_key(
            self.runtime, self.device, self.checks, harness_key(), list(map(case_key, self.cases))
        )

    @contextmanager
    def _lab(self, environment: Environment, lock: Lock | None, monitor: Monitor) -> Iterator[Session]:
        store = replace(self.store, monitor=monitor)
        locks: LockSource = stored_locks([environment], store, any(case.tests for case in self.cases))
        locks = GivenLock(locks.file, True, lock=lock) if lock else locks
        with throwaway_lab(self.runtime, store, locks, list(self.imported)) as session:
            yield session

    def _record(self, environment: Environment, lock: Lock, runs: int) -> Path:
        around = surroundings_key(environment)
        return self.store.folder("probes") / f"{content_key(self._inputs, lock.contents, around, runs)}.json"

    def resolve(self, environment: Environment) -> Lock:
        with self._lab(environment, None, self.store.monitor) as session:
            return session.lock(environment)

    def fetch(self, environment: Environment, runs: int, monitor: Monitor) -> None:
        """Resolve and download, so that a later probe need not. That probe will meet any error again."""
        with suppress(ReproError, OSError), self._lab(environment, None, monitor) as session:
            if not self._record(environment, session.lock(environment), runs).exists():
                session.place(environment)

    def probe(
        self,
        environment: Environment,
        runs: int,
        *,
        lock: Lock | None = None,
        afresh: bool = False,
        when_built: Callable[[], None] = lambda: None,
    ) -> Probe:
        with self._lab(environment, lock, self.store.monitor) as session:
            try:
                lock = session.lock(environment)
                record = self._record(environment, lock, runs)
                if not afresh:
                    with suppress(OSError, ValidationError):
                        return TypeAdapter(Probe).validate_json(record.read_bytes())
                session.place(environment)
            except ReproError as error:
                return Probe(lock=lock, trouble=str(error), mistaken=isinstance(error, ConfigError))
            when_built()
            cell = Cell(environment, self.device)
            observed_cells = [observe(session, cell, self.cases, self.checks) for _ in range(runs)]
        self.imported.update(*(observed.imported for observed in observed_cells))
        if failed := next((observed.error for observed in observed_cells if observed.error), None):
            return Probe(lock=lock, trouble=str(failed), mistaken=isinstance(failed, ConfigError))
        installed = observed_cells[0].installed
        seen = [
            [replace(o, output=o.output[-KEPT_OUTPUT:]) for o in observed.observations]
            for observed in observed_cells
        ]
        if not (installed and seen[0]):
            return Probe(lock=lock, trouble="no check applies to it; see the case's `needs`, and --check")
        probe = Probe(seen, lock, links=installed.links, log=record.with_suffix(".log"))
        texts = (
            f"== {o.check}\n{o.output}\n{o.failure or ''}\n"
            for observed in observed_cells
            for o in observed.observations
        )
        record.with_suffix(".log").write_text("".join(texts), encoding="utf-8")
        if not any(o.problem for run in seen for o in run):
            with self.store.scratch() as scratch:
                (scratch / "record").write_bytes(TypeAdapter(Probe).dump_json(probe))
                (scratch / "record").replace(record)
        return probe
