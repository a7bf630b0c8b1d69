"""Reads a report's text as the command would, without an index."""

import textwrap

from repro_matrix.issue.text.reading import read
from repro_matrix.issue.text.report import Post, Report
from repro_matrix.results.observation import Observation


def reading_of(text, script=None, command=None):
    return read(Report.of("report.md", [Post(textwrap.dedent(text))]), script, command)


def verdict_of(reading, printed="", warnings=()):
    """What a run that ends well, with this output, says about the report."""
    matcher = reading.failure_matcher
    seen = matcher.with_failure(Observation("c", "repro.py", printed=printed, warnings=tuple(warnings)))
    if matcher.matches(seen):
        return "reproduced"
    return "incomplete" if matcher.question_about_pass([seen]) else "not-reproduced"
