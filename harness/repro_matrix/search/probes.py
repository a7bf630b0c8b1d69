"""Runs the checks on one release, in an environment that is thrown away. What was seen is kept."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from repro_matrix.errors import ConfigError, ReproError
from repro_matrix.execution.inputs import case_key, cell_key, files_stamp, may_be_from_load
from repro_matrix.execution.observe import observe
from repro_matrix.monitor import Monitor
from repro_matrix.packages.locker import GivenLocks, LockSource, stored_locks
from repro_matrix.packages.lockfile import Lock
from repro_matrix.results.observation import Observation
from repro_matrix.session import Session
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.spec.device import Device
from repro_matrix.store.store import content_key
from repro_matrix.system.files import write_whole

logger = logging.getLogger(__name__)
KEPT_OUTPUT = 16 * 1024


@dataclass(frozen=True)
class ProbeRequest:
    environment: Environment
    lock: Lock | None = None
    """If given, this is installed as it is, and nothing is resolved."""
    cases: Sequence[Case] | None = None
    """If given, these run in place of the prober's, as when each commit brings its own tests."""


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
    project_version: str = ""
    lacks_checks: bool = False
    """Whether nothing ran because none of the checks is there."""

    def forget(self) -> None:
        """Remove its record from the store, so that the next search runs it again."""
        if self.log:
            self.log.with_suffix(".json").unlink(missing_ok=True)


@dataclass(frozen=True)
class Trial:
    environment: Environment
    probe: Probe


@dataclass(frozen=True)
class Prober:
    session: Session
    device: Device
    cases: Sequence[Case]
    checks: Sequence[str] = ()
    runs: int = 1
    """How many times each probe runs the checks."""
    jobs: int = 1
    """How many probes a search may have under way."""
    imported: set[str] = field(default_factory=set, compare=False)
    """The files that earlier probes imported, which a later one probably will."""

    def open(self, request: ProbeRequest, monitor: Monitor | None) -> AbstractContextManager[Session]:
        """Open a session that installs the environment when it is needed, and removes it at the end."""
        environment, needs_pytest = request.environment, any(case.needs_pytest for case in self.cases)
        locks: LockSource
        if request.lock:
            locks = GivenLocks({environment.id: request.lock})
        else:
            locks = stored_locks([environment], self.session.store, needs_pytest)
        return self.session.for_probe(locks, monitor or self.session.monitor, list(self.imported))

    def _record(self, session: Session, cell: Cell) -> Path:
        key = content_key(self.checks, self.runs, list(map(case_key, self.cases)), cell_key(session, cell))
        return session.store.folder("probes") / f"{key}.json"

    def resolve(self, environment: Environment) -> Lock:
        with self.open(ProbeRequest(environment), None) as session:
            return session.lock(environment)

    def fetch(self, request: ProbeRequest, monitor: Monitor) -> None:
        """Resolve and download, so that a later probe need not. That probe will meet any error again."""
        with suppress(ReproError, OSError), self.open(request, monitor) as session:
            if not self._record(session, Cell(request.environment, self.device)).exists():
                session.prepare(request.environment, self.device)

    def probe(
        self,
        request: ProbeRequest,
        *,
        afresh: bool = False,
        monitor: Monitor | None = None,
        when_built: Callable[[], None] = lambda: None,
    ) -> Trial:
        """Run the checks in that environment. Unless `afresh`, an earlier such probe answers."""
        prober = self if request.cases is None else replace(self, cases=request.cases)
        with prober.open(request, monitor) as session:
            return Trial(request.environment, prober._probe(session, request, afresh, when_built))

    def _probe(
        self, session: Session, request: ProbeRequest, afresh: bool, when_built: Callable[[], None]
    ) -> Probe:
        cell, lock = Cell(request.environment, self.device), request.lock
        stamp = files_stamp([cell.environment], self.cases)
        try:
            lock = session.lock(cell.environment) if session.backend.features.installs else lock
            record = self._record(session, cell)
            if not afresh and record.exists():
                logger.debug("%s was probed before: %s", cell.id, record)
                with suppress(OSError, ValidationError):
                    return TypeAdapter(Probe).validate_json(record.read_bytes())
            session.prepare(cell.environment, cell.device)
        except ReproError as error:
            return Probe(lock=lock, trouble=str(error), mistaken=isinstance(error, ConfigError))
        when_built()
        runs = [observe(session, cell, self.cases, self.checks) for _ in range(self.runs)]
        self.imported.update(*(run.imported for run in runs))
        if failed := next((run.error for run in runs if run.error), None):
            return Probe(lock=lock, trouble=str(failed), mistaken=isinstance(failed, ConfigError))
        installed = runs[0].installed
        seen = [[replace(o, output=o.output[-KEPT_OUTPUT:]) for o in run.observations] for run in runs]
        if not (installed and seen[0]):
            trouble = "no check applies to it; see the case's `needs`, and --check"
            return Probe(lock=lock, trouble=trouble, lacks_checks=True)
        own = installed.packages.get(lock.project.name or "", "") if lock and lock.project else ""
        probe = Probe(seen, lock, links=installed.links, log=record.with_suffix(".log"), project_version=own)
        texts = (f"== {o.check}\n{o.output}\n{o.failure or ''}\n" for run in runs for o in run.observations)
        record.with_suffix(".log").write_text("".join(texts), encoding="utf-8")
        is_doubtful = any(
            o.problem or may_be_from_load(o.failure, *o.later_failures) for run in seen for o in run
        )
        used_other_files = any(files for run in runs for files in run.outside.values())
        if is_doubtful or used_other_files or stamp != files_stamp([cell.environment], self.cases):
            probe.forget()
        else:
            write_whole(record, TypeAdapter(Probe).dump_json(probe))
        return probe
