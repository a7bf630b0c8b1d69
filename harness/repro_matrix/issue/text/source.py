"""Where a report comes from: a file, standard input or a GitHub issue."""

import re
import sys
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path

from repro_matrix.errors import ConfigError
from repro_matrix.issue.text.cleanup import MAX_BYTES, too_large
from repro_matrix.issue.text.github import read_issue
from repro_matrix.issue.text.notebooks import MAX_NOTEBOOK, as_markdown, is_notebook
from repro_matrix.issue.text.report import Post, Report
from repro_matrix.issue.text.script import Script
from repro_matrix.monitor import Monitor
from repro_matrix.spec.text import decode


def _read_file(name: str, place: str) -> tuple[str, bool]:
    """Its text, and whether that was made from a notebook."""
    try:
        with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as file:
            data = file.read(MAX_NOTEBOOK + 1)
    except OSError as error:
        raise ConfigError(f"{place}: cannot be read: {error.strerror}. Give the path of a file.") from error
    if is_notebook(name, data):
        return as_markdown(data, place), True
    if len(data) > MAX_BYTES:
        raise too_large(place)
    return decode(data, place, "replace"), False


def read_script(name: str) -> Script:
    """The file that `--script` names."""
    text, from_notebook = _read_file(name, f"--script {name}")
    if from_notebook:
        return Script("", "--script", notebook=text)
    return Script(text, "--script", is_reporters=False)


def read_report(name: str, monitor: Monitor) -> Report:
    if re.match(r"https?://", name, re.IGNORECASE):
        return read_issue(name, monitor)
    place = "standard input" if name == "-" else name
    report = Report.of(place, [Post(_read_file(name, place)[0])])
    if not any(line.text for line in report.lines):
        raise ConfigError(f"{place}: is empty. Paste the report into it.")
    return replace(report, date=_mailed(report), folder=None if name == "-" else Path(name).parent)


def _mailed(report: Report) -> datetime | None:
    for line in report.lines[:30]:
        if line.text.startswith("Date: "):
            try:
                date = parsedate_to_datetime(line.text.removeprefix("Date: "))
            except (ValueError, OverflowError):
                return None
            return date.replace(tzinfo=date.tzinfo or UTC) if 2000 <= date.year < 3000 else None
    return None
