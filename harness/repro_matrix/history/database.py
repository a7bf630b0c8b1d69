"""`.repro/history.sqlite`: its tables and its version. Every write is one transaction."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from repro_matrix.errors import BrokenError

FILE = "history.sqlite"
VERSION = 2
"""Kept as SQLite's user_version. A later one must migrate this one."""
TABLES = """
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, started TEXT NOT NULL, exit_status INTEGER NOT NULL,
    news TEXT NOT NULL
);
CREATE TABLE versions (id INTEGER PRIMARY KEY, packages TEXT NOT NULL UNIQUE);
CREATE TABLE cases (
    cell TEXT NOT NULL, name TEXT NOT NULL, versions INTEGER NOT NULL REFERENCES versions,
    PRIMARY KEY (cell, name)
);
CREATE TABLE checks (
    id INTEGER PRIMARY KEY, cell TEXT NOT NULL, case_name TEXT NOT NULL, name TEXT NOT NULL,
    verdict TEXT, since TEXT, told TEXT, told_since TEXT, failure TEXT, numbers TEXT,
    good_versions INTEGER REFERENCES versions,
    UNIQUE (cell, case_name, name)
);
CREATE TABLE results (
    run INTEGER NOT NULL REFERENCES runs, check_id INTEGER NOT NULL REFERENCES checks, verdict TEXT NOT NULL,
    PRIMARY KEY (run, check_id)
) WITHOUT ROWID;
CREATE TABLE finished (
    cell TEXT NOT NULL, case_name TEXT NOT NULL, inputs TEXT NOT NULL, interrupted INTEGER NOT NULL,
    results BLOB NOT NULL,
    PRIMARY KEY (cell, case_name)
)"""
"""Those of version 1."""
ADDED_IN_2 = "TABLE surprises (check_id INTEGER PRIMARY KEY, details TEXT NOT NULL)"


@contextmanager
def transaction(folder: Path, *, write: bool) -> Iterator[sqlite3.Connection]:
    """A reader finds an empty history where there is no file, and leaves none."""
    path = folder / FILE
    try:
        source = path if write or path.exists() else ":memory:"
        with closing(sqlite3.connect(source, timeout=120, isolation_level=None)) as database:
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            _prepare(database, path, write=write)
            yield database
            database.execute("COMMIT")
    except sqlite3.Error as error:
        remedy = "Restore it, or move it away to start afresh."
        if isinstance(error, sqlite3.OperationalError):
            remedy = "Check that its folder is writable, and has room."
        raise BrokenError(f"{path}: {error}. {remedy}") from error


def _prepare(database: sqlite3.Connection, path: Path, *, write: bool) -> None:
    """Bring the tables up to date. A reader leaves an older file as it is, since it may be read-only."""
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > VERSION:
        raise BrokenError(
            f"{path}: is in format {version}, and this release reads {VERSION}. Upgrade repro-matrix."
        )
    if not version:
        for table in TABLES.split(";"):
            database.execute(table)
    if version == 1 and not write:
        database.execute(f"CREATE TEMPORARY {ADDED_IN_2}")
    elif version < VERSION:
        database.execute(f"CREATE {ADDED_IN_2}")
        database.execute(f"PRAGMA user_version = {VERSION}")
