"""Adds to a case the files above it that decide how pytest runs it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from repro_matrix.errors import ConfigError
from repro_matrix.spec.case import Case
from repro_matrix.spec.checkout import BUILD_FILES
from repro_matrix.spec.discovery import files_of, is_hidden, pytest_files_in, relative_names
from repro_matrix.spec.outline import neighbours
from repro_matrix.spec.pytest_files import PYTEST_SETTINGS, settings_in


def with_pytest_files(case: Case, homes: Sequence[Path]) -> Case:
    """Add the settings and each conftest.py that pytest would read in these folders, which hold the case."""
    found = [home / name for home in homes if settings_in(home) is not None for name in PYTEST_SETTINGS]
    for conftest in (home / "conftest.py" for home in homes):
        found += neighbours(conftest) if conftest.is_file() else []
    larger = _with_files(case, found, homes)
    if larger is case:
        return case
    if case.tests == (case.id,):  # a lone file, which pytest runs whatever `python_files` says
        return replace(larger, targets=case.tests)
    folder, root = larger.folder, larger.root
    own = [Path(os.path.abspath(case.root / name)) for name in case.files]
    inside = [path for path in own if path.is_relative_to(folder) and not is_hidden(path, folder)]
    names = [path.relative_to(folder).as_posix() for path in inside]
    tests = pytest_files_in(folder, root, (name for name in names if name not in case.scripts))
    if not tests and not case.programs:
        raise ConfigError(f"{folder}: pytest's settings in '{root}' choose no file here. See `python_files`.")
    return replace(larger, tests=tuple(tests))


def with_conftests_above(case: Case, top: Path) -> Case:
    """Add each conftest.py that pytest would load between the case's folder and `top`, the matrix's."""
    folder, top = Path(os.path.abspath(case.folder)), Path(os.path.abspath(top))
    homes = [home for home in (folder, *folder.parents) if home.is_relative_to(top)]
    # pytest looks no higher than its nearest settings.
    last = next((number for number, home in enumerate(homes) if settings_in(home) is not None), len(homes))
    homes, found = homes[: last + 1], []
    for home in (home for home in homes[1:] if case.needs_pytest and (home / "conftest.py").is_file()):
        # A project's own modules stay behind, or they would hide the release that the cell installs.
        is_project = any((home / name).is_file() for name in BUILD_FILES)
        found += [home / "conftest.py"] if is_project else neighbours(home / "conftest.py")
    return _with_files(case, found, homes)


def _with_files(case: Case, found: Sequence[Path], homes: Sequence[Path]) -> Case:
    """The case with these files too, and with a root that holds them. `homes` are the folders above it."""
    own = [Path(os.path.abspath(case.root / name)) for name in case.files]
    added = [path for path in files_of(found) if path not in own]
    if not added:
        return case
    old_root, folder = Path(os.path.abspath(case.root)), Path(os.path.abspath(case.folder))
    root = Path(os.path.commonpath([old_root, *(path.parent for path in added)]))
    packages = files_of(home / "__init__.py" for home in homes if home.is_relative_to(root))
    empty = tuple((old_root / name).relative_to(root).as_posix() for name in case.empty_folders)
    files = relative_names([*own, *added, *packages], root)
    return replace(case, root=root, folder=folder, files=files, empty_folders=empty)
