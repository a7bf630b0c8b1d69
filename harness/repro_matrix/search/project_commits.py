"""`run --bisect` in the user's project: from the commit of a check's last good run to the one that broke it.

Each commit is tried with its own tests, and with the packages that the caller holds still.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Self

from repro_matrix.errors import ConfigError
from repro_matrix.projects.git import Commit, Repository, open_repository, repository_around
from repro_matrix.projects.git_files import files_at
from repro_matrix.results.news import SHORT, Cause, CommitRange, Move
from repro_matrix.search.bisector import Bisector
from repro_matrix.search.commits import (
    UNSHALLOW,
    CommitAxis,
    CommitBoundary,
    commit_bisector,
    find_commit,
)
from repro_matrix.search.criterion import Criterion
from repro_matrix.search.probes import Prober, ProbeRequest
from repro_matrix.search.steps import Outcome
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.checkout import Checkout


@dataclass(frozen=True)
class CommitSearch:
    """Between the commit at which a check was as expected, and the present one."""

    name: str
    repository: Repository
    good: Commit
    now: Commit
    request_of: Callable[[Environment, Commit], ProbeRequest]
    prober: Prober
    criterion: Criterion

    def _bisector(self, environment: Environment) -> tuple[Bisector[CommitAxis], int, int]:
        ends = [self.good, self.now]
        axis = CommitAxis.of(self.name, self.repository, ends, lambda c: self.request_of(environment, c))
        good, now = map(axis.commits.index, ends)
        return commit_bisector(axis, self.prober, self.criterion), good, now

    def sides(self, environment: Environment, found: CommitRange) -> tuple[ProbeRequest, ProbeRequest]:
        """The probes of the last good commit and the first bad one."""
        before, after = map(self.repository.commit, (found.before, found.after))
        return self.request_of(environment, before), self.request_of(environment, after)

    def cause(self, environment: Environment, is_still_failing: Callable[[], bool]) -> Cause:
        """`is_still_failing` tries the working tree, which may hold more than the present commit."""
        bisector, good, now = self._bisector(environment)
        earlier, present = bisector.axis.label(good), bisector.axis.label(now)
        bisector.visit([good])
        if bisector.known[good] is Outcome.BAD:
            advice = "so look at what git does not hold, such as data, the matrix or the machine"
            return Cause(None, f"it is the same at {earlier}, the commit of the last good run, {advice}")
        for position in (good, now):
            bisector.visit([position])
            if bisector.known[position] is Outcome.UNKNOWN:
                reason = bisector.judgement(position).reason
                return Cause(None, f"{bisector.describe(position)} could not be tried: {reason}")
        if bisector.known[now] is Outcome.GOOD:
            if is_still_failing():
                return Cause(None, f"it is as expected at {present}, so look at your uncommitted changes")
            return Cause(None, "it did not happen again by itself, in a fresh environment")
        if bisector.axis.ancestry.fork(good, now) is None:
            why = UNSHALLOW if self.repository.is_shallow else "the two share no history"
            return Cause(None, f"it came between the commits {earlier} and {present}, but {why}")
        boundary = find_commit(bisector, good, now)
        if not boundary.broke:
            fix = bisector.axis.label(boundary.after)
            return Cause(
                None, f"the last good run was on another branch, and this one lacks its commit {fix}"
            )
        return self._named(bisector.axis, boundary)

    def _named(self, axis: CommitAxis, boundary: CommitBoundary) -> Cause:
        before, after, *untested = (
            axis.commits[position].hash for position in (boundary.before, boundary.after, *boundary.untested)
        )
        found = CommitRange(before, after, self.repository.subject(after), tuple(untested))
        evidence = f'commit {after[:SHORT]}, "{found.subject}", causes the failure'
        if untested:
            evidence += f", or one of the {len(untested)} before it that could not be tested does"
        return Cause(Move(self.name, before[:SHORT], after[:SHORT]), evidence, found)


def find_earlier(repository: Repository, commit: str) -> Commit:
    """Raises ConfigError if the repository no longer has it."""
    if found := repository.find(commit):
        return found
    why = UNSHALLOW if repository.is_shallow else "the repository no longer has that commit"
    raise ConfigError(f"the last good run was of the commit {commit[:SHORT]}, but {why}")


@dataclass(frozen=True)
class ProjectAtCommits:
    """Makes an environment's project, and a case that lies in it, what they were at a commit."""

    repository: Repository
    below: PurePosixPath
    """The project's folder in the repository."""
    case: Case
    case_top: Path | None
    """The project's root, if the case is committed there. Otherwise the case is held as it is."""

    @classmethod
    def open(cls, environment: Environment, prober: Prober, commit: str) -> Self:
        """`environment` is checked out, and `commit` is its present one."""
        project, store, (case,) = environment.project, prober.session.store, prober.cases
        assert project
        if environment.repositories:
            repository = open_repository(replace(environment.repositories[0], rev=commit), store)
            below = PurePosixPath()
        else:
            repository, below = repository_around(project.root, project.place, store)
        folder = Path(os.path.realpath(case.folder))
        is_committed = bool(case.project)
        if not case.project and Path(os.path.realpath(case.root)).is_relative_to(project.root):
            inside = below / folder.relative_to(project.root)
            checks = [*case.scripts, *case.tests] or ["case.yaml"]
            is_committed = any(repository.files([f"{commit}:{inside / name}" for name in checks]))
        return cls(repository, below, case, project.root if is_committed else None)

    def request(self, environment: Environment, commit: Commit) -> ProbeRequest:
        files = files_at(self.repository, commit, self.below)
        if environment.repositories:
            own, *siblings = environment.repositories
            environment = replace(environment, repositories=(replace(own, rev=commit.hash), *siblings))
        else:  # with no `commit`, it is built as the working tree is
            assert environment.project
            project = replace(environment.project, root=files.root, files=files.files, tagged=files.tagged)
            environment = replace(environment, project=project)
        return ProbeRequest(environment, cases=self._cases_in(files))

    def _cases_in(self, files: Checkout) -> list[Case]:
        """The case with that commit's files and today's settings. Empty if it has none of the checks."""
        case, top = self.case, self.case_top
        if top is None:
            return [case]
        root, folder = (
            files.root / Path(os.path.realpath(path)).relative_to(top) for path in (case.root, case.folder)
        )
        today = Path(os.path.realpath(case.root))

        def is_of_another_case(name: str) -> bool:
            return name.endswith("/conftest.py") and name not in case.files and (today / name).exists()

        paths = (files.root / name for name in files.files)
        below = (path.relative_to(root).as_posix() for path in paths if path.is_relative_to(root))
        names = tuple(name for name in below if not is_of_another_case(name))
        scripts, tests = (
            tuple(name for name in checks if (folder / name).is_file())
            for checks in (case.scripts, case.tests)
        )
        if not (scripts or tests or case.settings.commands):
            return []
        return [replace(case, root=root, folder=folder, files=names, scripts=scripts, tests=tests)]
