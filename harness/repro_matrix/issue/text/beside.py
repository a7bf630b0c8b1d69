"""The script or notebook that a report names, and that lies in its folder."""

import re

from more_itertools import unique_everseen

from repro_matrix.issue.text.files import MAX_FILES, read_beside
from repro_matrix.issue.text.notebooks import as_markdown
from repro_matrix.issue.text.report import Report

NAME = re.compile(r"(?<![\w.-])\w[\w.-]{0,100}\.(?:py|ipynb)\b", re.ASCII)


def named_files(report: Report, suffix: str) -> list[str]:
    """Those of the reporter's names that end so. A frame in a library names no file of theirs."""
    texts = (line.text[:2000] for line in report.lines if line.by_reporter and "-packages" not in line.text)
    names = (name for text in texts if suffix in text for name in NAME.findall(text) if name.endswith(suffix))
    return list(unique_everseen(names))[:MAX_FILES]


def notebook_beside(report: Report) -> str:
    """As Markdown. Empty if there is none."""
    for name in named_files(report, ".ipynb"):
        if (data := read_beside(report.folder, name)) is not None:
            return as_markdown(data, f"{report.folder}/{name}")
    return ""
