"""A hash of all that a case's results in one cell depend on. While it stands, they may be reused."""

from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path

import repro_matrix
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Environment
from repro_matrix.store.store import content_key

REPORTS = (".json", ".xml", ".html", ".md")


def _hashes(files: Sequence[Path]) -> list[str]:
    return [sha256(path.read_bytes()).hexdigest() for path in files]


@cache
def harness_key() -> str:
    package = Path(repro_matrix.__file__).parent
    return content_key(
        _hashes(sorted(p for p in package.rglob("*") if p.suffix in (".py", ".c", ".h", ".txt")))
    )


def case_key(case: Case) -> str:
    files = [case.root / name for name in case.files]
    runnable = [bool(path.stat().st_mode & 0o100) for path in files]
    about = (case.id, case.files, case.tests, case.targets, case.settings.model_dump())
    return content_key(about, _hashes(files), runnable)


def surroundings_key(environment: Environment) -> str:
    """All of an environment but its lock. Data may be large, so it counts by size and date."""
    data = [
        (name, str(path), path.stat().st_size, path.stat().st_mtime_ns)
        for name, folder in environment.data.items()
        for path in sorted(folder.rglob("*"))
        if path.exists()
    ]
    system = (environment.base, environment.apt, environment.env, environment.network, environment.limits)
    return content_key(system, data, environment.project and environment.project.digest)


def plan_key(
    environments: Sequence[Environment], cells: Sequence[str], cases: Sequence[Case], only: Sequence[str]
) -> str:
    """The same on every machine that has the same files. One shard's reports may lie among the next one's."""
    projects = {e.project.root: e.project.files for e in environments if e.project}
    sources = [*projects.items(), *((case.root, case.files) for case in cases)]
    code = [_hashes([root / name for name in names if not name.endswith(REPORTS)]) for root, names in sources]
    systems = [(e.digest, e.apt, e.base, e.env, e.network, e.limits) for e in environments]
    return content_key(cells, systems, [(case.id, case.scripts, case.tests) for case in cases], code, only)
