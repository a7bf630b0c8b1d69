"""All that is shown of a run, or of several shards as one. Every format is made from this alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from repro_matrix.errors import BrokenError, ConfigError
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
    inputs: Mapping[str, str] = field(default_factory=dict)
    """A hash of each lock and data folder that its machine had. Shards must agree on those they share."""


@dataclass(frozen=True)
class Scope:
    """What a run was asked for. A check within it that has no result is gone."""

    cells: Sequence[str]
    cases: Sequence[str] = ()
    """Their ids. Empty for all."""
    checks: Sequence[str] = ()
    """Globs. Empty for all."""
    arguments: Sequence[str] = ()
    """For pytest. They may choose any tests and change any outcome, so nothing is learnt from such a run."""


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
    scope: Scope | None = None
    folder: Path | None = None
    """Where its logs are."""

    @property
    def has_arguments(self) -> bool:
        return bool(self.scope and self.scope.arguments)


def timestamp(moment: datetime) -> str:
    """Write a time in UTC, with its zone: uv reads a bare date in the local one."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def without_results(error: str) -> RunResult:
    """Stands where a run's report would, or an earlier one, which may be green, would pass for it."""
    return RunResult("none", timestamp(datetime.now(UTC)), [], 3, error)


def unfinished() -> RunResult:
    return without_results("this run has not finished. If it was stopped, `repro run --resume` completes it.")


def finalize(run: RunResult) -> RunResult:
    """Compare values across cells, and set the exit status. Logs, JSON and bundles all take these verdicts.

    A shard leaves the values to the merge. Status 2, for a mistake of the user's, stands.
    """
    results = run.results if run.shard else across_cells(run.results)
    status = exit_status((result.verdict for result in results), strict=run.strict)
    if run.exit_status == ConfigError.exit_status:
        status = run.exit_status
    elif run.shard and not run.shard.cells:
        status = 0
    if run.error and not status:
        status = BrokenError.exit_status
    return replace(run, results=results, exit_status=status)
