"""What commands start from: how to run, the matrix with its lock, and the chosen cells and cases."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from repro_matrix.backends.base import PrepareOptions
from repro_matrix.backends.choose import open_backend
from repro_matrix.execution.run import RunPlan, RunSettings
from repro_matrix.monitor import Monitor
from repro_matrix.packages.locker import FileLocks, GivenLocks, LockSource
from repro_matrix.packages.lockfile import LockFile
from repro_matrix.session import Session
from repro_matrix.spec.accepted import with_accepted
from repro_matrix.spec.case import Case
from repro_matrix.spec.idle_folders import refuse_idle_folders
from repro_matrix.spec.matrix import Matrix, read_matrix
from repro_matrix.spec.reach import check_selectors
from repro_matrix.spec.selection import Filters, select_cases, select_cells
from repro_matrix.spec.suite import cases_of
from repro_matrix.store.store import Store, home
from repro_matrix.workflows.git_suites import with_git_suites


@dataclass(frozen=True)
class Options(RunSettings):
    """How to run, as opposed to what."""

    monitor: Monitor
    runtime: str = "auto"
    interpreter: str | None = None
    upgrade: bool = False
    throwaway: bool = False
    """Whether a matrix's environments are removed as soon as they have been used."""
    as_images: bool = False
    """Whether each environment must have an image, and not only a folder in the store."""

    @cached_property
    def store(self) -> Store:
        return Store(home(), self.monitor)

    @property
    def flags(self) -> list[str]:
        """Those that a rerun must repeat."""
        runtime = ["--runtime", self.runtime] if self.runtime != "auto" else []
        return runtime + (["--interpreter", self.interpreter] if self.interpreter else [])

    def session(self, locks: LockSource | None = None, prepare: PrepareOptions | None = None) -> Session:
        prepare = replace(prepare or PrepareOptions(), interpreter=self.interpreter, as_images=self.as_images)
        return Session(open_backend(self.runtime, self.store, prepare), locks or GivenLocks())


@dataclass(frozen=True)
class Project:
    matrix: Matrix
    cases: Sequence[Case]
    """Those that the filters leave."""
    locks: FileLocks


def open_project(path: Path, filters: Filters, options: Options, *, needs_cases: bool = False) -> Project:
    matrix = read_matrix(path)
    file = LockFile(matrix.lock_path, options.store)
    if needs_cases:
        matrix = with_git_suites(matrix, None if options.upgrade else file, options.store)
    cases = cases_of(matrix, required=needs_cases)
    if needs_cases:
        refuse_idle_folders(matrix.cases, cases)
    locks = FileLocks(file, any(case.needs_pytest for case in cases), options.upgrade)
    return Project(matrix, select_cases(cases, filters), locks)


@contextmanager
def open_matrix(
    path: Path, filters: Filters, options: Options, *, accepting: bool = False
) -> Iterator[tuple[Session, RunPlan]]:
    """With `accepting`, the cases also expect the failures that `repro accept` recorded."""
    project = open_project(path, filters, options, needs_cases=True)
    matrix = project.matrix.path
    cases = with_accepted(project.cases, matrix) if accepting else project.cases
    command = [
        "repro",
        "run",
        *([] if matrix == Path("matrix.yaml") else ["-f", str(matrix)]),
        *options.flags,
    ]
    with options.session(project.locks, PrepareOptions(lasting=not options.throwaway)) as session:
        selection = select_cells(project.matrix, filters, session.platform)
        never_run = check_selectors(project.cases, project.matrix, session.facts)
        plan = RunPlan(selection, cases, filters.checks, matrix.parent / ".repro", command)
        yield session, replace(plan, never_run=never_run)
