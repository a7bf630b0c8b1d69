"""A run's results against where each check stood before it. Pure."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from repro_matrix.agent.names import selects
from repro_matrix.results.check_result import CheckResult, Key, stretches
from repro_matrix.results.drift import differences, is_comparable
from repro_matrix.results.likeness import same_failure
from repro_matrix.results.news import Change, Drift, Gone, Move, News, installed_versions, moves_between
from repro_matrix.results.observation import Failure, Value
from repro_matrix.results.run_result import Scope
from repro_matrix.results.verdict import NOT_CONCLUSIVE, Verdict

Versions = Mapping[str, str]
"""Installed packages, `python`, and the project's commit under COMMIT."""
COMMIT = "project commit"
"""No package's name has a space."""


@dataclass(frozen=True, eq=False)
class CheckHistory:
    """What is remembered of a check in a cell. Many may share one, so it is hashed by its identity."""

    verdict: Verdict | None = None
    since: str | None = None
    last_conclusive: Verdict | None = None
    """The last verdict that said something of the check itself."""
    conclusive_since: str | None = None
    failure: Failure | None = None
    values: Mapping[str, Value] = field(default_factory=dict)
    good: Versions | None = None
    """What was installed when it was last as expected."""
    reason: str | None = None
    """Why it was broken or inconclusive, if `verdict` is one of those."""
    drifted_values: Sequence[str] = ()
    """Those that differed from another cell's, when it was last conclusive."""
    later_failures: Sequence[Failure] = ()
    """Those that followed `failure`."""

    @cached_property
    def failing(self) -> Verdict | None:
        """The surprise from which it would recover."""
        return next((v for v in (self.last_conclusive, self.verdict) if v and v.exit_status), None)


NO_HISTORY = CheckHistory()


@dataclass(frozen=True)
class Past:
    last_run: str | None = None
    checks: Mapping[Key, CheckHistory] = field(default_factory=dict)
    versions: Mapping[tuple[str, str], Versions] = field(default_factory=dict)
    """By cell and case."""


def versions_of(result: CheckResult) -> Versions:
    commit = {COMMIT: result.commit} if result.commit else {}
    return {**installed_versions(result), **commit} if result.python else {}


def moved(before: Versions, after: Versions) -> list[Move]:
    """The packages that moved. Nothing, if either side is not known."""
    moves = moves_between(before, after) if before and after and before != after else []
    return [move for move in moves if move.package != COMMIT]


def _steady_reason(result: CheckResult) -> str | None:
    """Why it is broken or inconclusive, without the addresses that differ in every process."""
    if result.is_surprise and result.verdict in NOT_CONCLUSIVE:
        return re.sub(r"0x[0-9a-f]+", "0x", result.reason)
    return None


def _is_known(result: CheckResult, earlier: CheckHistory) -> bool:
    """Whether this surprise is the one that the check had before. In doubt, it is new."""
    if result.verdict in NOT_CONCLUSIVE:
        return earlier.verdict is result.verdict and earlier.reason == _steady_reason(result)
    before = earlier.last_conclusive
    is_now_flaky = result.verdict is Verdict.FLAKY and before is not None and before.exit_status == 1
    if before is not result.verdict and not is_now_flaky:
        return False
    if result.failure and earlier.failure:
        return same_failure(earlier.failure, result.failure) and all(
            any(same_failure(old, new) for old in earlier.later_failures) for new in result.later_failures
        )
    if result.drifted:
        return bool(earlier.drifted_values) and set(result.drifted_values) <= set(earlier.drifted_values)
    return result.failure == earlier.failure and not earlier.drifted_values


def _next(result: CheckResult, earlier: CheckHistory, started: str) -> CheckHistory:
    reason = _steady_reason(result)
    if earlier.verdict is not result.verdict or earlier.reason != reason:
        earlier = replace(earlier, verdict=result.verdict, since=started, reason=reason)
    if result.verdict in NOT_CONCLUSIVE:
        return earlier
    same = _is_known(result, earlier) if result.is_surprise else earlier.last_conclusive is result.verdict
    return replace(
        earlier,
        last_conclusive=result.verdict,
        conclusive_since=earlier.conclusive_since if same else started,
        failure=result.failure if result.is_surprise else None,
        values=result.values if is_comparable(result) else earlier.values,
        later_failures=result.later_failures,
        drifted_values=result.drifted_values,
        good=earlier.good if result.is_surprise else versions_of(result),
    )


def _file_of(key: Key) -> Key:
    return key[0], key[1], key[2].split("::")[0]


def _stand_ins(results: Sequence[CheckResult], past: Past) -> dict[Key, CheckHistory]:
    """A file that fails to import has one result in place of its tests'. Each answers for the other."""
    files = {result.key for result in results if result.is_surprise and "::" not in result.check}
    found = {
        _file_of(key): CheckHistory(
            was.verdict, was.since, was.last_conclusive, was.conclusive_since, good=was.good
        )
        for key, was in (past.checks.items() if files else ())
        if "::" in key[2]
        and _file_of(key) in files
        and was.last_conclusive
        and not was.last_conclusive.exit_status
    }
    return {key: was for key, was in found.items() if not past.checks.get(key, NO_HISTORY).verdict}


