"""Compares a run with the history, and adds it there."""

import json
import sqlite3
from dataclasses import replace
from pathlib import Path

from repro_matrix.errors import BrokenError
from repro_matrix.history import runs
from repro_matrix.history.compare import Past, compare
from repro_matrix.history.database import transaction
from repro_matrix.monitor import Monitor
from repro_matrix.results.news import News
from repro_matrix.results.news_document import StoredNews, news_document
from repro_matrix.results.run_result import RunResult


def folder_of(matrix: Path) -> Path:
    return (matrix if matrix.is_dir() else matrix.parent) / ".repro"


def _compare(report: RunResult, database: sqlite3.Connection, ids: runs.CheckIds) -> tuple[News, Past]:
    """A cause stays with its failure: from a shard into the merged run, and from night to night."""
    scope = None if report.has_arguments else report.scope
    news, now = compare(report.results, report.started, runs.read_past(database, ids), scope)
    found = {c.result.key: c.cause for c in (*report.news.failures, *report.news.known) if c.cause}
    last = runs.last_news(database) if news.known else None
    kept = (StoredNews(**json.loads(last)).causes() if last else {}) | found
    failures = [replace(change, cause=found.get(change.result.key)) for change in news.failures]
    known = [replace(change, cause=kept.get(change.result.key)) for change in news.known]
    return replace(news, failures=failures, known=known), now


def compared(report: RunResult, folder: Path) -> News:
    """Without adding the run."""
    try:
        with transaction(folder, write=False) as database:
            return _compare(report, database, runs.read_ids(database))[0]
    except BrokenError:
        return report.news  # whatever writes to the history says why


def recorded(report: RunResult, folder: Path, monitor: Monitor) -> RunResult:
    """With its news and timeline. A run that is there already is not added twice."""
    if report.has_arguments:
        monitor.note("This run has arguments for pytest, so it is not added to the history.")
        return replace(report, news=compared(report, folder))
    try:
        with transaction(folder, write=True) as database:
            ids = runs.read_ids(database)
            if text := runs.news_of(database, report.id):
                news = StoredNews(**json.loads(text)).about(report.results)
            else:
                news, now = _compare(report, database, ids)
                runs.add_run(database, ids, report, now, json.dumps(news_document(news)))
            keys = (result.key for result in report.results)
            timeline = runs.read_timeline(database, keys, until=report.id, ids=ids)
    except BrokenError as error:
        monitor.note(f"This run is not in the history, and is compared with nothing: {error}")
        return report
    return replace(report, news=news, timeline=timeline)


def is_overtaken(report: RunResult, started: str, folder: Path) -> bool:
    """Whether the history lacks this run, and its last one began after `started`."""
    try:
        with transaction(folder, write=False) as database:
            last = runs.last_started(database)
            return last is not None and last > started and runs.news_of(database, report.id) is None
    except BrokenError:
        return False  # whatever writes to the history says why


def with_timeline(report: RunResult, folder: Path) -> RunResult:
    """Up to that run, if the history has it."""
    try:
        with transaction(folder, write=False) as database:
            keys = (record.key for record in report.results)
            return replace(report, timeline=runs.read_timeline(database, keys, until=report.id))
    except BrokenError:
        return report
