"""A project's own pytest suite as a case: run from its root, on the files that its configuration names."""

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path, PurePosixPath

from repro_matrix.errors import ConfigError
from repro_matrix.spec.case import Case, CaseModel
from repro_matrix.spec.checkout import Checkout, files_on_disk
from repro_matrix.spec.discovery import SETTINGS, check_case, find_cases
from repro_matrix.spec.document import Document
from repro_matrix.spec.matrix import Matrix
from repro_matrix.spec.pytest_files import collectable, settings_in, testpaths
from repro_matrix.spec.surroundings import with_conftests_above

ROOT_ID = "tests"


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
        if above and is_suite(path, above[0]):
            suites.append((path, above[0], place))
        elif entry.name != "cases" or _holds_anything(entry) or (required and not projects):
            entries[entry] = place
    if not matrix.names_cases:
        suites = [(root, root, project.place) for root, (project, _) in projects.items()]
    cases = [
        with_conftests_above(case, matrix.path.parent) for case in find_cases(entries, list(matrix.devices))
    ]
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


def suite_files(project: Checkout) -> list[str]:
    files = _test_files(project.root, project.files, PurePosixPath())
    return [name for name in files if not name.startswith("cases/")]


def _holds_anything(entry: Path) -> bool:
    return entry.exists() and any(entry.iterdir() if entry.is_dir() else [entry])


def is_suite(path: Path, root: Path) -> bool:
    """As opposed to a folder of cases, which run apart from the project's files."""
    if path == root:
        return True
    inner = [file for file in path.rglob(SETTINGS) if file.parent != path] or list(path.rglob("repro.py"))
    if not path.is_dir() or "cases" in path.relative_to(root).parts or inner:
        return False
    if not (path / SETTINGS).is_file():
        return True
    # A case.yaml with no test beside it holds commands.
    below = PurePosixPath(path.relative_to(root).as_posix())
    return bool(_test_files(root, (f"{below}/{name}" for name in files_on_disk(path)), below))


def _test_files(root: Path, files: Iterable[str], top: PurePosixPath, *, doctests: bool = True) -> list[str]:
    settings = settings_in(root) or {}
    starts = [] if top.name else testpaths(settings, root)
    return collectable(files, settings, starts or [top], doctests=doctests)


def _refuse_ignored_tests(project: Checkout, top: PurePosixPath, apart: tuple[str, ...]) -> None:
    """pytest would run them, but what git ignores is never copied into a cell."""
    ignored = sorted(set(files_on_disk(project.root)) - set(project.files))
    for name in _test_files(project.root, ignored, top, doctests=False):
        if not name.startswith(apart):
            raise ConfigError(
                f"{project.root / name}: git ignores this test file, so it would not run. Stop ignoring it, "
                "or keep pytest from it with `testpaths` or `norecursedirs`."
            )


def _suite(
    project: Checkout, path: Path, others: Collection[Path], environments: Sequence[str], matrix: Matrix
) -> Case | None:
    """`others` are the folders below it that are cases of their own."""
    root, top = project.root, PurePosixPath(path.relative_to(project.root).as_posix())
    apart = tuple(f"{other.relative_to(root).as_posix()}/" for other in others)
    _refuse_ignored_tests(project, top, apart)
    tests = [name for name in _test_files(root, project.files, top) if not f"{name}/".startswith(apart)]
    if not tests:
        return None
    common = root / os.path.commonpath([str(PurePosixPath(name).parent) for name in tests])
    homes = [path, common, root / "tests"] if path == root else [path]
    file = next((home / SETTINGS for home in homes if (home / SETTINGS).is_file()), None)
    document = Document.read(Path(os.path.relpath(file))) if file else None
    settings = document.validate(CaseModel) if document else CaseModel()
    if document and settings.scripts:
        raise document.error(("scripts",), "a project's suite is pytest's alone. Move the script to a case.")
    if document and not settings.discover:
        raise document.error(("discover",), "would leave out the project's whole suite. Remove it.")
    # Its checks are named from the root, as pytest names them. Its case.yaml may name them from there too.
    below = "" if not file or file.parent == root else f"{file.parent.relative_to(root).as_posix()}/"
    full = {
        glob: glob if glob.startswith((below, "*")) or glob in settings.commands else below + glob
        for glob in settings.checks
    }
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
