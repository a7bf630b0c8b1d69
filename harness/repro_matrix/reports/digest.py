"""What the formats say alike about a report: its headline, its counts, and its failures, each told once."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from more_itertools import map_reduce

from repro_matrix.reports import unrun
from repro_matrix.reports.terminal import printable
from repro_matrix.results.check_result import CheckResult
from repro_matrix.results.news import Change, Move
from repro_matrix.results.run_result import RunResult
from repro_matrix.results.verdict import Verdict

BY_URGENCY = sorted(Verdict, key=lambda verdict: verdict.urgency)


def legible(text: str) -> str:
    """Without what UTF-8 or XML cannot hold."""
    if text.isprintable():
        return text
    return re.sub("[\ud800-\udfff\ufffe\uffff]", "\ufffd", printable(text))


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def moment(time: str) -> str:
    return re.sub(r"T(\d\d:\d\d):\d\d(\.\d+)?Z$", r" \1 UTC", time)


def counts(results: Iterable[CheckResult]) -> dict[Verdict, int]:
    found = Counter(result.verdict for result in results)
    return {verdict: found[verdict] for verdict in BY_URGENCY if found[verdict]}


def by_cell(results: Iterable[CheckResult]) -> dict[str, list[CheckResult]]:
    return map_reduce(results, lambda result: result.cell)


def rate(result: CheckResult) -> str:
    return f"in {result.surprises} of {result.runs} runs" if result.runs > 1 and result.surprises else ""


def problem(report: RunResult) -> str:
    """Why the run is not a success, where no result says so."""
    if report.error:
        return report.error
    if report.exit_status == 0 or any(result.is_surprise for result in report.results):
        return ""
    skipped = sum(result.verdict is Verdict.SKIPPED for result in report.results)
    if skipped == len(report.results):
        return "No check ran, which is not a success."
    if report.strict and skipped:
        return "Under --strict, a skip is not a success."
    return f"The run ended with status {report.exit_status}."


def new_failures(report: RunResult) -> list[Change]:
    """With every surprise that the news leaves out, so that none goes untold."""
    told = {change.result.key for change in (*report.news.failures, *report.news.known)}
    untold = [Change(r, None) for r in report.results if r.verdict.exit_status and r.key not in told]
    return [*report.news.failures, *untold]


def headline(report: RunResult) -> str:
    warning = "" if report.exit_status else unrun.warning(report.results)
    return _headline(report) + f", but {warning}" * bool(warning)


def _headline(report: RunResult) -> str:
    news, new = report.news, len(new_failures(report))
    parts = [
        new and counted(new, "new failure" if news.since else "surprise"),
        news.recoveries and counted(len(news.recoveries), "recovery", "recoveries"),
        news.drifts and counted(len(news.drifts), "drifted value"),
        news.gone and counted(len(news.gone), "check") + " gone",
        news.known and counted(len(news.known), "known failure"),
    ]
    said = ", ".join(str(part) for part in parts if part)
    if problem(report):
        return "Not a complete run" + f": {said}" * bool(said)
    if new:
        return said
    if news.known or news.gone:
        return f"No new failures: {said}"
    return "All as expected" + f": {said}" * bool(said) if report.results else "No check ran"


@dataclass(frozen=True)
class Story:
    """Results that fail in one way, after the same moves. The first speaks for all."""

    changes: Sequence[Change]
    releases: Sequence[Move]
    """Those of its moves that `latest` picked up: the first to suspect."""
    others: Sequence[Move]

    @property
    def first(self) -> Change:
        return self.changes[0]


def _likeness(change: Change) -> Hashable:
    result = change.result
    if result.cell_failed:
        return result.reason
    return result.verdict, str(result.failure or result.reason), change.cause, tuple(change.moved)


def stories(report: RunResult, changes: Iterable[Change]) -> list[Story]:
    released = {(move.package, move.after) for move in report.news.releases}
    found = []
    for group in map_reduce(changes, _likeness).values():
        moved = group[0].moved
        releases = [move for move in moved if (move.package, move.after) in released]
        found.append(Story(group, releases, [move for move in moved if move not in releases]))
    return sorted(found, key=lambda s: (BY_URGENCY.index(s.first.result.verdict), -len(s.changes)))


def moved_packages(report: RunResult) -> dict[Move, list[str]]:
    """With the cells where each moved. New releases are told apart from these."""
    news = report.news
    pairs = (
        (move, cell) for cell, moves in news.moves.items() for move in moves if move not in news.releases
    )
    return map_reduce(pairs, lambda pair: pair[0], lambda pair: pair[1])
