"""What every matrix command starts from: the matrix, its lock, and the chosen cells and cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from repro_matrix.execution.examine import Executor
from repro_matrix.monitor import Monitor
from repro_matrix.packages.locker import LockSource
from repro_matrix.packages.lockfile import LockFile
from repro_matrix.session import Session, open_lab
from repro_matrix.spec.case import Case
from repro_matrix.spec.discovery import WHAT_IS_A_CHECK, idle_folders
from repro_matrix.spec.matrix import Matrix, read_matrix
from repro_matrix.spec.selection import Filters, select_cases
from repro_matrix.spec.suite import cases_of
from repro_matrix.store.store import Store, home
from repro_matrix.system.threads import default_jobs


@dataclass(frozen=True)
class Options:
    """How to run, as opposed to what."""

    monitor: Monitor
    runtime: str = "auto"
    interpreter: str | None = None
    jobs: int | None = None
    upgrade: bool = False
    strict: bool = False
    cold: bool = False
    repeats: int = 0
    executor: Executor | None = None
    """None is this machine."""

    @property
    def store(self) -> Store:
        return Store(home(), self.monitor)

    @property
    def workers(self) -> int:
        return self.jobs or default_jobs()

    @property
    def flags(self) -> list[str]:
        """Those that a rerun must repeat."""
        runtime = ["--runtime", self.runtime] if self.runtime != "auto" else []
        return runtime + (["--interpreter", self.interpreter] if self.interpreter else [])

    def session(self, locks: LockSource) -> Session:
        return open_lab(self.runtime, self.interpreter, self.store, locks)


@dataclass(frozen=True)
class Project:
    matrix: Matrix
    cases: Sequence[Case]
    """Those that the filters leave."""
    locks: LockSource


def open_project(path: Path, filters: Filters, options: Options, *, needs_cases: bool = False) -> Project:
    matrix = read_matrix(path)
    cases = cases_of(matrix, required=needs_cases)
    for folder in idle_folders(matrix.cases, cases) if needs_cases else ():
        options.monitor.note(f"{folder} holds no check, so nothing in it is run. {WHAT_IS_A_CHECK}")
    locks = LockSource(
        LockFile(matrix.lock_path, options.store), any(case.tests for case in cases), options.upgrade
    )
    return Project(matrix, select_cases(cases, filters), locks)
