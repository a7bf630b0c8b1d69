"""The cases of a file or folder that a command names, with the files around it that decide how they run."""

import os
from pathlib import Path

from repro_matrix.errors import ConfigError
from repro_matrix.spec.case import Case
from repro_matrix.spec.discovery import SETTINGS, cases_within, find_cases
from repro_matrix.spec.matrix import read_matrix
from repro_matrix.spec.pytest_files import settings_in
from repro_matrix.spec.suite import is_suite
from repro_matrix.spec.surroundings import with_conftests_above, with_pytest_files

MATRIX = "matrix.yaml"
ROOT_MARKS = ("pyproject.toml", "setup.py", MATRIX)


def cases_at(target: Path, place: str) -> list[Case]:
    """A matrix's case gets what `repro run` gives it. Any other gets what plain pytest would read."""
    cases = find_cases({target: place})
    path = Path(os.path.abspath(target.parent if target.name == SETTINGS else target))
    matrix = next((folder / MATRIX for folder in path.parents if (folder / MATRIX).is_file()), None)
    entry = _entry_holding(path, matrix) if matrix else None
    cases = _with_surroundings(cases, path, entry)
    return [with_conftests_above(case, matrix.parent) for case in cases] if matrix and entry else cases


def _with_surroundings(cases: list[Case], path: Path, entry: Path | None) -> list[Case]:
    if entry == path:
        return cases
    if entry and path.is_dir() and (as_in_a_run := cases_within(entry, path)):
        return as_in_a_run if any(case.root == entry for case in as_in_a_run) else cases
    return [with_pytest_files(case, _homes(case, entry)) if case.tests else case for case in cases]


def _entry_holding(path: Path, file: Path) -> Path | None:
    """The `cases` entry of the nearest matrix above it, unless that is a part of a project's suite."""
    try:
        matrix = read_matrix(file)
    except ConfigError:  # the command needs no matrix, so a mistake in one does not stop it
        return file.parent / "cases" if path.is_relative_to(file.parent / "cases") else None
    projects = {cell.environment.project.root for cell in matrix.cells if cell.environment.project}
    for entry in (Path(os.path.abspath(entry)) for entry in matrix.cases):
        real = entry.resolve()
        in_suite = any(real.is_relative_to(root) and is_suite(real, root) for root in projects)
        if path.is_relative_to(entry) and not in_suite:
            return entry
    return None


def _homes(case: Case, entry: Path | None) -> list[Path]:
    """The folders from the case's own up to the one that pytest would take for its root."""
    folder = Path(os.path.abspath(case.folder))
    homes = [home for home in (folder, *folder.parents) if entry is None or home.is_relative_to(entry)]
    top = next((home for home in homes if settings_in(home) is not None), entry)
    top = top or next((home for home in homes if any((home / name).is_file() for name in ROOT_MARKS)), None)
    top = top or (Path.cwd() if Path.cwd() in homes else folder)
    return homes[: homes.index(top) + 1]
