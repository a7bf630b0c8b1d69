"""Leaves out what an export does not carry, before anything runs, so that it records what it holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from repro_matrix.errors import ReproError, listed
from repro_matrix.execution.run import RunPlan
from repro_matrix.packages.locked_sources import locked_archive
from repro_matrix.projects.shareable import shareable, tracked
from repro_matrix.session import Session
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.checkout import Checkout
from repro_matrix.spec.git_source import without_login
from repro_matrix.system.archives import write_files

SUFFIX = ".repro.zip"
BESIDE = ".repro.tar.xz"
"""Ends the name of the file beside a Dockerfile that holds a large project."""
NAMES_ADDRESSES = re.compile(
    r"(^|/)(setup\.(py|cfg)|tox\.ini|\.gitmodules|Pipfile|[^/]*\.(toml|lock)|(environment|matrix)[^/]*\.ya?ml"
    r"|[^/]*(requirements|constraints)[^/]*(/[^/]*)?\.(txt|in))$"
)
"""Files in which an index or a repository may be written with its login."""
MAX_NAMED = 5


@dataclass
class Handover:
    session: Session
    scratch: Path
    output: Path | None
    _copies: dict[Path, Checkout] = field(default_factory=dict)
    """By the root of each project: its copy in `scratch`, which holds only what may be handed over."""

    def plan(self, work: RunPlan) -> RunPlan:
        environments = {cell.environment.id: cell.environment for cell in work.selection.cells}
        carried = {name: self._environment(environment) for name, environment in environments.items()}
        cells = [replace(cell, environment=carried[cell.environment.id]) for cell in work.selection.cells]
        cases = [self._case(case) for case in work.cases]
        return replace(work, selection=replace(work.selection, cells=cells), cases=cases)

    def _is_export(self, path: Path) -> bool:
        """An earlier export would end up in each later one."""
        return path.name.endswith((SUFFIX, BESIDE)) or path.resolve() == (
            self.output and self.output.resolve()
        )

    def _note(self, what: str, names: Sequence[str]) -> None:
        if names:
            self.session.monitor.note(f"{what}: {listed(sorted(names), MAX_NAMED)}")

    def _environment(self, environment: Environment) -> Environment:
        if not (environment.project or environment.repositories):
            return environment
        try:  # first, since the copy has no logins to fetch with, and no folders around it
            lock, whole = self.session.lock(environment), self.session.checked_out(environment)
            for name in lock.addressed:
                locked_archive(name, whole, lock, self.session.backend)
        except ReproError:
            return environment  # the session raises it again for each cell that needs this environment
        # A workspace's members are carried as siblings, since a copy has no workspace around it.
        project, *siblings = (self._project(each) for top in whole.checkouts for each in (top, *top.members))
        return replace(whole, project=project, siblings=tuple(siblings), repositories=())

    def _project(self, project: Checkout) -> Checkout:
        if project.root not in self._copies:
            self._copies[project.root] = self._copied(project)
        return replace(self._copies[project.root], extras=project.extras, place=project.place)

    def _copied(self, project: Checkout) -> Checkout:
        own = [name for name in project.files if not self._is_export(project.root / name)]
        kept, known = set(shareable(project)).intersection(own), tracked(project)
        name = (project.root.name or "project") + ("-member" if project.is_member else "")
        self._note(f"Left out of {name}, as hidden, ignored or possibly secret", [*set(own) - kept])
        self._note(f"Carried with {name}, though git does not track them", [*kept - known] if known else [])
        root = self.scratch / str(len(self._copies)) / name
        write_files(root, {file: project.root / file for file in kept})
        scrubbed = [file for file in filter(NAMES_ADDRESSES.search, kept) if _remove_logins(root / file)]
        self._note(f"The logins in addresses are left out of {name}", scrubbed)
        return replace(project, root=root, files=tuple(sorted(kept)), is_member=True)

    def _case(self, case: Case) -> Case:
        if case.project and (copy := self._copies.get(case.root)):
            kept = set(copy.files)
            files, tests = (tuple(name for name in each if name in kept) for each in (case.files, case.tests))
            return replace(case, root=copy.root, folder=copy.root, files=files, tests=tests, empty_folders=())
        hidden = {name for name in case.files if re.search(r"(^|/)\.[^/]*/", name)}  # they may hold keys
        self._note(f"Left out of {case.id}, as they lie in hidden folders", [*hidden])
        private = self._private(case) - hidden
        self._note(f"Left out of {case.id}, as ignored or possibly secret", [*private])
        kept = {name for name in case.files if not self._is_export(case.root / name)} - hidden - private
        return replace(case, files=tuple(name for name in case.files if name in kept), empty_folders=())

    def _private(self, case: Case) -> set[str]:
        """The files of a case inside a project that the project's own copy leaves out. Its checks stay."""
        checks = {case.folder / name for name in (*case.scripts, *case.tests)}
        names = [name for name in case.files if case.root / name not in checks]
        for root, copy in self._copies.items():
            if case.root.resolve().is_relative_to(root):
                below, kept = case.root.resolve().relative_to(root), set(copy.files)
                return {name for name in names if (below / name).as_posix() not in kept}
        return set()


def _remove_logins(path: Path) -> bool:
    """True if there were any."""
    text = path.read_bytes().decode("latin-1")
    path.write_bytes(without_login(text).encode("latin-1"))
    return without_login(text) != text
