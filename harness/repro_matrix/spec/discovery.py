"""Finds the cases below a `cases` entry, and the files that each takes into a cell."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from repro_matrix.agent.names import covers, glob_matches
from repro_matrix.errors import ConfigError, did_you_mean
from repro_matrix.spec.case import Case, CaseModel
from repro_matrix.spec.checkout import is_litter
from repro_matrix.spec.document import Document
from repro_matrix.spec.limits import within_limits
from repro_matrix.spec.matrix import check_device_names
from repro_matrix.spec.outline import (
    cannot_define,
    neighbours,
    only_defines_tests,
    visible_checks,
)
from repro_matrix.spec.pytest_files import PYTEST_SETTINGS, collectable, settings_in, testpaths

SETTINGS = "case.yaml"
CONFIGURATION = (SETTINGS, *PYTEST_SETTINGS)
TOOL_FOLDERS = re.compile(r"\.(git|hg|svn|tox|nox|idea|vscode|hypothesis|ipynb_checkpoints|repro\b.*)")
MAX_CASE_BYTES = 256 * 2**20
WHAT_IS_A_CHECK = (
    "A check is a test in test_*.py or *_test.py, a repro.py, or an entry of `scripts` or `commands`."
)


def find_cases(entries: Mapping[Path, str], devices: Sequence[str] | None = None) -> list[Case]:
    """`entries` maps each path to where it was written. `devices` are the custom names, where known."""
    cases: dict[str, Case] = {}
    for entry, place in entries.items():
        if not entry.exists():
            raise ConfigError(f"{place}: '{entry}' does not exist. Create it, or correct the path.")
        found = list(_cases_of(entry.parent if entry.name == SETTINGS else entry, devices))
        if not found:
            raise ConfigError(f"{place}: '{entry}' holds no checks. {WHAT_IS_A_CHECK}")
        for case in found:
            if case.id in cases:
                both = f"'{cases[case.id].folder}' and '{case.folder}'"
                raise ConfigError(f"{place}: {both} would both be the case '{case.id}'. Rename one.")
            _refuse_uncalled_tests(case)
            cases[case.id] = case
    return list(cases.values())


def _refuse_uncalled_tests(case: Case) -> None:
    for script in (case.folder / name for name in case.scripts):
        rename = f"rename it to test_{script.stem}.py, which pytest runs."
        with within_limits(script):
            only_tests = only_defines_tests(script)
        if only_tests:
            raise ConfigError(
                f"{script}: defines tests and calls none, so as a script it would always pass. "
                f"Call them, or {rename}"
            )


def _is_test(name: str) -> bool:
    return re.fullmatch(r"test_.*\.py|.*_test\.py", name.rpartition("/")[2]) is not None


def is_hidden(path: Path, top: Path) -> bool:
    """Whether it lies in a hidden folder. Such a file is copied with its case, but is never a check."""
    return any(part.startswith(".") for part in path.relative_to(top).parts[:-1])


def walk(folder: Path) -> Iterator[Path]:
    """Files and empty folders, through links, but not caches, tools' folders or virtual environments."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        above = {path.resolve() for path in (here, *here.parents)} | set(here.resolve().parents)
        folders[:] = sorted(
            name
            for name in folders
            if not TOOL_FOLDERS.fullmatch(name)
            and not is_litter(here / name, hidden=False)
            and (here / name).resolve() not in above
        )
        files = [here / name for name in sorted(names) if os.path.isfile(here / name)]
        yield from files if files or folders else [here]


def _testpaths(folder: Path) -> list[PurePosixPath]:
    """As in pytest, they apply only in the folder that has the settings."""
    return testpaths(settings_in(folder) or {}, folder)


def pytest_files_in(folder: Path, top: Path, names: Iterable[str]) -> list[str]:
    """Those of a folder's files that pytest runs, by the nearest of its settings up to `top`."""
    homes = (home for home in (folder, *folder.parents) if home.is_relative_to(top))
    settings = next((found for home in homes if (found := settings_in(home)) is not None), {})
    # A text file is data unless it holds a doctest.
    tests = collectable(names, settings, _testpaths(folder) or [PurePosixPath()])
    return [name for name in tests if name.endswith(".py") or b">>>" in (folder / name).read_bytes()]


