"""`run --bisect`: from a new failure and the packages that moved under it, to the release that did it.

Each probe pins every package, some as they were and some as they are, whatever they require of each other.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.version import InvalidVersion, Version

from repro_matrix.errors import ReproError
from repro_matrix.packages.lockfile import Lock
from repro_matrix.results.check_result import CheckResult
from repro_matrix.results.matchers import ExpectedFailure, NoFailure, SameFailure
from repro_matrix.results.news import Cause, Change, Move, News
from repro_matrix.results.observation import Observation
from repro_matrix.results.verdict import Verdict
from repro_matrix.search.bisector import ListAxis, first_boundary
from repro_matrix.search.criterion import Criterion, Judgement
from repro_matrix.search.probes import Prober, ProbeRequest
from repro_matrix.search.releases import read_releases
from repro_matrix.search.steps import Boundary, Outcome
from repro_matrix.session import Session
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.spec.request import conda_request, package_request, python_request
from repro_matrix.system.threads import in_parallel

Versions = Mapping[str, str | None]
PLACE = "--bisect"
MAX_SEARCHES = 10
MAX_UNKNOWN = 8
RUNS = 2


def with_causes(news: News, session: Session, cells: Sequence[Cell], cases: Sequence[Case]) -> News:
    """For new failures, and known ones that have none. Those that are alike share a search."""
    cell_of, case_of = {cell.id: cell for cell in cells}, {case.id: case for case in cases}
    found: dict[object, Cause] = {}

    def explained(change: Change) -> Change:
        result = change.result
        if not _is_steady(result) or not news.since or (change.since and (change.cause or not change.moved)):
            return change
        if not change.moved:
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

    def _judge(self, versions: Versions) -> Judgement:
        return self._criterion.judge(self._prober.probe(ProbeRequest(self._pinned(versions))).probe)

    def _boundary(self, name: str, labels: Sequence[str], versions_at: Callable[[int], Versions]) -> Boundary:
        axis = ListAxis(name, labels, lambda position: ProbeRequest(self._pinned(versions_at(position))))
        return first_boundary(axis, self._prober, self._criterion, MAX_UNKNOWN)

    def cause(self) -> Cause:
        try:
            return self._cause()
        except ReproError as error:
            return Cause(None, str(error))

    def _cause(self) -> Cause:
        result, lock = self.change.result, self.session.lock(self.cell.environment)
        now: Versions = {"python": result.python, **result.packages}
        # What the matrix follows goes last: a newer framework seldom works on older dependencies.
        moves = [move for move in self.change.moved if self._can_pin(move.package, lock)]
        moves.sort(key=lambda move: move.package in result.floating)

        def after(count: int) -> Versions:
            return {**now, **{move.package: move.before for move in moves[count:]}}

        earlier = self._judge(after(0)) if moves else None
        if earlier is None or earlier.outcome is Outcome.BAD:
            return Cause(None, "it is the same with the earlier packages, so look at the project or the case")
        if earlier.outcome is Outcome.UNKNOWN:
            return Cause(None, f"the earlier packages could not be tried: {earlier.reason}")
        if self._judge(now).outcome is not Outcome.BAD:
            return Cause(None, "it did not happen again by itself, in a fresh environment")
        boundary = self._boundary("moved up to", ["nothing", *map(str, moves)], after)
        suspects = moves[boundary.before : boundary.after]
        if len(suspects) > 1:
            return Cause(
                None, f"it is one of these, which do not work apart: {', '.join(map(str, suspects))}"
            )
        return self._release(suspects[0], after(boundary.before))

    def _can_pin(self, name: str, lock: Lock) -> bool:
        if name == "python" or any(request.name == name for request in self.cell.environment.conda):
            return True
        return name not in lock.provided and not (lock.project and name == lock.project.name)

    def _release(self, move: Move, others: Versions) -> Cause:
        versions = [move.before, *self._between(move), move.after]
        boundary = self._boundary(
            move.package, list(map(str, versions)), lambda n: {**others, move.package: versions[n]}
        )
        untested = ", ".join(map(str, versions[boundary.before + 1 : boundary.after]))
        evidence = "changing only this package causes the failure" + (
            f"; {untested} could not be tested" if untested else ""
        )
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

    def _pinned(self, versions: Versions) -> Environment:
        environment = self.cell.environment
        lock, conda = self.session.lock(environment), {request.name: request for request in environment.conda}
        names = [
            name for name in versions if name != "python" and name not in conda and self._can_pin(name, lock)
        ]
        packages = tuple(package_request(n, version, PLACE) for n in names if (version := versions[n]))
        return replace(
            environment,
            axes=(),
            python=python_request(str(versions["python"]), PLACE),
            packages=packages,
            conda=tuple(
                conda_request(n, f"{versions.get(n) or '*'} {r.build}", PLACE) for n, r in conda.items()
            ),
            force=tuple(request.name for request in packages),
            as_of=environment.as_of if conda and environment.as_of in conda else "now",
        )
