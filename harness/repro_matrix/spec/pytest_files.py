"""Which files pytest would collect, going by its own configuration."""

import configparser
import shlex
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatch
from glob import iglob
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any

from repro_matrix.errors import ConfigError
from repro_matrix.spec.checkout import read_toml
from repro_matrix.spec.text import ini_lines

PYTEST_SETTINGS = (
    "pytest.toml",
    ".pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)
NOT_ENTERED = "*.egg .* _darcs build CVS dist node_modules venv {arch}"


def settings_in(root: Path) -> Mapping[str, Any] | None:
    """From the first file that pytest itself would take them from. None if the folder has none."""
    for name in PYTEST_SETTINGS:
        path = root / name
        if not path.is_file():
            continue
        if path.suffix == ".toml":
            table = read_toml(path)
            tools = table.get("tool", table)
            found = tools.get("pytest") if isinstance(tools, dict) else None
            found = found.get("ini_options", found) if isinstance(found, dict) else None
        else:
            parser = configparser.RawConfigParser(strict=False, allow_no_value=True)
            try:
                parser.read_file(ini_lines(path), str(path))
            except configparser.Error as error:
                raise ConfigError(f"{path}: cannot be read: {error}. Correct it.") from error
            section = "tool:pytest" if path.suffix == ".cfg" else "pytest"
            found = dict(parser[section]) if parser.has_section(section) else None
        if found is not None or "pytest" in name:
            return found or {}
    return None


def _words(setting: object) -> list[str]:
    if isinstance(setting, list):
        return [part for word in setting for part in _words(word)]
    try:
        return shlex.split(str(setting or ""))
    except ValueError:
        return str(setting).split()


def _named(path: PurePosixPath, globs: Sequence[str]) -> bool:
    return any(
        fnmatch(f"/{path}", f"*/{glob}") if "/" in glob else fnmatch(path.name, glob) for glob in globs
    )


def testpaths(settings: Mapping[str, Any], root: Path) -> list[PurePosixPath]:
    return [
        PurePosixPath(found)
        for path in _words(settings.get("testpaths"))
        if ".." not in path
        for found in iglob(path.strip("/") or ".", root_dir=root, recursive=True)
    ]


def collectable(
    files: Iterable[str],
    settings: Mapping[str, Any],
    starts: Sequence[PurePosixPath] = (PurePosixPath(),),
    *,
    doctests: bool = True,
) -> list[str]:
    """Those of the files that pytest could collect. It still applies its `--ignore` and `collect_ignore`."""
    globs = _words(settings.get("python_files") or "test_*.py *_test.py")
    if doctests:
        options = " ".join(_words(settings.get("addopts"))).replace("=", " ").split()
        globs += ["*.py"] * ("--doctest-modules" in options)
        globs += [glob for flag, glob in pairwise(options) if flag == "--doctest-glob"] or ["test*.txt"]
    barred = _words(settings.get("norecursedirs") or NOT_ENTERED)

    def reached(file: PurePosixPath, start: PurePosixPath) -> bool:
        if file == start:
            return True
        between = (folder for folder in file.parents if start in folder.parents)
        return start in file.parents and _named(file, globs) and not any(_named(f, barred) for f in between)

    return [name for name in files if any(reached(PurePosixPath(name), start) for start in starts)]
