"""Reads the past from the history, and adds a run to it."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from sys import intern
from typing import Any

from more_itertools import chunked, map_reduce

from repro_matrix.history.compare import CheckHistory, Past, Versions
from repro_matrix.results.check_result import Key
from repro_matrix.results.documents import failure_document
from repro_matrix.results.news import Timeline
from repro_matrix.results.observation import Failure, Value
from repro_matrix.results.run_result import RunResult
from repro_matrix.results.verdict import Verdict

TIMELINE = 30
"""How many runs a report looks back on. The history keeps them all."""
IDS_PER_STATEMENT = 900
"""SQLite before 3.32 takes 999 parameters."""
STATE = ("verdict", "since", "told", "told_since", "failure", "numbers", "good_versions")
"""The columns of `checks` that hold a CheckHistory. Its row in `surprises`, if any, holds the rest."""

CheckIds = dict[Key, int]
"""The row of each check that the history knows."""


@dataclass(frozen=True)
class Entry:
    id: str
    started: str
    exit_status: int
    counts: dict[str, int]


def read_ids(database: sqlite3.Connection) -> CheckIds:
    rows = database.execute("SELECT id, cell, case_name, name FROM checks ORDER BY id")
    return {(intern(cell), intern(case), intern(check)): number for number, cell, case, check in rows}


def read_past(database: sqlite3.Connection, ids: CheckIds) -> Past:
    """Checks that stand alike share one CheckHistory. `ids` must be from the same transaction."""

    @cache
    def versions(number: int) -> Versions:
        return dict(
            json.loads(database.execute("SELECT packages FROM versions WHERE id = ?", [number]).fetchone()[0])
        )

    @cache
    def history(row: tuple[Any, ...]) -> CheckHistory:
        verdict, since, told, told_since, failure, numbers, good, details = row
        reason, drifted_values, later_failures = json.loads(details) if details else (None, (), ())
        values = json.loads(numbers) if numbers else {}
        return CheckHistory(
            verdict and Verdict(verdict),
            since,
            told and Verdict(told),
            told_since,
            failure and Failure(**json.loads(failure)),
            {name: Value(tuple(shape), tuple(flat)) for name, (shape, flat) in values.items()},
            good and versions(good),
            reason,
            drifted_values,
            [Failure(**later) for later in later_failures],
        )

    query = f"SELECT {', '.join(STATE)}, details FROM checks LEFT JOIN surprises ON check_id = id ORDER BY id"
    checks = dict(zip(ids, map(history, database.execute(query)), strict=True))
    cases = {(cell, case): versions(n) for cell, case, n in database.execute("SELECT * FROM cases")}
    return Past(last_started(database), checks, cases)


def _row(history: CheckHistory) -> tuple[object, ...]:
    said = failure_document(history.failure)
    numbers = {name: (value.shape, value.numbers) for name, value in history.values.items()}
    texts = (json.dumps(part) if part else None for part in (said, numbers))
    return history.verdict, history.since, history.last_conclusive, history.conclusive_since, *texts


def _details(history: CheckHistory) -> str | None:
    if history.reason is None and not history.drifted_values and not history.later_failures:
        return None
    later_failures = list(map(failure_document, history.later_failures))
    return json.dumps([history.reason, history.drifted_values, later_failures])


def _add_checks(database: sqlite3.Connection, ids: CheckIds, keys: Iterable[Key]) -> None:
    """Give a row, and an entry in `ids`, to those that have none."""
    new = dict.fromkeys(key for key in keys if key not in ids)
    for number, key in enumerate(new, max(ids.values(), default=0) + 1):
        ids[key] = number
    database.executemany(
        "INSERT INTO checks (id, cell, case_name, name) VALUES (?, ?, ?, ?)",
        ((ids[key], *key) for key in new),
    )


def _for_each(database: sqlite3.Connection, statement: str, ids: list[int], *parameters: object) -> None:
    """Run a statement that ends in `WHERE column` on many rows at a time, which is several times quicker."""
    for batch in chunked(ids, IDS_PER_STATEMENT):
        database.execute(f"{statement} IN ({','.join('?' * len(batch))})", [*parameters, *batch])


def _set_history(
    database: sqlite3.Connection, ids: list[int], history: CheckHistory, good: int | None
) -> None:
    columns = ", ".join(f"{name} = ?" for name in STATE)
    _for_each(database, f"UPDATE checks SET {columns} WHERE id", ids, *_row(history), good)
    _for_each(database, "DELETE FROM surprises WHERE check_id", ids)
    if details := _details(history):
        database.executemany("INSERT INTO surprises VALUES (?, ?)", ((number, details) for number in ids))


def add_run(database: sqlite3.Connection, ids: CheckIds, run: RunResult, now: Past, news: str) -> None:
    """`now` is what the run changes of the past. Its new checks are added to `ids`."""

    @cache
    def number_of(packages: tuple[tuple[str, str], ...]) -> int:
        text = json.dumps(dict(packages), sort_keys=True)
        database.execute("INSERT OR IGNORE INTO versions (packages) VALUES (?)", [text])
        return int(database.execute("SELECT id FROM versions WHERE packages = ?", [text]).fetchone()[0])

    def number(versions: Versions | None) -> int | None:
        return number_of(tuple(versions.items())) if versions else None

    added = database.execute(
        "INSERT INTO runs (name, started, exit_status, news) VALUES (?, ?, ?, ?)",
        (run.id, run.started, run.exit_status, news),
    )
    database.executemany(
        "INSERT OR REPLACE INTO cases VALUES (?, ?, ?)",
        [(*key, number(v)) for key, v in now.versions.items()],
    )
    _add_checks(database, ids, now.checks)
    for history, keys in map_reduce(now.checks, now.checks.__getitem__).items():
        _set_history(database, [ids[key] for key in keys], history, number(history.good))
    verdicts = {ids[result.key]: result.verdict for result in run.results}
    for verdict, checks in map_reduce(verdicts, verdicts.__getitem__).items():
        _for_each(
            database,
            "INSERT INTO results SELECT ?, id, ? FROM checks WHERE id",
            checks,
            added.lastrowid,
            verdict,
        )


def last_started(database: sqlite3.Connection) -> str | None:
    found = database.execute("SELECT started FROM runs ORDER BY id DESC LIMIT 1").fetchone()
    return str(found[0]) if found else None


def news_of(database: sqlite3.Connection, run: str) -> str | None:
    """As it was worked out when the run was added. None if it never was."""
    found = database.execute("SELECT news FROM runs WHERE name = ?", [run]).fetchone()
    return str(found[0]) if found else None


def last_news(database: sqlite3.Connection) -> str | None:
    found = database.execute("SELECT news FROM runs ORDER BY id DESC LIMIT 1").fetchone()
    return str(found[0]) if found else None


def _latest(database: sqlite3.Connection, count: int, until: str | None) -> list[tuple[int, str, str, int]]:
    """Oldest first."""
    bound = "WHERE id <= (SELECT id FROM runs WHERE name = :until)" if until else ""
    query = f"SELECT id, name, started, exit_status FROM runs {bound} ORDER BY id DESC LIMIT :count"
    return database.execute(query, {"until": until, "count": count}).fetchall()[::-1]


def read_entries(database: sqlite3.Connection, count: int) -> list[Entry]:
    counts = "SELECT verdict, count(*) FROM results WHERE run = ? GROUP BY verdict"
    return [
        Entry(name, started, status, dict(database.execute(counts, [number])))
        for number, name, started, status in _latest(database, count, None)
    ]


def read_keys(database: sqlite3.Connection) -> list[Key]:
    return database.execute(
        "SELECT cell, case_name, name FROM checks ORDER BY case_name, name, id"
    ).fetchall()


def read_timeline(
    database: sqlite3.Connection,
    keys: Iterable[Key],
    count: int = TIMELINE,
    until: str | None = None,
    ids: CheckIds | None = None,
) -> Timeline:
    runs = _latest(database, count, until)
    verdicts: dict[Key, list[Verdict | None]] = {key: [None] * len(runs) for key in keys}
    ids = ids or read_ids(database)
    rows = {ids.get(key): row for key, row in verdicts.items()}
    named = {verdict.value: verdict for verdict in Verdict}
    for position, run in enumerate(runs):
        for check, verdict in database.execute(
            "SELECT check_id, verdict FROM results WHERE run = ?", run[:1]
        ):
            if check in rows:
                rows[check][position] = named[verdict]
    return Timeline([run[2] for run in runs], verdicts if runs else {})
