"""What every run does: spec, cell, lock, environment, observation, verdict, result."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from repro_matrix.errors import ConfigError
from repro_matrix.execution.artifacts import with_artifacts
from repro_matrix.execution.check_results import log_results
from repro_matrix.execution.examine import Examined, Executor, Task, on_this_machine
from repro_matrix.execution.judge import unmatched_names
from repro_matrix.execution.logs import UNFINISHED, RunFolder
from repro_matrix.execution.observe import CellObservation
from repro_matrix.execution.reuse import ResultCache
from repro_matrix.results.check_result import CheckResult
from repro_matrix.results.run_result import RunResult, Shard, finalize, timestamp, unfinished
from repro_matrix.results.verdict import Verdict, tally
from repro_matrix.session import Session
from repro_matrix.spec.case import Case
from repro_matrix.spec.selection import Selection
from repro_matrix.system.owners import claimed
from repro_matrix.system.threads import default_jobs


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    jobs: int | None = None
    strict: bool = False
    cold: bool = False
    repeats: int = 0
    executor: Executor | None = None
    """None is this machine."""

    @property
    def workers(self) -> int:
        return self.jobs or default_jobs()


@dataclass(frozen=True)
class RunPlan:
    selection: Selection
    cases: Sequence[Case]
    checks: Sequence[str]
    logs: Path
    command: Sequence[str]
    summary: Callable[[Iterable[Verdict]], str] = tally
    """What is said of a cell as it finishes."""
    shard: Shard | None = None
    never_run: Sequence[str] = ()
    """The checks whose `needs` no cell of the whole matrix meets."""


@dataclass(frozen=True)
class Run:
    report: RunResult
    cells: Mapping[str, CellObservation]
    """By id: what was seen in each cell that was not reused."""
    folder: RunFolder
    error: ConfigError | None = None
    """A mistake that only running could reveal."""


def tasks_of(plan: RunPlan, settings: RunSettings) -> list[Task]:
    rules = replace(plan.selection, cells=())
    return [
        Task(cell, plan.cases, plan.checks, rules, settings.repeats, warm=not settings.cold)
        for cell in plan.selection.cells
    ]


def run_cells(
    session: Session, plan: RunPlan, settings: RunSettings, cache: ResultCache | None = None
) -> Run:
    """Run the plan, and save its results. With a `cache` the caller saves them, after adding the news."""
    started, folder = datetime.now(UTC), RunFolder.create(plan.logs)
    session.store.holds.enter_context(claimed(folder.path))
    tasks, reused = tasks_of(plan, settings), dict[str, list[CheckResult]]()
    if cache:
        folder.save(replace(unfinished(), id=folder.path.name), UNFINISHED)
        tasks, reused = cache.recall(tasks, settings.workers)
    observed: dict[str, CellObservation] = {}
    fresh: dict[str, list[CheckResult]] = {}

    def keep(examined: Examined) -> None:
        cell = examined.observed.cell.id
        observed[cell] = examined.observed
        fresh[cell] = log_results(examined, plan.cases, session.backend.name, folder, plan.command)
        fresh[cell] = with_artifacts(fresh[cell], examined.observed.artifacts, folder, session.monitor)
        if cache:
            cache.keep(examined.observed, fresh[cell])
        summary = plan.summary(result.verdict for result in fresh[cell])
        session.monitor.advance(f"{cell}: {summary or 'no check applies'}")

    if tasks:
        session.monitor.begin(len(tasks), "cells")
        (settings.executor or on_this_machine(settings.workers))(session, tasks, keep)

    order, results = {case.id: position for position, case in enumerate(plan.cases)}, list[CheckResult]()
    for cell in plan.selection.cells:
        results += sorted([*fresh.get(cell.id, ()), *reused.get(cell.id, ())], key=lambda r: order[r.case])
    # A --check may name a test that only the cells of another shard, or of another day, have.
    globs = () if reused or plan.shard else plan.checks
    mistake = next(unmatched_names([observed[task.cell.id] for task in tasks], plan.cases, globs), None)
    answered = {result.case for result in results}
    # pytest's arguments may be why a case has no result.
    silent = [case.id for case in plan.cases if case.id not in answered and not case.pytest_arguments]
    unsuited = [*silent, *plan.never_run]
    report = finalize(
        RunResult(
            folder.path.name,
            timestamp(started),
            results,
            mistake.exit_status if mistake else 0,
            str(mistake or ""),
            unsuited=[] if plan.checks else unsuited,
            strict=settings.strict,
            shard=plan.shard,
            folder=folder.path,
        )
    )
    report = replace(report, results=list(map(folder.with_final_log, report.results)))
    if not cache:
        folder.save(report)
    return Run(report, observed, folder, mistake)
