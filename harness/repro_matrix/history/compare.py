"""A run's results against where each check stood before it. Pure."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from repro_matrix.results.check_result import Key, Record
from repro_matrix.results.drift import differences, is_comparable
from repro_matrix.results.likeness import same_failure
from repro_matrix.results.news import Change, Drift, Move, News
from repro_matrix.results.observation import Failure, Value
from repro_matrix.results.verdict import UNTELLING, Verdict

Versions = Mapping[str, str]
"""Installed packages, and `python`."""


@dataclass(frozen=True)
class Standing:
    """What is remembered of one check in one cell."""

    verdict: Verdict | None = None
    since: str | None = None
    told: Verdict | None = None
    """The last verdict that said something of the check itself."""
    told_since: str | None = None
    failure: Failure | None = None
    values: Mapping[str, Value] = field(default_factory=dict)
    good: Versions | None = None
    """What was installed when it was last as expected."""


@dataclass(frozen=True)
class Past:
    last_run: str | None = None
    standings: Mapping[Key, Standing] = field(default_factory=dict)
    versions: Mapping[tuple[str, str], Versions] = field(default_factory=dict)
    """By cell and case."""


def versions_of(record: Record) -> Versions:
    return {"python": record.python, **record.packages} if record.python else {}


def moved(before: Versions, after: Versions) -> list[Move]:
    if before == after or not (before and after):
        return []
    names = sorted({*before, *after})
    return [Move(n, before.get(n), after.get(n)) for n in names if before.get(n) != after.get(n)]


def _is_known(record: Record, standing: Standing) -> bool:
    if record.verdict in UNTELLING:
        return standing.verdict is record.verdict
    if record.verdict is Verdict.FLAKY:
        return standing.told is not None and standing.told.exit_status == 1
    if record.failure and standing.failure:
        return standing.told is record.verdict and same_failure(standing.failure, record.failure)
    return standing.told is record.verdict and record.failure == standing.failure


def _next(record: Record, standing: Standing, started: str) -> Standing:
    if standing.verdict is not record.verdict:
        standing = replace(standing, verdict=record.verdict, since=started)
    if record.verdict in UNTELLING:
        return standing
    same = _is_known(record, standing) if record.is_surprise else standing.told is record.verdict
    return replace(
        standing,
        told=record.verdict,
        told_since=standing.told_since if same else started,
        failure=record.failure if record.is_surprise else None,
        values=record.values if is_comparable(record) else standing.values,
        good=standing.good if record.is_surprise else versions_of(record),
    )


def _file_of(key: Key) -> Key:
    return key[0], key[1], key[2].split("::")[0]


def _stand_ins(records: Sequence[Record], past: Past) -> dict[Key, Standing]:
    """A file that fails to import has one result in place of its tests'. Each answers for the other."""
    files = {record.key for record in records if record.is_surprise and "::" not in record.check}
    found = {
        _file_of(key): Standing(was.verdict, was.since, was.told, was.told_since, good=was.good)
        for key, was in (past.standings.items() if files else ())
        if "::" in key[2] and _file_of(key) in files and was.told and not was.told.exit_status
    }
    return {key: was for key, was in found.items() if not past.standings.get(key, Standing()).verdict}


def _installed(records: Iterable[Record]) -> dict[tuple[str, str], Versions]:
    """pytest's checks have more than scripts do."""
    fullest: dict[tuple[str, str], Record] = {}
    for record in records:
        if record.python and len(record.packages) >= len(fullest.get(record.key[:2], record).packages):
            fullest[record.key[:2]] = record
    return {key: versions_of(record) for key, record in fullest.items()}


def _was_failing(standing: Standing) -> Verdict | None:
    return next((v for v in (standing.told, standing.verdict) if v and v.exit_status), None)


def _moves(records: Sequence[Record], past: Past, now: Past) -> Iterator[tuple[str, Move, bool]]:
    """Each with its cell, and whether it is a new release that the matrix follows."""
    floating = {record.cell: record.floating for record in records}
    for (cell, case), versions in now.versions.items():
        for move in moved(past.versions.get((cell, case), {}), versions):
            yield cell, move, move.package in floating[cell] and bool(move.before and move.after)


def _uncompared(records: Sequence[Record], past: Past) -> set[Key]:
    """Those that had drifted from another cell, and pass now only because this run lacks that cell."""
    present = {record.key for record in records if is_comparable(record)}
    lacking = {key[1:] for key, was in past.standings.items() if was.values and key not in present}
    return {
        record.key
        for record in records
        if record.key[1:] in lacking and record.verdict is Verdict.PASSED
        for was in [past.standings.get(record.key, Standing())]
        if was.told is Verdict.REGRESSED and not was.failure
    }


def compare(records: Sequence[Record], started: str, past: Past) -> tuple[News, Past]:
    """The news, and what of the past it changes."""
    failures, known, recoveries, drifts = [], [], [], []
    stand_ins, standings = _stand_ins(records, past), dict[Key, Standing]()
    uncompared = _uncompared(records, past)
    for record in (record for record in records if record.key not in uncompared):
        standing = stand_ins.get(record.key) or past.standings.get(record.key) or Standing()
        file, failing = _file_of(record.key), _was_failing(standing)
        if file != record.key and file in past.standings and record.verdict not in UNTELLING:
            failing = failing or (None if file in standings else _was_failing(past.standings[file]))
            standings[file] = Standing()
        standings[record.key] = _next(record, standing, started)
        if record.is_surprise:
            before = standing.good or (not standing.told and past.versions.get(record.key[:2])) or {}
            change = Change(record, standing.told, None, moved(before, versions_of(record)))
            if _is_known(record, standing):
                since = standing.since if record.verdict in UNTELLING else standing.told_since
                known.append(replace(change, since=since))
            else:
                failures.append(change)
        elif failing and record.verdict not in UNTELLING:
            before = past.versions.get(record.key[:2], {})
            recoveries.append(Change(record, failing, None, moved(before, versions_of(record))))
        if is_comparable(record):
            drifts += [Drift(record, *found) for found in differences(record, standing.values)]
    now = Past(started, standings, _installed(records))
    releases: dict[Move, list[str]] = {}
    moves: dict[str, list[Move]] = {}
    for cell, move, is_release in dict.fromkeys(_moves(records, past, now)):
        moves.setdefault(cell, []).append(move)
        if is_release:
            releases.setdefault(move, []).append(cell)
    return News(past.last_run, failures, recoveries, known, releases, moves, drifts), now
