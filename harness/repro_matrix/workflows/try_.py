"""`repro try`: one script or case, in an environment described on the command line."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from repro_matrix.errors import ConfigError
from repro_matrix.execution.run import Run, RunPlan, run_cells
from repro_matrix.packages.locker import FileLocks, stored_locks
from repro_matrix.packages.lockfile import LockFile
from repro_matrix.session import Session
from repro_matrix.spec.adhoc import Adhoc
from repro_matrix.spec.selection import Filters, select_cases, select_cells
from repro_matrix.spec.target import cases_at
from repro_matrix.workflows.options import Options


def attempt(target: Path, adhoc: Adhoc, filters: Filters, options: Options) -> Run:
    with open_adhoc(target, adhoc, filters, options) as (session, plan):
        run = run_cells(session, plan, options)
    raise_if_mistaken(run)
    return run


@contextmanager
def open_adhoc(
    target: Path, adhoc: Adhoc, filters: Filters, options: Options
) -> Iterator[tuple[Session, RunPlan]]:
    found = cases_at(target, "repro try")
    cases = adhoc.with_timeout(select_cases(found, filters))
    matrix, store = adhoc.matrix(), options.store
    needs_pytest = any(case.needs_pytest for case in found)
    if adhoc.environment and not adhoc.changes_versions:
        locks = FileLocks(LockFile(matrix.lock_path, store), needs_pytest)
    else:
        locks = stored_locks([cell.environment for cell in matrix.cells], store, needs_pytest)
    command = ["repro", "try", str(target), *adhoc.flags, *options.flags]
    with options.session(locks) as session:
        selection = select_cells(matrix, filters, session.platform)
        yield session, RunPlan(selection, cases, filters.checks, store.root, command)


def raise_if_mistaken(run: Run) -> None:
    """With nothing else to show, a mistake in the arguments is the answer."""
    errors = [observed.error for observed in run.cells.values() if observed.observations]
    mistakes = [error for error in errors if isinstance(error, ConfigError)]
    if mistakes and mistakes == errors:
        raise mistakes[0]
