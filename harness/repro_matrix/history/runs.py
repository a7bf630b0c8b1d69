"""Reads the past from the history, and adds a run to it."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from repro_matrix.history.compare import CheckHistory, Past, Versions
from repro_matrix.results.check_result import Key
from repro_matrix.results.documents import failure_document
from repro_matrix.results.news import Timeline
from repro_matrix.results.observation import Failure, Value
from repro_matrix.results.run_result import RunResult
from repro_matrix.results.verdict import Verdict

TIMELINE = 30
"""How many runs a report looks back on. The history keeps them all."""
CHECK = "(SELECT id FROM checks WHERE cell = ? AND case_name = ? AND name = ?)"


@dataclass(frozen=True)
class Entry:
    id: str
    started: str
    exit_status: int
    counts: dict[str, int]


def read_past(database: sqlite3.Connection) -> Past:
    @cache
    def versions(number: int) -> Versions:
        return dict(
            json.loads(database.execute("SELECT packages FROM versions WHERE id = ?", [number]).fetchone()[0])
        )

    checks = {}
    columns = "cell, case_name, name, verdict, since, told, told_since, failure, numbers, good_versions"
    for *key, verdict, since, told, told_since, failure, numbers, good, details in database.execute(
        f"SELECT {columns}, details FROM checks LEFT JOIN surprises ON check_id = id"
    ):
        reason, drifted_values, later_failures = json.loads(details) if details else (None, (), ())
        values = json.loads(numbers) if numbers else {}
        checks[tuple(key)] = CheckHistory(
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
    last = database.execute("SELECT started FROM runs ORDER BY id DESC LIMIT 1").fetchone()
    cases = {(cell, case): versions(n) for cell, case, n in database.execute("SELECT * FROM cases")}
    return Past(last and last[0], checks, cases)


def _row(history: CheckHistory) -> tuple[str | None, ...]:
    said = failure_document(history.failure)
    numbers = {name: (value.shape, value.numbers) for name, value in history.values.items()}
    texts = (json.dumps(part) if part else None for part in (said, numbers))
    return history.verdict, history.since, history.last_conclusive, history.conclusive_since, *texts


def _details(history: CheckHistory) -> str:
    later_failures = list(map(failure_document, history.later_failures))
    return json.dumps([history.reason, history.drifted_values, later_failures])


def add_run(database: sqlite3.Connection, run: RunResult, now: Past, news: str) -> None:
    """`now` is what the run changes of the past."""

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
    database.executemany(
        f"INSERT OR REPLACE INTO checks VALUES ({CHECK}, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [(*key, *key, *_row(history), number(history.good)) for key, history in now.checks.items()],
    )
    database.executemany(
        f"INSERT OR REPLACE INTO surprises VALUES ({CHECK}, ?)",
        [(*key, _details(history)) for key, history in now.checks.items()],
    )
    database.executemany(
        f"INSERT OR REPLACE INTO results VALUES (?, {CHECK}, ?)",
        ((added.lastrowid, *result.key, result.verdict) for result in run.results),
    )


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
    database: sqlite3.Connection, keys: Iterable[Key], count: int = TIMELINE, until: str | None = None
) -> Timeline:
    runs = _latest(database, count, until)
    verdicts: dict[Key, list[Verdict | None]] = {key: [None] * len(runs) for key in keys}
    checks = database.execute("SELECT id, cell, case_name, name FROM checks")
    rows = {row[0]: verdicts[row[1:]] for row in checks if row[1:] in verdicts}
    named = {verdict.value: verdict for verdict in Verdict}
    for position, run in enumerate(runs):
        for check, verdict in database.execute(
            "SELECT check_id, verdict FROM results WHERE run = ?", run[:1]
        ):
            if check in rows:
                rows[check][position] = named[verdict]
    return Timeline([run[2] for run in runs], verdicts if runs else {})
