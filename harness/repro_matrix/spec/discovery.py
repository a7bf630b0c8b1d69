"""Finds the cases below a `cases` entry, and the files that each takes into a cell."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from repro_matrix.agent.names import glob_matches
from repro_matrix.errors import ConfigError, did_you_mean
from repro_matrix.spec.case import Case, CaseModel
from repro_matrix.spec.document import Document
from repro_matrix.spec.matrix import check_device_names
from repro_matrix.spec.outline import cannot_define, neighbours, only_defines_tests, visible_checks

SETTINGS = "case.yaml"
MAX_CASE_BYTES = 256 * 2**20
WHAT_IS_A_CHECK = "A check is a test in test_*.py or *_test.py, a repro.py, or a file under `scripts`."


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
            for script in filter(only_defines_tests, (case.folder / name for name in case.scripts)):
                raise ConfigError(
                    f"{script}: defines tests and calls none, so as a script it would always pass. "
                    f"Rename it to test_{script.stem}.py, which pytest runs."
                )
            cases[case.id] = case
    return list(cases.values())


def idle_folders(entries: Iterable[Path], cases: Sequence[Case]) -> list[Path]:
    """Those beside the cases that hold scripts but no check. A misnamed check looks like that."""
    holders = {above for case in cases for above in (case.folder, *case.folder.parents)}
    own = {case.folder for case in cases}
    return [
        folder
        for entry in entries
        if entry in holders and entry not in own
        for folder in sorted({path.parent for path in entry.glob("[!._]*/*.py")} - holders)
        if not (folder / "__init__.py").exists()
    ]


def _is_test(name: str) -> bool:
    return re.fullmatch(r"test_.*\.py|.*_test\.py", name.rpartition("/")[2]) is not None


def _walk(folder: Path) -> Iterator[Path]:
    """Files, through links, but not caches, hidden folders or virtual environments."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        above = {path.resolve() for path in (here, *here.parents)} | set(here.resolve().parents)
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".")
            and name not in ("__pycache__", "node_modules")
            and (here / name).resolve() not in above
            and not any(os.path.exists(here / name / sign) for sign in ("pyvenv.cfg", "conda-meta"))
        )
        yield from (here / name for name in sorted(names) if os.path.isfile(here / name))


def _cases_of(entry: Path, devices: Sequence[str] | None) -> Iterator[Case]:
    if entry.is_file():
        yield _lone_file(entry)
        return
    files = list(_walk(entry))
    for misnamed in (path for path in files if path.name == "case.yml"):
        raise ConfigError(f"{misnamed}: would be ignored. Rename it to {SETTINGS}.")
    declared = {path.parent for path in files if path.name == SETTINGS}
    holders = declared | {path.parent for path in files if path.name == "repro.py" or _is_test(path.name)}
    folders = {folder for folder in holders if folder in declared or not holders & set(folder.parents)}
    owned: dict[Path | None, list[Path]] = {None: []}
    for path in files:
        owned.setdefault(next((p for p in path.parents if p in folders), None), []).append(path)
    for folder in sorted(folders):
        name = folder.relative_to(entry).as_posix() if folder != entry else entry.resolve().name
        # A conftest.py or helper that lies between cases goes with each of them.
        inherited = [p for above in folder.parents for p in owned.get(above, ()) if p.name == "conftest.py"]
        shared = [*owned[None], *inherited]
        root = entry if any(path.suffix in (".py", ".ini", ".toml", ".cfg") for path in shared) else folder
        yield _folder_case(name, root, folder, owned[folder] + (shared if root == entry else []), devices)


def _lone_file(file: Path) -> Case:
    if file.suffix.lower() not in (".py", ""):
        raise ConfigError(f"{file}: is not a Python file. Give a script, a pytest file or a case's folder.")
    is_test = _is_test(file.name)
    conftest = file.parent / "conftest.py"
    sources = neighbours(file) + (neighbours(conftest) if is_test and conftest.is_file() else [])
    files = [path for source in sources for path in (_walk(source) if source.is_dir() else [source])]
    scripts, tests = ((), (file.name,)) if is_test else ((file.name,), ())
    return Case(
        file.name, file.parent, file.parent, _names(files, file.parent), scripts, tests, CaseModel(), {}
    )


def _names(files: Iterable[Path], root: Path) -> tuple[str, ...]:
    sizes = {path: path.stat().st_size for path in files}
    if sum(sizes.values()) > MAX_CASE_BYTES:
        raise ConfigError(
            f"{root}: a case is copied for every check, and this one is over {MAX_CASE_BYTES >> 20} MiB. "
            f"Move large files such as '{max(sizes, key=sizes.__getitem__)}' to an environment's `data`."
        )
    return tuple(sorted(path.relative_to(root).as_posix() for path in sizes))


def _folder_case(
    name: str, root: Path, folder: Path, files: list[Path], devices: Sequence[str] | None
) -> Case:
    own = sorted(path.relative_to(folder).as_posix() for path in files if path.is_relative_to(folder))
    document = Document.read(folder / SETTINGS) if SETTINGS in own else None
    settings = document.validate(CaseModel) if document else CaseModel()
    scripts = [file for file in own if file.rpartition("/")[2] == "repro.py"]
    for position, glob in enumerate(settings.scripts):
        named = [file for file in own if glob_matches(glob.removeprefix("./"), file)]
        if document and not named:
            raise document.error(
                ("scripts", position), f"no file is named '{glob}'. {did_you_mean(glob, own)}"
            )
        scripts += [file for file in named if file not in scripts]
    tests = [file for file in own if _is_test(file) and file not in scripts]
    if not scripts and not tests:
        raise ConfigError(f"{folder / SETTINGS}: this case holds no checks. {WHAT_IS_A_CHECK}")
    places = {glob: document.place("checks", glob) for glob in settings.checks} if document else {}
    case = Case(name, root, folder, _names(files, root), tuple(scripts), tuple(tests), settings, places)
    check_case(case, document, devices)
    return case


def check_case(case: Case, document: Document | None, devices: Sequence[str] | None) -> None:
    _check_entries(case)
    if document and devices is not None:
        for location, selector in case.settings.selectors():
            check_device_names(document, location, selector, devices)


def _check_entries(case: Case) -> None:
    """Refuse, before anything is built, an entry that certainly names no check. A run judges the rest."""
    for glob in case.settings.checks:
        head, _, rest = glob.partition("::")
        top = re.split(r"::|\[", rest)[0]
        if not rest:
            possible = any(glob_matches(head, file) for file in (*case.scripts, *case.tests))
            possible = possible or ("*" in head and not head.endswith(".py") and bool(case.tests))
        else:
            files = [file for file in case.tests if glob_matches(head, file)]
            is_glob = bool(set(top) & set("*?"))
            possible = any(is_glob or not cannot_define(case.folder / file, top) for file in files)
        if not possible:
            raise unmatched_entry(case, glob, visible_checks(case))


def unmatched_entry(case: Case, glob: str, checks: Iterable[str]) -> ConfigError:
    return ConfigError(f"{case.places[glob]}: this entry names no check. {did_you_mean(glob, checks)}")
