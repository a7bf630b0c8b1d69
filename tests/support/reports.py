"""Reads a report's text as the command would, without an index."""

import textwrap

from repro_matrix.issue.text.reading import read
from repro_matrix.issue.text.report import Post, Report


def reading_of(text):
    return read(Report.of("report.md", [Post(textwrap.dedent(text))]))
