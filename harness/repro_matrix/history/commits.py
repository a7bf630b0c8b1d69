"""Which commit of its project, and of each package from git, a result is of."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from repro_matrix.errors import ReproError
from repro_matrix.results.run_result import RunResult
from repro_matrix.session import Session
from repro_matrix.spec.cell import Cell
from repro_matrix.spec.checkout import git


def working_commits(cells: Sequence[Cell]) -> dict[str, str]:
    """By cell: the commit that its project's folder is at. Ask before the run, since that may take hours."""
    roots = {cell.id: p.root for cell in cells if (p := cell.environment.project) and not p.commit}
    # No commit touches a folder that merely lies inside some repository.
    heads = {
        root: git(root, "rev-list", "-1", "HEAD", "--", ".") and git(root, "rev-parse", "HEAD")
        for root in set(roots.values())
    }
    return {cell: heads[root] for cell, root in roots.items() if heads[root]}


def with_commits(
    report: RunResult, working: Mapping[str, str], cells: Sequence[Cell], session: Session
) -> RunResult:
    """A project or a package from git is at its locked commit."""
    ran = {result.cell for result in report.results if result.python}
    locks = {}
    for cell in cells if session.backend.features.installs else ():
        own = cell.environment
        if cell.id in ran and (own.project or own.repositories or any(r.address for r in own.packages)):
            with suppress(ReproError):  # it may have run on a machine of another kind
                locks[cell.id] = session.lock(own)
    projects = {**working, **{cell: lock.commits[0] for cell, lock in locks.items() if lock.commits}}
    packages = {cell: lock.package_commits for cell, lock in locks.items() if lock.package_commits}
    if not (projects or packages):
        return report
    results = [
        replace(result, commit=projects.get(result.cell), package_commits=packages.get(result.cell, {}))
        for result in report.results
    ]
    return replace(report, results=results)
