"""`repro run`: a matrix's cells, or one shard of them, set against the runs before."""

from dataclasses import dataclass, replace
from glob import escape
from pathlib import Path

from repro_matrix.errors import ConfigError
from repro_matrix.execution.artifacts import copy_artifacts
from repro_matrix.execution.inputs import plan_key, shard_inputs
from repro_matrix.execution.reuse import ResultCache, Reuse
from repro_matrix.execution.run import RunPlan, run_cells
from repro_matrix.execution.shards import split
from repro_matrix.history.commits import with_commits, working_commits
from repro_matrix.history.record import compared, recorded
from repro_matrix.monitor import Monitor
from repro_matrix.results.run_result import RunResult, Scope, Shard
from repro_matrix.spec.case import Case
from repro_matrix.spec.pytest_arguments import (
    COVERAGE_FILES,
    artifact_glob,
    check_arguments,
    files_named_in,
    ignored_arguments,
)
from repro_matrix.spec.selection import Filters
from repro_matrix.workflows.options import Options, open_matrix


@dataclass(frozen=True)
class RunOptions:
    shard: tuple[int, int] | None = None
    reuse: Reuse = None
    bisect: bool = False
    arguments: tuple[str, ...] = ()
    """For pytest."""
    artifacts: tuple[str, ...] = ()
    artifacts_to: Path | None = None


def run(path: Path, filters: Filters, asked: RunOptions, options: Options) -> RunResult:
    _check(asked, options.monitor)
    with open_matrix(path, filters, options, accepting=True) as (session, work):
        work = replace(work, cases=[_as_asked(case, asked) for case in work.cases])
        environments = {cell.id: cell.environment for cell in work.selection.cells}
        if asked.shard:
            work = _shard_of(work, *asked.shard)
        cache = ResultCache(session, work.logs, work.cases, (work.checks, options.cold), asked.reuse)
        commits = working_commits(work.selection.cells)
        finished = run_cells(session, work, options, cache)
        report = replace(finished.report, scope=_scope(work, filters, asked, finished.report))
        report = with_commits(report, commits, work.selection.cells, session)
        if report.shard:
            ran = {environments[result.cell].id for result in report.results if result.python}
            distinct = list({each.id: each for each in environments.values()}.values())
            report = replace(report, shard=replace(report.shard, inputs=shard_inputs(session, distinct, ran)))
        if asked.bisect or asked.shard:
            news = compared(report, work.logs)
            report = replace(report, news=news)
            if asked.bisect:
                from repro_matrix.search.nightly import with_causes  # most runs need none of the search

                report = replace(report, news=with_causes(news, session, work.selection.cells, work.cases))
        if not asked.shard:  # `repro report` adds the shards, as one run
            report = recorded(report, work.logs, options.monitor)
        finished.folder.save(report)
        cache.complete(report.results)
        if asked.artifacts_to:
            copy_artifacts(report.results, work.logs, asked.artifacts_to)
        return report


def _check(asked: RunOptions, monitor: Monitor) -> None:
    """Before the work, so that an hour's results are not lost to a typing slip."""
    check_arguments(asked.arguments)
    if asked.arguments and asked.reuse:
        raise ConfigError(
            f"--{asked.reuse} cannot reuse results for other arguments to pytest. Leave one out."
        )
    for argument in ignored_arguments(asked.arguments):
        monitor.note(f"pytest's {argument} is ignored, since every test must have a result.")
    try:
        for glob in asked.artifacts:
            artifact_glob(glob)
    except ValueError as error:
        raise ConfigError(f"--artifact: {error}") from error
    if asked.artifacts_to:
        try:
            asked.artifacts_to.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            message = f"--artifacts-to {asked.artifacts_to}: {error.strerror}. Choose another folder."
            raise ConfigError(message) from error


def _as_asked(case: Case, asked: RunOptions) -> Case:
    coverage = [
        f"{folder}/{name}" for folder in {".", escape(case.settings.workdir)} for name in COVERAGE_FILES
    ]
    globs = (*sorted(coverage), *case.settings.artifacts, *asked.artifacts, *files_named_in(asked.arguments))
    return replace(case, pytest_arguments=asked.arguments, artifacts=globs)


def _scope(work: RunPlan, filters: Filters, asked: RunOptions, report: RunResult) -> Scope:
    cells = [cell.id for cell in work.selection.cells]
    if filters.profiles:  # a profile may still turn a cell away once it is locked
        cells = list(dict.fromkeys(result.cell for result in report.results))
    cases = [case.id for case in work.cases] if filters.cases else []
    return Scope(cells, cases, list(filters.checks), list(asked.arguments))


def _shard_of(work: RunPlan, index: int, count: int) -> RunPlan:
    cells = work.selection.cells
    shards = split(cells, count)
    own = {position: cell for position, cell in enumerate(cells) if shards[cell.id] == index}
    plan = plan_key(
        [cell.environment for cell in cells], [cell.id for cell in cells], work.cases, work.checks
    )
    shard = Shard(index, count, plan, list(own), [cell.id for cell in own.values()])
    return replace(work, selection=replace(work.selection, cells=list(own.values())), shard=shard)
