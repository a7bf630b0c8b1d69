"""From a new failure and what moved under it, to the release or the commit that did it.

Each probe pins every package, some as they were and some as they are, whatever they require of each other.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from packaging.version import InvalidVersion, Version

from repro_matrix.errors import ReproError, listed
from repro_matrix.projects.git import Commit, open_repository
from repro_matrix.results.matchers import ExpectedFailure, NoFailure, SameFailure
from repro_matrix.results.news import Cause, Change, Move, installed_versions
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

ALONE = "changing only this package causes the failure"
MAX_UNKNOWN = 8
RUNS = 2


def _setting(change: Change) -> Hashable:
    """Equal for failures that the same probes can show."""
    return change.result.cell, change.result.case, tuple(change.moved), change.good_commit


def has_new_commits(change: Change) -> bool:
    return bool(change.good_commit and change.result.commit not in (None, change.good_commit))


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


def _criterion_for(case: Case, change: Change, *, at_commits: bool = False) -> Criterion:
    """Bad is the surprise, in every run. `at_commits` is for the project's, which may lack a new check."""
    result = change.result
    return Criterion(
        case,
        result.check,
        SameFailure(result.failure) if result.failure else NoFailure(),
        _AsBefore(case, change),
        every_run=True,
        import_suffices=True,
        may_be_absent=at_commits and change.before is None,
    )


@dataclass(frozen=True)
class CauseSearch:
    session: Session
    cell: Cell
    case: Case
    change: Change
    _proof: list[tuple[ProbeRequest, Outcome]] = field(default_factory=list)
    """The probes on which its cause rests, and how each ended."""

    @cached_property
    def _prober(self) -> Prober:
        result = self.change.result
        checks = [] if result.needs_company else [result.check]
        return Prober(self.session, self.cell.device, [self.case], checks, RUNS)

    @cached_property
    def _criterion(self) -> Criterion:
        return _criterion_for(self.case, self.change)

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

    def sharing_its_cause(self, changes: Sequence[Change]) -> list[Change]:
        """Those that end as this check did in each probe of its proof. They are all run at once."""
        left = [change for change in changes if _setting(change) == _setting(self.change)]
        if not (left and self._proof):
            return []
        with self.session.monitor.step(f"try that cause on the other failures of {self.cell.id}"):
            for request, outcome in self._proof:
                left = self._ending_as(outcome, request, left) if left else []
        return left

    def _ending_as(self, outcome: Outcome, request: ProbeRequest, changes: Sequence[Change]) -> list[Change]:
        needs_company = any(change.result.needs_company for change in changes)
        checks = [] if needs_company else [change.result.check for change in changes]
        probe = replace(self._prober, checks=checks).probe(request).probe
        at_commits = request.cases is not None
        return [
            change
            for change in changes
            if _criterion_for(self.case, change, at_commits=at_commits).judge(probe).outcome is outcome
        ]

    def _rests_on(self, before: ProbeRequest, after: ProbeRequest) -> None:
        self._proof.extend([(before, Outcome.GOOD), (after, Outcome.BAD)])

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
        return self._with_commit(cause, now) if has_new_commits(self.change) else cause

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
            _criterion_for(self.case, self.change, at_commits=True),
        )

    def _commit_with(self, versions: Versions) -> Cause:
        search, environment = self._commits, self._pinned(versions)
        cause = search.cause(environment, lambda: self._judge(versions).outcome is Outcome.BAD)
        if cause.commit:
            self._rests_on(*search.sides(environment, cause.commit))
        return cause

    def _at_earlier_commit(self, versions: Versions) -> Outcome:
        """How the commit of the last good run does with these packages."""
        search = self._commits
        request = search.request_of(self._pinned(versions), search.good)
        outcome = search.criterion.judge(self._prober.probe(request).probe).outcome
        self._proof.append((request, outcome))
        return outcome

    def _in_project(self, earlier: Versions, now: Versions) -> Cause:
        """For a failure that shows with the earlier packages too."""
        if not (self.change.good_commit and self.change.result.commit):
            return Cause(None, "it is the same with the earlier packages, so look at the project or the case")
        cause = self._commit_with(earlier)
        both_moved = cause.commit and earlier != now
        if both_moved and self._at_earlier_commit(now) is Outcome.BAD:
            also = "the packages that moved cause it too, so undoing the commit will not be enough"
            return replace(cause, evidence=f"{cause.evidence}; {also}")
        return cause

    def _with_commit(self, cause: Cause, now: Versions) -> Cause:
        """Both moved. The project has a part in it if its earlier commit bears the new packages."""
        try:
            bears_them = self._at_earlier_commit(now) is Outcome.GOOD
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
            if cause.commit:
                self._rests_on(*search.sides(self.cell.environment, cause.commit))
        except ReproError as error:
            cause = Cause(None, str(error))
        if cause.commit:
            return cause
        self._rests_on_move(move, others)
        return Cause(move, f"{ALONE}; no commit was found: {cause.evidence}")

    def _rests_on_move(self, move: Move, others: Versions) -> None:
        before, after = (self._pinned({**others, move.package: end}) for end in (move.before, move.after))
        self._rests_on(ProbeRequest(before), ProbeRequest(after))

    def _release(self, move: Move, others: Versions) -> Cause:
        if commit_in(move.before) and commit_in(move.after):
            return self._upstream_commit(move, others)
        versions = [move.before, *self._between(move), move.after]
        boundary = self._boundary(
            move.package, list(map(str, versions)), lambda n: {**others, move.package: versions[n]}
        )
        untested = ", ".join(map(str, versions[boundary.before + 1 : boundary.after]))
        evidence = ALONE + (f"; {untested} could not be tested" if untested else "")
        culprit = Move(move.package, versions[boundary.before], versions[boundary.after])
        self._rests_on_move(culprit, others)
        return Cause(culprit, evidence)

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
