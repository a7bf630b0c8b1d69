"""A hash of all that a case's results in one cell depend on. While it stands, they may be reused."""

from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path

import repro_matrix
from repro_matrix.backends.layout import FOLDER
from repro_matrix.session import Session
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.store.store import content_key
from repro_matrix.system.files import files_below

REPORTS = (".json", ".xml", ".html", ".md")


def _hashes(files: Sequence[Path]) -> list[str]:
    return [sha256(path.read_bytes()).hexdigest() for path in files]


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
    return content_key(about, _hashes(files), runnable)


def cell_key(session: Session, cell: Cell) -> str:
    """Hash all that a cell gives its checks. Data may be large, so it counts by size and date."""
    environment = cell.environment
    data = [
        (name, str(path), path.stat().st_size, path.stat().st_mtime_ns)
        for name, folder in environment.data.items()
        for path in files_below(folder)
    ]
    system = (environment.name, environment.apt, environment.env, environment.network, environment.limits)
    project = environment.project and environment.project.digest
    return content_key(harness_key(), session.fingerprint(cell), system, data, project)


def plan_key(
    environments: Sequence[Environment], cells: Sequence[str], cases: Sequence[Case], only: Sequence[str]
) -> str:
    """The same on every machine that has the same files. One shard's reports may lie among the next one's."""
    projects = {e.project.root: e.project.files for e in environments if e.project}
    sources = [*projects.items(), *((case.root, case.files) for case in cases)]
    code = [_hashes([root / name for name in names if not name.endswith(REPORTS)]) for root, names in sources]
    systems = [(e.digest, e.apt, e.base, e.env, e.network, e.limits) for e in environments]
    return content_key(cells, systems, [(case.id, case.scripts, case.tests) for case in cases], code, only)