def _holders_of_checks(files: Sequence[Path]) -> set[Path]:
    holders = {path.parent for path in files if path.name == "repro.py" or _is_test(path.name)}
    for home in sorted({path.parent for path in files if path.name in PYTEST_SETTINGS}):
        if holders.isdisjoint([home, *home.parents]):
            names = [path.relative_to(home).as_posix() for path in files if path.is_relative_to(home)]
            tests = collectable(names, settings_in(home) or {}, doctests=False)
            holders |= {(home / name).parent for name in tests}
            if _testpaths(home) and set(tests) - set(pytest_files_in(home, home, names)):
                holders.add(home)  # or what its `testpaths` leave out would be cases of their own
            if not any(holder.is_relative_to(home) for holder in holders) and pytest_files_in(
                home, home, names
            ):
                holders.add(home)  # it has only doctests
    return holders


def cases_within(entry: Path, target: Path) -> list[Case]:
    """The cases in one folder below an entry, with all that they share, but named as if it were the entry."""
    return [
        replace(case, id=case.folder.relative_to(target).as_posix() if case.folder != target else target.name)
        for case in _cases_of(entry, None, target)
    ]


def files_of(sources: Iterable[Path]) -> list[Path]:
    paths = [path for source in sources for path in (walk(source) if source.is_dir() else [source])]
    return [path for path in paths if path.is_file()]


def _cases_of(entry: Path, devices: Sequence[str] | None, within: Path | None = None) -> Iterator[Case]:
    if entry.is_file():
        yield _lone_file(entry)
        return
    paths = list(walk(entry))
    files = [path for path in paths if path.is_file() and not is_hidden(path, entry)]
    for misnamed in (path for path in files if path.name == "case.yml"):
        raise ConfigError(f"{misnamed}: would be ignored. Rename it to {SETTINGS}.")
    declared = {path.parent for path in files if path.name == SETTINGS}
    holders = declared | _holders_of_checks(files)
    folders = {folder for folder in holders if folder in declared or not holders & set(folder.parents)}
    owned: dict[Path | None, list[Path]] = {None: []}
    for path in paths:
        owned.setdefault(next((p for p in path.parents if p in folders), None), []).append(path)
    for folder in sorted(folder for folder in folders if folder.is_relative_to(within or entry)):
        name = folder.relative_to(entry).as_posix() if folder != entry else entry.resolve().name
        # A conftest.py or helper that lies between cases goes with each of them.
        inherited = [p for above in folder.parents for p in owned.get(above, ()) if p.name == "conftest.py"]
        shared = [*owned[None], *inherited]
        suffixes = {path.suffix for path in shared if not is_hidden(path, entry)}
        root = entry if suffixes & {".py", ".ini", ".toml", ".cfg"} else folder
        yield _folder_case(name, root, folder, owned[folder] + (shared if root == entry else []), devices)


def _lone_file(file: Path) -> Case:
    if file.suffix.lower() not in (".py", ""):
        raise ConfigError(f"{file}: is not a Python file. Give a script, a pytest file or a case's folder.")
    is_test = _is_test(file.name)
    conftest = file.parent / "conftest.py"
    sources = neighbours(file) + (neighbours(conftest) if is_test and conftest.is_file() else [])
    files = files_of(sources)
    scripts, tests = ((), (file.name,)) if is_test else ((file.name,), ())
    return Case(
        file.name,
        file.parent,
        file.parent,
        relative_names(files, file.parent),
        scripts,
        tests,
        CaseModel(),
        {},
    )


