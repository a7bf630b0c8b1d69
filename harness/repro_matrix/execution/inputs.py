"""A hash of all that a case's results in one cell depend on. While it stands, they may be reused."""

import hashlib
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

import repro_matrix
from repro_matrix.backends.layout import FOLDER
from repro_matrix.execution.processor import session_for
from repro_matrix.results.documents import JSON_ENDING, MARKUP_ENDING
from repro_matrix.results.observation import Failure
from repro_matrix.session import Session
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.store.store import content_key
from repro_matrix.system.files import files_below
from repro_matrix.system.stamps import stamps

REPORTS = (".json", ".xml", ".html", ".md")


def _hashes(files: Sequence[Path]) -> list[str]:
    hashes = []
    for path in files:
        with path.open("rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return hashes


def _folder_key(folder: Path) -> str:
    """By content, since dates differ between machines."""
    files = list(files_below(folder))
    return content_key([str(path.relative_to(folder)) for path in files], _hashes(files))


def _data_files(environment: Environment) -> list[Path]:
    return [path for folder in environment.data.values() for path in files_below(folder)]


@cache
def harness_key() -> str:
    """Hash our own source, with the emulator's. It is the same in a wheel and in a checkout."""
    package = Path(repro_matrix.__file__).parent
    sources = [path for path in package.rglob("*") if path.suffix in (".py", ".c", ".h", ".txt")]
    return content_key(_hashes(sorted(path for path in sources if not path.is_relative_to(FOLDER))))


def case_key(case: Case) -> str:
    files = [case.root / name for name in case.files]
    runnable = [bool(path.stat().st_mode & 0o100) for path in files]
    about = (case.id, case.files, case.empty_folders, case.tests, case.targets, case.settings.model_dump())
    return content_key(
        about, _hashes(files), runnable, repr(case.accepted), case.pytest_arguments, case.artifacts
    )


def cell_key(session: Session, cell: Cell) -> str:
    """Hash all that a cell gives its checks. Data may be large, so it counts by size and date."""
    environment = cell.environment
    data = (list(environment.data.items()), stamps(_data_files(environment)))
    system = (environment.name, environment.apt, environment.env, environment.network, environment.limits)
    project = environment.project and environment.project.digest
    return content_key(
        harness_key(), session_for(session, environment).fingerprint(cell), system, data, project
    )


def files_stamp(environments: Sequence[Environment], cases: Sequence[Case]) -> str:
    """Hash when the user's files were last written, so that an edit during a run can be noticed.

    A result is kept only if this is the same before its key is made and after its checks have run.
    """
    files = [case.root / name for case in cases for name in case.files]
    for environment in environments:
        files += _data_files(environment)
        if project := environment.project:
            files += [project.root / name for name in project.files]
    return content_key(stamps(files))


def may_be_from_load(*failures: Failure | None) -> bool:
    """Whether a busy machine could have caused one of these. The load is in no key, so none is reused."""
    return any(each.kind in ("timeout", "oom") or each.signal == "SIGKILL" for each in failures if each)


def _is_our_report(path: Path) -> bool:
    """An empty one is a report that the shell has just opened for us."""
    if path.suffix not in REPORTS:
        return False
    content = path.read_bytes()
    return not content or content.endswith((JSON_ENDING.encode(), MARKUP_ENDING.encode()))


def plan_key(
    environments: Sequence[Environment], cells: Sequence[str], cases: Sequence[Case], only: Sequence[str]
) -> str:
    """The same on every machine that has the same files. One shard's reports may lie among the next one's."""
    projects = {e.project.root: e.project.files for e in environments if e.project}
    code = []
    for root, names in [*projects.items(), *((case.root, case.files) for case in cases)]:
        inputs = [name for name in names if not _is_our_report(root / name)]
        code.append((inputs, _hashes([root / name for name in inputs])))
    systems = [(e.digest, e.apt, e.base, e.env, e.network, e.limits) for e in environments]
    checks = [
        (case.id, case.programs, case.tests, repr(case.accepted), case.pytest_arguments) for case in cases
    ]
    return content_key(harness_key(), cells, systems, checks, code, only)


def shard_inputs(
    session: Session, environments: Sequence[Environment], ran: Collection[str]
) -> dict[str, str]:
    """Hash the locks and data folders that this machine has. Another shard's machine may have others too.

    `ran` holds the ids of the environments that this shard ran, which it may have locked just now.
    """
    found, folder_key = {}, cache(_folder_key)
    for environment in environments:
        for name, folder in environment.data.items():
            if folder.is_dir():
                found[f"the data '{name}' of {environment.name}"] = folder_key(folder)
        if not session.backend.features.installs:
            continue
        has_run = environment.id in ran
        used = session_for(session, environment) if has_run else session
        lock = used.lock(environment) if has_run else used.locks.known(environment, used.platform)
        if lock:
            place = f"{environment.id} on {used.platform}"
            found[f"the lock of {place}"] = content_key(lock.contents | {"tooling": None})
            if lock.tooling:  # it is added to a lock when a case first needs it
                found[f"the locked pytest of {place}"] = content_key(lock.contents["tooling"])
    return found
