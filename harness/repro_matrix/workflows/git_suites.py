"""Finds the cases of a matrix whose only cases are the test suites of its projects from git."""

from dataclasses import replace
from typing import get_args

from repro_matrix.packages.lockfile import Lock, LockFile
from repro_matrix.projects.git_files import checked_out
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.matrix import Matrix
from repro_matrix.spec.suite import cases_of
from repro_matrix.store.store import Store
from repro_matrix.system.machine import Platform


def with_git_suites(matrix: Matrix, locks: LockFile | None, store: Store) -> Matrix:
    """If it has no other case, fetch its git projects at their locked commits, to find their tests."""
    from_git = {
        cell.environment.id: cell.environment for cell in matrix.cells if cell.environment.repositories
    }
    if not from_git or matrix.names_cases or cases_of(matrix, required=False):
        return matrix

    def fetched(environment: Environment) -> Environment:
        found = [locks.find(environment, platform) for platform in get_args(Platform)] if locks else []
        commits = next((lock.commits for lock in found if isinstance(lock, Lock)), [])
        return checked_out(environment, store, commits)

    whole = {name: fetched(environment) for name, environment in from_git.items()}
    cells = (
        replace(cell, environment=whole.get(cell.environment.id, cell.environment)) for cell in matrix.cells
    )
    return replace(matrix, cells=tuple(cells))
