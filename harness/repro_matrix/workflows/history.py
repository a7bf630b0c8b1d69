"""Sets a report against the history, and adds it there; and `repro history`."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from repro_matrix.agent.names import selects
from repro_matrix.errors import BrokenError, ConfigError
from repro_matrix.history import runs
from repro_matrix.history.compare import Past, compare
from repro_matrix.history.database import transaction
from repro_matrix.history.news import News, Timeline
from repro_matrix.monitor import Monitor
from repro_matrix.reports.news_document import causes_in, news_document, news_from
from repro_matrix.reports.report import Report
from repro_matrix.spec.selection import Filters, matching, unmatched_check


def folder_of(matrix: Path) -> Path:
    return (matrix if matrix.is_dir() else matrix.parent) / ".repro"


def _compare(report: Report, database: sqlite3.Connection) -> tuple[News, Past]:
    """A cause stays with its failure: from a shard into the merged run, and from night to night."""
    news, now = compare(report.records, report.started, runs.read_past(database))
    found = {c.record.key: c.cause for c in (*report.news.failures, *report.news.known) if c.cause}
    last = runs.last_news(database) if news.known else None
    kept = (causes_in(json.loads(last)) if last else {}) | found
    failures = [replace(change, cause=found.get(change.record.key)) for change in news.failures]
    known = [replace(change, cause=kept.get(change.record.key)) for change in news.known]
    return replace(news, failures=failures, known=known), now


def compared(report: Report, folder: Path) -> News:
    """Without adding the run."""
    try:
        with transaction(folder, write=False) as database:
            return _compare(report, database)[0]
    except BrokenError:
        return report.news  # whatever writes to the history says why


def recorded(report: Report, folder: Path, monitor: Monitor) -> Report:
    """With its news and timeline. A run that is there already is not added twice."""
    try:
        with transaction(folder, write=True) as database:
            if text := runs.news_of(database, report.id):
                news = news_from(json.loads(text), report.records)
            else:
                news, now = _compare(report, database)
                entry = runs.Entry(report.id, report.started, report.exit_status, {})
                runs.add_run(database, entry, report.records, now, json.dumps(news_document(news)))
    except BrokenError as error:
        monitor.note(f"This run is not in the history, and is compared with nothing: {error}")
        return report
    return with_timeline(replace(report, news=news), folder)


def is_recorded(report: Report, folder: Path) -> bool:
    with transaction(folder, write=False) as database:
        return runs.news_of(database, report.id) is not None


def with_timeline(report: Report, folder: Path) -> Report:
    """Up to that run, if the history has it."""
    try:
        with transaction(folder, write=False) as database:
            keys = (record.key for record in report.records)
            return replace(report, timeline=runs.read_timeline(database, keys, until=report.id))
    except BrokenError:
        return report


@dataclass(frozen=True)
class Listing:
    runs: Sequence[runs.Entry]
    timeline: Timeline
    """Of the checks that the filters name; with none, of those that ever surprised in these runs."""


def history(matrix: Path, filters: Filters, limit: int) -> Listing:
    with transaction(folder_of(matrix), write=False) as database:
        entries, keys = runs.read_entries(database, limit), runs.read_keys(database)
        if not entries:
            raise ConfigError(
                f"{folder_of(matrix)}: no run is on record. Type `repro run`, or name a matrix with -f."
            )
        for flag, globs, part in (("--cell", filters.cells, 0), ("--case", filters.cases, 1)):
            names = list(dict.fromkeys(key[part] for key in keys))
            chosen = {name for glob in globs for name in matching(names, glob, str, flag)}
            keys = [key for key in keys if not globs or key[part] in chosen]
        for glob in filters.checks:
            if not any(selects(glob, key[2]) for key in keys):
                raise unmatched_check(glob, (key[2] for key in keys))
        keys = [key for key in keys if any(selects(glob, key[2]) for glob in filters.checks or ["*"])]
        timeline = runs.read_timeline(database, keys, limit)
    named = filters != Filters()
    rows = {
        k: row for k, row in timeline.verdicts.items() if any(v and (named or v.exit_status) for v in row)
    }
    return Listing(entries, Timeline(timeline.runs, rows))
