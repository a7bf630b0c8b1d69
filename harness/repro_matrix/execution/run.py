"""What every run does: spec, cell, lock, environment, observation, verdict, report."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from repro_matrix.execution.check_results import records_of
from repro_matrix.execution.examine import Examined, Task, on_this_machine
from repro_matrix.execution.judge import unmatched_names
from repro_matrix.execution.logs import Run, RunFolder
from repro_matrix.execution.reuse import ResultCache
from repro_matrix.reports.terminal import tally
from repro_matrix.results.check_result import CheckResult
from repro_matrix.results.documents import dumps, run_document
from repro_matrix.results.run_result import RunResult, Shard, finalize, timestamp, unfinished
from repro_matrix.results.verdict import Verdict
from repro_matrix.session import Session
from repro_matrix.spec.case import Case
from repro_matrix.spec.selection import Selection
from repro_matrix.workflows.options import Options

RESULTS, UNFINISHED = "results.json", "unfinished.json"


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


def tasks_of(work: RunPlan, options: Options) -> list[Task]:
    rules = replace(work.selection, cells=())
    return [
        Task(cell, work.cases, work.checks, rules, options.repeats, warm=not options.cold)
        for cell in work.selection.cells
    ]


def run_cells(session: Session, work: RunPlan, options: Options, cache: ResultCache | None = None) -> Run:
    """With a `cache`, the caller saves the report, since history will add to it."""
    started, folder, monitor = datetime.now(UTC), RunFolder.create(work.logs), options.monitor
    tasks, reused = tasks_of(work, options), dict[str, list[CheckResult]]()
    if cache:
        save(replace(unfinished(), id=folder.path.name), folder.path, UNFINISHED)
        tasks, reused = cache.recall(tasks, options.workers)
    done: dict[str, tuple[Examined, list[CheckResult]]] = {}

    def keep(examined: Examined) -> None:
        cell, records = examined.observed.cell, records_of(examined.results, work.cases, folder, work.command)
        done[cell.id] = examined, records
        for result in examined.results:
            folder.write_log(result)
        if cache:
            cache.keep(examined.observed, records)
        monitor.advance(f"{cell.id}: {work.summary(r.verdict for r in records) or 'no check applies'}")

    if tasks:
        monitor.begin(len(tasks), "cells")
        (options.executor or on_this_machine(options.workers))(session, tasks, keep)
    finished = [done[task.cell.id][0] for task in tasks]
    order, records = {case.id: position for position, case in enumerate(work.cases)}, list[CheckResult]()
    for cell in work.selection.cells:
        fresh = done[cell.id][1] if cell.id in done else []
        records += sorted([*fresh, *reused.get(cell.id, ())], key=lambda record: order[record.case])
    # A --check may name a test that only the cells of another shard, or of another day, have.
    globs = () if reused or work.shard else work.checks
    mistake = next(unmatched_names([each.observed for each in finished], work.cases, globs), None)
    answered = {record.case for record in records}
    report = RunResult(
        folder.path.name,
        timestamp(started),
        records,
        mistake.exit_status if mistake else 0,
        str(mistake or ""),
        unsuited=[] if work.checks else [case.id for case in work.cases if case.id not in answered],
        strict=options.strict,
        shard=work.shard,
        folder=folder.path,
    )
    run = Run([result for each in finished for result in each.results], folder, finalize(report), mistake)
    if not cache:
        save(run.report, folder.path)
    return run


def save(report: RunResult, folder: Path, name: str = RESULTS) -> None:
    """Whole or absent, since `repro report` takes the newest for the last run."""
    draft = folder / f"{name}.draft"
    draft.write_text(dumps(run_document(report)), encoding="utf-8")
    draft.replace(folder / name)
    if name == RESULTS:
        (folder / UNFINISHED).unlink(missing_ok=True)