def _installed(results: Iterable[CheckResult]) -> dict[tuple[str, str], Versions]:
    """pytest's checks have more than scripts do."""
    fullest: dict[tuple[str, str], CheckResult] = {}
    for result in results:
        key = result.cell, result.case
        if result.python and len(result.packages) >= len(fullest.get(key, result).packages):
            fullest[key] = result
    return {key: versions_of(result) for key, result in fullest.items()}


def _moves(results: Sequence[CheckResult], past: Past, now: Past) -> Iterator[tuple[str, Move, bool]]:
    """Each with its cell, and whether it is a new release that the matrix follows."""
    floating = {result.cell: result.floating for result in results}
    for (cell, case), versions in now.versions.items():
        for move in moved(past.versions.get((cell, case), {}), versions):
            yield cell, move, move.package in floating[cell] and bool(move.before and move.after)


def _uncompared(results: Sequence[CheckResult], past: Past) -> set[Key]:
    """Those that had drifted from another cell, and pass now only because this run lacks that cell."""
    with_values = {key for key, was in past.checks.items() if was.values}
    if not with_values:
        return set()
    lacking = {key[1:] for key in with_values - {result.key for result in results if is_comparable(result)}}
    return {
        result.key
        for result in results
        if result.key[1:] in lacking and result.verdict is Verdict.PASSED
        for was in [past.checks.get(result.key, NO_HISTORY)]
        if was.last_conclusive is Verdict.REGRESSED and not was.failure
    }


def _gone(results: Sequence[CheckResult], past: Past, scope: Scope) -> Iterator[Gone]:
    """The checks that this run was asked for and did not find. A cell that never started tells nothing."""
    stopped = {result.cell for result in results if result.cell_failed or not result.python}
    cells, cases = set(scope.cells) - stopped, set(scope.cases)
    present = {result.key for result in results}
    if past.checks.keys() <= present:
        return
    present |= set(map(_file_of, present))
    # A file that does not import, or a test that is skipped whole, answers for the checks within it.
    answering = {result.key for result in results if result.verdict is not Verdict.PASSED}
    for key, was in past.checks.items():
        cell, case, check = key
        if not was.verdict or key in present or cell not in cells or (cases and case not in cases):
            continue
        is_answered = _file_of(key) in answering or (cell, case, check.partition("[")[0]) in answering
        if not is_answered and any(selects(glob, check) for glob in scope.checks or ["*"]):
            yield Gone(cell, case, check, was.verdict)


def _failure(result: CheckResult, earlier: CheckHistory, past: Past) -> Change:
    before = earlier.good or (not earlier.last_conclusive and past.versions.get(result.key[:2])) or {}
    since_then = moved(before, versions_of(result))
    return Change(result, earlier.last_conclusive, None, since_then, good_commit=before.get(COMMIT))


def _steps(
    results: Sequence[CheckResult], started: str, past: Past
) -> Iterator[tuple[CheckResult, CheckHistory, CheckHistory]]:
    """Each result that can be compared, with its check's history before it and after it."""
    stand_ins, uncompared = _stand_ins(results, past), _uncompared(results, past)
    histories = {**past.checks, **stand_ins} if stand_ins else past.checks
    for stretch in stretches(results):
        following: dict[CheckHistory, CheckHistory] = {}
        for result in stretch:
            key = result.key
            if key in uncompared:
                continue
            earlier = histories.get(key, NO_HISTORY)
            if earlier not in following:
                following[earlier] = _next(result, earlier, started)
            yield result, earlier, following[earlier]


def compare(
    results: Sequence[CheckResult], started: str, past: Past, scope: Scope | None = None
) -> tuple[News, Past]:
    """The news, and what of the past it changes."""
    failures, known, recoveries, drifts = [], [], [], []
    checks: dict[Key, CheckHistory] = {}
    has_whole_files = any("::" not in check for _, _, check in past.checks)
    for result, earlier, later in _steps(results, started, past):
        key, failing = result.key, earlier.failing
        if has_whole_files and result.verdict not in NOT_CONCLUSIVE:
            file = _file_of(key)
            if file != key and file in past.checks:
                failing = failing or (None if file in checks else past.checks[file].failing)
                checks[file] = NO_HISTORY
        checks[key] = later
        if result.is_surprise:
            change = _failure(result, earlier, past)
            if _is_known(result, earlier):
                since = earlier.since if result.verdict in NOT_CONCLUSIVE else earlier.conclusive_since
                known.append(replace(change, since=since))
            else:
                failures.append(change)
        elif failing and result.verdict not in NOT_CONCLUSIVE and not result.accepted:
            before = past.versions.get(result.key[:2], {})
            recoveries.append(Change(result, failing, None, moved(before, versions_of(result))))
        if result.values and is_comparable(result):
            drifts += [Drift(result, *found) for found in differences(result, earlier.values)]
    gone = list(_gone(results, past, scope)) if scope else []
    checks |= {(each.cell, each.case, each.check): NO_HISTORY for each in gone}
    now = Past(started, checks, _installed(results))
    releases: dict[Move, list[str]] = {}
    moves: dict[str, list[Move]] = {}
    for cell, move, is_release in dict.fromkeys(_moves(results, past, now)):
        moves.setdefault(cell, []).append(move)
        if is_release:
            releases.setdefault(move, []).append(cell)
    return News(past.last_run, failures, recoveries, known, releases, moves, drifts, gone), now
