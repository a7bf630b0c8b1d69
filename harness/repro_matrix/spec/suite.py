"""A project's own pytest suite as a case: run from its root, on the files that its configuration names."""

import configparser
import os
import shlex
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatch
from glob import iglob
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any

from repro_matrix.errors import ConfigError
from repro_matrix.spec.case import Case, CaseModel
from repro_matrix.spec.checkout import Checkout, read_toml
from repro_matrix.spec.discovery import SETTINGS, check_case, find_cases
from repro_matrix.spec.document import Document
from repro_matrix.spec.matrix import Matrix
from repro_matrix.spec.text import read_text

ROOT_ID = "tests"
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


def cases_of(matrix: Matrix, *, required: bool) -> list[Case]:
    """The matrix's own cases, and its projects' suites. Unless `required`, there may be none yet."""
    projects: dict[Path, tuple[Checkout, set[str]]] = {}
    for cell in matrix.cells:
        if project := cell.environment.project:
            projects.setdefault(project.root, (project, set()))[1].add(cell.environment.name)
    entries, suites = {}, []
    for entry, place in matrix.cases.items():
        path = entry.resolve()
        above = [root for root in (path, *path.parents) if root in projects]
        if above and _is_suite(path, above[0]):
            suites.append((path, above[0], place))
        elif entry.name != "cases" or _holds_anything(entry) or (required and not projects):
            entries[entry] = place
    if not matrix.names_cases:
        suites = [(root, root, project.place) for root, (project, _) in projects.items()]
    cases = find_cases(entries, list(matrix.devices))
    taken = [*(entry.resolve() for entry in entries), *projects, *(path for path, _, _ in suites)]
    for path, root, place in suites:
        project, environments = projects[root]
        others = [other for other in taken if other != path and other.is_relative_to(path)]
        if case := _suite(project, path, others, sorted(environments), matrix):
            if any(other.id == case.id for other in cases):
                raise ConfigError(f"{place}: two cases would both be '{case.id}'. Rename one.")
            cases.append(case)
        elif matrix.names_cases or required:  # or the other cases would pass for a suite that has gone
            advice = "Check pytest's `testpaths` and `python_files`, and that git does not ignore them."
            advice += "" if matrix.names_cases else " If it has none, list what to run, as `cases: [cases]`."
            raise ConfigError(f"{place}: the project has no pytest file in '{path.name}'. {advice}")
    if required and not cases:
        return find_cases(matrix.cases)  # which says what is missing
    return cases


def has_suite(project: Checkout) -> bool:
    return any(not name.startswith("cases/") for name in _test_files(project, PurePosixPath()))


def _holds_anything(entry: Path) -> bool:
    return entry.exists() and any(entry.iterdir() if entry.is_dir() else [entry])


def _is_suite(path: Path, root: Path) -> bool:
    """As opposed to a folder of cases, which run apart from the project's files."""
    if path == root:
        return True
    inner = [file for file in path.rglob(SETTINGS) if file.parent != path] or list(path.rglob("repro.py"))
    return path.is_dir() and "cases" not in path.relative_to(root).parts and not inner


def _pytest_settings(root: Path) -> Mapping[str, Any]:
    """From the first file that pytest itself would take them from."""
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
                parser.read_string(read_text(path), str(path))
            except configparser.Error as error:
                raise ConfigError(f"{path}: cannot be read: {error}. Correct it.") from error
            section = "tool:pytest" if path.suffix == ".cfg" else "pytest"
            found = dict(parser[section]) if parser.has_section(section) else None
        if found is not None or "pytest" in name:
            return found or {}
    return {}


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


def _test_files(project: Checkout, top: PurePosixPath) -> list[str]:
    """Those that pytest could collect. It still applies its own `--ignore` and `collect_ignore`."""
    settings = _pytest_settings(project.root)
    options = " ".join(_words(settings.get("addopts"))).replace("=", " ").split()
    globs = _words(settings.get("python_files") or "test_*.py *_test.py")
    globs += ["*.py"] * ("--doctest-modules" in options)
    texts = [glob for flag, glob in pairwise(options) if flag == "--doctest-glob"]
    globs += texts or ["test*.txt"]
    barred = _words(settings.get("norecursedirs") or NOT_ENTERED)
    starts = [
        PurePosixPath(found)
        for path in ([] if top.name else _words(settings.get("testpaths")))
        if ".." not in path
        for found in iglob(path.strip("/") or ".", root_dir=project.root, recursive=True)
    ]

    def reached(file: PurePosixPath, start: PurePosixPath) -> bool:
        between = [folder for folder in file.parents if start in folder.parents]
        inside = start in file.parents and not any(_named(folder, barred) for folder in between)
        return file == start or (inside and _named(file, globs))

    files = map(PurePosixPath, project.files)
    return [str(file) for file in files if any(reached(file, start) for start in starts or [top])]


def _suite(
    project: Checkout, path: Path, others: Collection[Path], environments: Sequence[str], matrix: Matrix
) -> Case | None:
    """`others` are the folders below it that are cases of their own."""
    root, top = project.root, PurePosixPath(path.relative_to(project.root).as_posix())
    apart = tuple(f"{other.relative_to(root).as_posix()}/" for other in others)
    tests = [name for name in _test_files(project, top) if not f"{name}/".startswith(apart)]
    if not tests:
        return None
    common = root / os.path.commonpath([str(PurePosixPath(name).parent) for name in tests])
    homes = [path, common, root / "tests"] if path == root else [path]
    file = next((home / SETTINGS for home in homes if (home / SETTINGS).is_file()), None)
    document = Document.read(Path(os.path.relpath(file))) if file else None
    settings = document.validate(CaseModel) if document else CaseModel()
    if document and settings.scripts:
        raise document.error(("scripts",), "a project's suite is pytest's alone. Move the script to a case.")
    # Its checks are named from the root, as pytest names them. Its case.yaml may name them from there too.
    below = "" if not file or file.parent == root else f"{file.parent.relative_to(root).as_posix()}/"
    full = {glob: glob if glob.startswith((below, "*")) else below + glob for glob in settings.checks}
    update = {
        "checks": {full[glob]: entry for glob, entry in settings.checks.items()},
        "isolation": settings.isolation if "isolation" in settings.model_fields_set else "case",
    }
    places = {full[glob]: document.place("checks", glob) for glob in full} if document else {}
    several = (
        len({cell.environment.project and cell.environment.project.root for cell in matrix.cells} - {None})
        > 1
    )
    name = "/".join([root.name] * several + [str(top) if top.name else ROOT_ID])
    # Without its neighbours' conftest.py files, which pytest would load on its way.
    files = tuple(
        file for file in project.files if not (file.startswith(apart) and file.endswith("/conftest.py"))
    )
    settings = settings.model_copy(update=update)
    targets = (str(top),) if top.name else ()
    case = Case(name, root, root, files, (), tuple(tests), settings, places, tuple(environments), targets)
    check_case(case, document, list(matrix.devices))
    return case
