"""`run --throwaway`: environments are installed one at a time, and removed as soon as their cells end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from more_itertools import map_reduce

from repro_matrix.execution.examine import Examined, Executor, Task, on_this_machine
from repro_matrix.packages.builder import BuilderSource
from repro_matrix.packages.locker import LockSource
from repro_matrix.packages.lockfile import Lock
from repro_matrix.session import Session
from repro_matrix.spec.cell import Environment
from repro_matrix.system.machine import Platform


@dataclass(frozen=True)
class _LocksOf(LockSource):
    """Those of the whole run, which must resolve nothing twice."""

    session: Session

    def known(self, environment: Environment, platform: Platform) -> Lock | None:
        return self.session.locks.known(environment, platform)

    def obtain(self, environment: Environment, platform: Platform, source: BuilderSource) -> Lock:
        return self.session.lock(environment, platform)


def _execute(jobs: int, session: Session, tasks: Sequence[Task], done: Callable[[Examined], None]) -> None:
    imported: set[str] = set()  # the next environment gets bytecode for these files

    def note(examined: Examined) -> None:
        imported.update(examined.observed.imported)
        done(examined)

    for group in map_reduce(tasks, lambda task: task.cell.environment.id).values():
        with session.for_probe(_LocksOf(session), session.monitor, sorted(imported)) as own:
            on_this_machine(jobs)(own, group, note)


def in_throwaway_environments(jobs: int) -> Executor:
    return partial(_execute, jobs)
