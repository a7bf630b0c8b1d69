"""`run --bisect`: from a new failure and what moved under it, to the release or the commit that did it.

Each probe pins every package, some as they were and some as they are, whatever they require of each other.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.version import InvalidVersion, Version

from repro_matrix.errors import ReproError, listed
from repro_matrix.projects.git import Commit, open_repository
from repro_matrix.results.check_result import CheckResult
from repro_matrix.results.matchers import ExpectedFailure, NoFailure, SameFailure
from repro_matrix.results.news import Cause, Change, Move, News, installed_versions
from repro_matrix.results.observation import Observation
from repro_matrix.results.verdict import Verdict
from repro_matrix.search.bisector import ListAxis, first_boundary
from repro_matrix.search.criterion import Criterion, Judgement
from repro_matrix.search.pinning import PLACE, Pinner, Versions, commit_in
from repro_matrix.search.probes import Prober, ProbeRequest
from repro_matrix.search.project_commits import CommitSearch, ProjectAtCommits, find_earlier
from repro_matrix.search.releases import read_releases
from repro_matrix.search.steps import Boundary, Outcome
from repro_matrix.session import Session
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.spec.git_source import GitSource
from repro_matrix.spec.request import package_request
from repro_matrix.system.threads import in_parallel

ALONE = "changing only this package causes the failure"
MAX_SEARCHES = 10
MAX_UNKNOWN = 8
RUNS = 2


def with_causes(news: News, session: Session, cells: Sequence[Cell], cases: Sequence[Case]) -> News:
    """For new failures, and known ones that have none. Those that are alike share a search."""
    cell_of, case_of = {cell.id: cell for cell in cells}, {case.id: case for case in cases}
    found: dict[object, Cause] = {}

    def explained(change: Change) -> Change:
        result = change.result
        is_settled = change.since and (change.cause or not (change.moved or _has_new_commits(change)))
        if not _is_steady(result) or not news.since or is_settled:
            return change
        if not (change.moved or (change.good_commit and result.commit)):
            why = (
                "no package has moved since it was as expected" if change.before else "it has not run before"
            )
            return replace(change, cause=Cause(None, why))
        if not session.backend.features.installs:
            return replace(
                change, cause=Cause(None, f"the {session.backend.name} runtime cannot install other releases")
            )
        telling = result.failure if result.failure and result.failure.message else None
        likeness = (
            result.verdict,
            telling or (result.case, result.check),
            result.device,
            tuple(change.moved),
            (change.good_commit, result.commit),
        )
        if likeness not in found and len(found) < MAX_SEARCHES:
            search = _Search(session, cell_of[result.cell], case_of[result.case], change)
            with session.monitor.step(f"bisect {result.check} on {result.cell}"):
                found[likeness] = search.cause()
        spent = Cause(None, f"only {MAX_SEARCHES} failures are bisected in a run; use `repro bisect`")
        return replace(change, cause=found.get(likeness, spent))

    failures, known = (
        in_parallel(explained, each, 1, session.monitor) for each in (news.failures, news.known)
    )
    return replace(news, failures=failures, known=known)


def _has_new_commits(change: Change) -> bool:
    return bool(change.good_commit and change.result.commit not in (None, change.good_commit))


def _is_steady(result: CheckResult) -> bool:
    """Not flaky or broken, and not a value's drift, which no single cell shows."""
    failing = result.verdict in (Verdict.REGRESSED, Verdict.CHANGED) and result.failure is not None
    return failing or result.verdict is Verdict.FIXED


@dataclass(frozen=True)
class _AsBefore:
    """Matches what a check showed before its surprise: a pass, or a failure that was expected."""

    case: Case
    change: Change

    def matches(self, seen: Observation) -> bool:
        if seen.failure is None:
            return self.change.result.verdict is not Verdict.FIXED
        expected = seen.xfail or ExpectedFailure(self.case.signatures(seen.check)).matches(seen)
        return expected and self.change.before is Verdict.REPRODUCED