def relative_names(files: Iterable[Path], root: Path) -> tuple[str, ...]:
    sizes = {path: path.stat().st_size for path in files}
    if sum(sizes.values()) > MAX_CASE_BYTES:
        raise ConfigError(
            f"{root}: a case is copied for every check, and this one is over {MAX_CASE_BYTES >> 20} MiB. "
            f"Move large files such as '{max(sizes, key=sizes.__getitem__)}' to an environment's `data`."
        )
    return tuple(sorted(path.relative_to(root).as_posix() for path in sizes))


def _folder_case(
    name: str, root: Path, folder: Path, paths: list[Path], devices: Sequence[str] | None
) -> Case:
    files = [path for path in paths if path.is_file()]
    inside = [path for path in files if path.is_relative_to(folder) and not is_hidden(path, folder)]
    own = sorted(path.relative_to(folder).as_posix() for path in inside)
    document = Document.read(folder / SETTINGS) if SETTINGS in own else None
    settings = document.validate(CaseModel) if document else CaseModel()
    scripts = [file for file in own if settings.discover and file.rpartition("/")[2] == "repro.py"]
    for position, glob in enumerate(settings.scripts):
        named = [file for file in own if glob_matches(glob.removeprefix("./"), file)]
        if document and not named:
            raise document.error(
                ("scripts", position), f"no file is named '{glob}'. {did_you_mean(glob, own)}"
            )
        scripts += [file for file in named if file not in scripts]
    tests = (
        pytest_files_in(folder, root, (file for file in own if file not in scripts))
        if settings.discover
        else []
    )
    if not (scripts or tests or settings.commands):
        raise ConfigError(f"{folder / SETTINGS}: this case holds no checks. {WHAT_IS_A_CHECK}")
    places = {glob: document.place("checks", glob) for glob in settings.checks} if document else {}
    case = Case(
        name, root, folder, relative_names(files, root), tuple(scripts), tuple(tests), settings, places
    )
    check_case(case, document, devices)
    empty = sorted(path.relative_to(root).as_posix() for path in paths if path.is_dir())
    return replace(case, empty_folders=tuple(empty), targets=() if _testpaths(folder) else case.targets)


def check_case(case: Case, document: Document | None, devices: Sequence[str] | None) -> None:
    for name in case.settings.commands:
        if document and (name.endswith(".py") or name in (*case.scripts, *case.tests)):
            raise document.error(("commands", name), "a file's name would name two checks. Choose another.")
    _check_entries(case)
    if document and devices is not None:
        for location, selector in case.settings.selectors():
            check_device_names(document, location, selector, devices)


def _check_output_entry(case: Case, glob: str) -> None:
    """Only the output of scripts and commands is watched, so the entry must not seem to cover a test."""
    if test := next((file for file in case.tests if glob_matches(glob.partition("::")[0], file)), None):
        raise ConfigError(
            f"{case.places[glob]}: `prints`, `never_prints` and `warnings` are for scripts and commands, and "
            f"this entry covers {test}. In a test, use pytest's `capfd` and `filterwarnings`."
        )
    if not any(covers(glob, check) for check in case.programs):
        raise unmatched_entry(case, glob, case.programs)


def _check_entries(case: Case) -> None:
    """Refuse, before anything is built, an entry that certainly names no check. A run judges the rest."""
    for glob, entry in case.settings.checks.items():
        head, _, rest = glob.partition("::")
        if entry.judges_output:
            _check_output_entry(case, glob)
        top = re.split(r"::|\[", rest)[0]
        if not rest:
            possible = any(glob_matches(head, file) for file in (*case.programs, *case.tests))
            possible = possible or ("*" in head and not head.endswith(".py") and bool(case.tests))
        else:
            files = [file for file in case.tests if glob_matches(head, file)]
            is_glob = bool(set(top) & set("*?"))
            possible = any(is_glob or not cannot_define(case.folder / file, top) for file in files)
        if not possible:
            raise unmatched_entry(case, glob, visible_checks(case))


def unmatched_entry(case: Case, glob: str, checks: Iterable[str]) -> ConfigError:
    return ConfigError(f"{case.places[glob]}: this entry names no check. {did_you_mean(glob, checks)}")
