"""The last results of each case in each cell, kept as the cell finishes, for `--changed` and `--resume`."""

import sqlite3
import zlib
from collections.abc import Iterable


def keep(database: sqlite3.Connection, cell: str, case: str, inputs: str, results: str) -> None:
    """They count as an interrupted run's until `complete` says otherwise."""
    row = (cell, case, inputs, zlib.compress(results.encode(), 1))
    database.execute("INSERT OR REPLACE INTO finished VALUES (?, ?, ?, 1, ?)", row)


def forget(database: sqlite3.Connection, cell: str, case: str) -> None:
    database.execute("DELETE FROM finished WHERE cell = ? AND case_name = ?", (cell, case))


def complete(database: sqlite3.Connection, pairs: Iterable[tuple[str, str]]) -> None:
    """Takes cells and cases."""
    database.executemany("UPDATE finished SET interrupted = 0 WHERE cell = ? AND case_name = ?", pairs)


def find(database: sqlite3.Connection, cell: str, case: str, inputs: str, *, interrupted: bool) -> str | None:
    """With `interrupted`, only what a run left that never ended."""
    query = (
        "SELECT results FROM finished WHERE cell = ? AND case_name = ? AND inputs = ? AND interrupted >= ?"
    )
    found = database.execute(query, (cell, case, inputs, interrupted)).fetchone()
    return zlib.decompress(found[0]).decode() if found else None