@dataclass(frozen=True)
class _Search:
    session: Session
    cell: Cell
    case: Case
    change: Change

    @cached_property
    def _prober(self) -> Prober:
        result = self.change.result
        checks = [] if result.needs_company else [result.check]
        return Prober(self.session, self.cell.device, [self.case], checks, RUNS)

    @cached_property
    def _criterion(self) -> Criterion:
        """Bad is the surprise, in every run."""
        result = self.change.result
        bad = SameFailure(result.failure) if result.failure else NoFailure()
        good = _AsBefore(self.case, self.change)
        return Criterion(self.case, result.check, bad, good, every_run=True, import_suffices=True)

    @cached_property
    def _pinner(self) -> Pinner:
        environment = self.cell.environment
        return Pinner(environment, self.session.lock(environment), installed_versions(self.change.result))

    def _pinned(self, versions: Versions) -> Environment:
        return self._pinner.pinned(versions)

    def _judge(self, versions: Versions) -> Judgement:
        return self._criterion.judge(self._prober.probe(ProbeRequest(self._pinned(versions))).probe)

    def _boundary(self, name: str, labels: Sequence[str], versions_at: Callable[[int], Versions]) -> Boundary:
        axis = ListAxis(name, labels, lambda position: ProbeRequest(self._pinned(versions_at(position))))
        return first_boundary(axis, self._prober, self._criterion, MAX_UNKNOWN)

    def cause(self) -> Cause:
        try:
            cause, pinner = self._cause(), self._pinner
        except ReproError as error:
            return Cause(None, str(error))
        addressed = (move for move in self.change.moved if move.package in pinner.lock.addressed)
        if not cause.culprit and (untried := [m for m in addressed if not pinner.can_pin(m.package)]):
            return Cause(None, f"it may be one of these, which cannot be moved back: {listed(untried, 5)}")
        return cause

    def _cause(self) -> Cause:
        result, now = self.change.result, self._pinner.installed
        # What the matrix follows goes last: a newer framework seldom works on older dependencies.
        moves = [move for move in self.change.moved if self._pinner.can_pin(move.package)]
        moves.sort(key=lambda move: move.package in result.floating)

        def after(count: int) -> Versions:
            return {**now, **{move.package: move.before for move in moves[count:]}}

        earlier = self._judge(after(0)) if moves else None
        if earlier is None or earlier.outcome is Outcome.BAD:
            return self._in_project(after(0), now)
        if earlier.outcome is Outcome.UNKNOWN:
            cause = Cause(None, f"the earlier packages could not be tried: {earlier.reason}")
        else:
            cause = self._in_packages(moves, after)
        return self._with_commit(cause, now) if _has_new_commits(self.change) else cause

    @cached_property
    def _commits(self) -> CommitSearch:
        """Raises ReproError if the project's commits cannot be searched."""
        environment, commit = self.session.checked_out(self.cell.environment), self.change.result.commit
        assert commit
        assert self.change.good_commit
        project = ProjectAtCommits.open(environment, self._prober, commit)
        repository, lock = project.repository, self.session.lock(self.cell.environment)
        return CommitSearch(
            (lock.project and lock.project.name) or repository.source.name,
            repository,
            find_earlier(repository, self.change.good_commit),
            repository.commit(commit),
            project.request,
            self._prober,
            replace(self._criterion, may_be_absent=self.change.before is None),
        )

    def _commit_with(self, versions: Versions) -> Cause:
        return self._commits.cause(
            self._pinned(versions), lambda: self._judge(versions).outcome is Outcome.BAD
        )

    def _in_project(self, earlier: Versions, now: Versions) -> Cause:
        """For a failure that shows with the earlier packages too."""
        if not (self.change.good_commit and self.change.result.commit):
            return Cause(None, "it is the same with the earlier packages, so look at the project or the case")
        cause = self._commit_with(earlier)
        both_moved = cause.commit and earlier != now
        if both_moved and self._commits.judge_earlier(self._pinned(now)).outcome is Outcome.BAD:
            also = "the packages that moved cause it too, so undoing the commit will not be enough"
            return replace(cause, evidence=f"{cause.evidence}; {also}")
        return cause

    def _with_commit(self, cause: Cause, now: Versions) -> Cause:
        """Both moved. The project has a part in it if its earlier commit bears the new packages."""
        try:
            bears_them = self._commits.judge_earlier(self._pinned(now)).outcome is Outcome.GOOD
            own = self._commit_with(now) if bears_them else None
        except ReproError as error:
            return replace(cause, evidence=f"{cause.evidence}; the project's commits were not tried: {error}")
        if own is None:
            return cause
        if cause.culprit:
            evidence = f"the project has a part in it too, and with this release {own.evidence}"
            return Cause(cause.culprit, evidence, own.commit)
        return replace(own, evidence=f"with today's packages, {own.evidence}; {cause.evidence}")

    def _in_packages(self, moves: Sequence[Move], after: Callable[[int], Versions]) -> Cause:
        """`after` gives the versions once so many of the moves are made."""
        if self._judge(after(len(moves))).outcome is not Outcome.BAD:
            return Cause(None, "it did not happen again by itself, in a fresh environment")
        boundary = self._boundary("moved up to", ["nothing", *map(str, moves)], after)
        suspects = moves[boundary.before : boundary.after]
        if len(suspects) > 1:
            return Cause(
                None, f"it is one of these, which do not work apart: {', '.join(map(str, suspects))}"
            )
        return self._release(suspects[0], after(boundary.before))

    def _upstream_commit(self, move: Move, others: Versions) -> Cause:
        """For a package from git: the commit of its repository."""
        name, request = move.package, self._pinner.from_git(move.package)
        assert request
        assert request.address

        def request_of(_: Environment, commit: Commit) -> ProbeRequest:
            return ProbeRequest(self._pinned({**others, name: f"@{commit.hash}"}))

        address = request.address
        source = GitSource(address.location, base=address.written_in.parent, place=request.place)
        try:
            repository = open_repository(source, self.session.store)
            good, bad = (find_earlier(repository, commit_in(end)) for end in (move.before, move.after))
            search = CommitSearch(name, repository, good, bad, request_of, self._prober, self._criterion)
            cause = search.cause(self.cell.environment, lambda: False)
        except ReproError as error:
            cause = Cause(None, str(error))
        return cause if cause.commit else Cause(move, f"{ALONE}; no commit was found: {cause.evidence}")

    def _release(self, move: Move, others: Versions) -> Cause:
        if commit_in(move.before) and commit_in(move.after):
            return self._upstream_commit(move, others)
        versions = [move.before, *self._between(move), move.after]
        boundary = self._boundary(
            move.package, list(map(str, versions)), lambda n: {**others, move.package: versions[n]}
        )
        untested = ", ".join(map(str, versions[boundary.before + 1 : boundary.after]))
        evidence = ALONE + (f"; {untested} could not be tested" if untested else "")
        return Cause(Move(move.package, versions[boundary.before], versions[boundary.after]), evidence)

    def _between(self, move: Move) -> list[str]:
        """The releases that came and went between two runs."""
        if move.package == "python" or not (move.before and move.after):
            return []
        environment, ends = self._pinned({"python": self.change.result.python}), [move.before, move.after]
        try:
            low, high = map(Version, ends)
            subject = package_request(move.package, "*", PLACE)
            history = read_releases(subject, environment, ends, False, self.session, lambda _: environment)
        except (InvalidVersion, ReproError):
            return []
        inside = [c.version for c in history.usable if min(low, high) < c.parsed < max(low, high)]
        return inside if low < high else inside[::-1]
