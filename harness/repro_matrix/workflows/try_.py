"""`repro try`: one script or case, in an environment described on the command line."""

from pathlib import Path

from repro_matrix.errors import ConfigError
from repro_matrix.execution.logs import Run
from repro_matrix.execution.run import Work, carry_out
from repro_matrix.packages.locker import Locks, stored_locks
from repro_matrix.packages.lockfile import LockFile
from repro_matrix.session import Lab
from repro_matrix.spec.adhoc import Adhoc
from repro_matrix.spec.discovery import find_cases
from repro_matrix.spec.selection import Filters, select_cases, select_cells
from repro_matrix.workflows.options import Options


def attempt(target: Path, adhoc: Adhoc, filters: Filters, options: Options) -> Run:
    run = carry_out(*adhoc_work(target, adhoc, filters, options), options)
    raise_if_mistaken(run)
    return run


def adhoc_work(target: Path, adhoc: Adhoc, filters: Filters, options: Options) -> tuple[Lab, Work]:
    found = find_cases({target: "repro try"})
    cases = adhoc.with_timeout(select_cases(found, filters))
    matrix, store = adhoc.matrix(), options.store
    needs_pytest = any(case.tests for case in found)
    if adhoc.environment and not adhoc.changes_versions:
        locks = Locks(LockFile(matrix.lock_path, store), needs_pytest)
    else:
        locks = stored_locks([cell.environment for cell in matrix.cells], store, needs_pytest)
    lab = options.lab(locks)
    selection = select_cells(matrix, filters, lab.platform)
    command = ["repro", "try", str(target), *adhoc.flags, *options.flags]
    return lab, Work(selection, cases, filters.checks, store.root, command)


def raise_if_mistaken(run: Run) -> None:
    """With nothing else to show, a mistake in the arguments is the answer."""
    errors = [result.visit.error for result in run.results]
    if (
        errors
        and isinstance(errors[0], ConfigError)
        and all(isinstance(error, ConfigError) for error in errors)
    ):
        raise errors[0]
