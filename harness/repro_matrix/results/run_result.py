"""All that is shown of a run, or of several shards as one. Every format is made from this alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from repro_matrix.results.check_result import CheckResult
from repro_matrix.results.drift import across_cells
from repro_matrix.results.news import News, Timeline
from repro_matrix.results.verdict import exit_status


@dataclass(frozen=True)
class Shard:
    index: int
    count: int
    plan: str
    """A hash of what was split. Shards belong together only if it is the same."""
    positions: Sequence[int]
    """Of its cells, among those of all the shards."""
    cells: Sequence[str]


@dataclass(frozen=True)
class RunResult:
    id: str
    started: str
    """In UTC, as 2026-01-31T02:00:00Z. So is every time in `news` and `timeline`."""
    results: Sequence[CheckResult]
    """In the matrix's order of cells."""
    exit_status: int
    error: str = ""
    """What is wrong with the run as a whole, such as a missing shard. No format may show green beside it."""
    news: News = field(default_factory=News)
    timeline: Timeline = field(default_factory=Timeline)
    """Empty where no history is kept."""
    unsuited: Sequence[str] = ()
    """The cases that have no result, since no cell met their needs."""
    strict: bool = False
    shard: Shard | None = None
    folder: Path | None = None
    """Where its logs are."""


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def without_results(error: str) -> RunResult:
    """Stands where a run's report would, or an earlier one, which may be green, would pass for it."""
    return RunResult("none", timestamp(datetime.now(UTC)), [], 3, error)


def unfinished() -> RunResult:
    return without_results("this run has not finished. If it was stopped, `repro run --resume` completes it.")


def finalize(report: RunResult) -> RunResult:
    """With its values compared across cells, and its status. A shard leaves the values to the merge."""
    results = report.results if report.shard else across_cells(report.results)
    status = exit_status((result.verdict for result in results), strict=report.strict)
    if report.exit_status == 2 or (report.shard and not report.shard.cells):
        status = 2 if report.exit_status == 2 else 0
    return replace(report, results=results, exit_status=status or 3 * bool(report.error))
