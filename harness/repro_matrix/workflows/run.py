"""`repro run`: spec, cell, lock, environment, observation, verdict, report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from repro_matrix.execution.examine import Examined, Task, on_this_machine
from repro_matrix.execution.lab import Lab
from repro_matrix.execution.results import Result, unmatched_names
from repro_matrix.outcomes.verdict import exit_status
from repro_matrix.reports.documents import dumps, run_document
from repro_matrix.reports.run_folder import Run, RunFolder
from repro_matrix.reports.terminal import tally
from repro_matrix.spec.case import Case
from repro_matrix.spec.selection import Filters, Selection, select_cells
from repro_matrix.workflows.project import Options, open_project


@dataclass(frozen=True)
class Work:
    selection: Selection
    cases: Sequence[Case]
    checks: Sequence[str]
    logs: Path
    command: Sequence[str]
    summary: Callable[[Sequence[Result]], str] = tally
    """What is said of a cell as it finishes."""


def run(path: Path, filters: Filters, options: Options) -> Run:
    return carry_out(*matrix_work(path, filters, options), options)


def matrix_work(path: Path, filters: Filters, options: Options) -> tuple[Lab, Work]:
    project = open_project(path, filters, options, needs_cases=True)
    lab = options.lab(project.locks)
    selection = select_cells(project.matrix, filters, lab.platform)
    matrix = project.matrix.path
    command = [
        "repro",
        "run",
        *([] if matrix == Path("matrix.yaml") else ["-f", str(matrix)]),
        *options.flags,
    ]
    return lab, Work(selection, project.cases, filters.checks, matrix.parent / ".repro", command)


def tasks_of(work: Work, options: Options) -> list[Task]:
    rules = replace(work.selection, cells=())
    return [
        Task(cell, work.cases, work.checks, rules, options.repeats, warm=not options.cold)
        for cell in work.selection.cells
    ]


def carry_out(lab: Lab, work: Work, options: Options) -> Run:
    folder, monitor = RunFolder.create(work.logs), options.monitor

    done: dict[str, Examined] = {}

    def keep(examined: Examined) -> None:
        cell = examined.visit.cell
        done[cell.id] = examined
        for result in examined.results:
            folder.write_log(result)
        monitor.advance(f"{cell.id}: {work.summary(examined.results) or 'no check applies'}")

    cells = work.selection.cells
    monitor.begin(len(cells), "cells")
    (options.executor or on_this_machine(options.workers))(lab, tasks_of(work, options), keep)
    results = [result for cell in cells for result in done[cell.id].results]
    mistake = next(unmatched_names([each.visit for each in done.values()], work.cases, work.checks), None)
    status = (
        mistake.exit_status if mistake else exit_status((r.verdict for r in results), strict=options.strict)
    )
    answered = {result.seen.case for result in results}
    unsuited = [] if work.checks else [case.id for case in work.cases if case.id not in answered]
    finished = Run(results, folder, work.command, status, mistake, unsuited)
    (folder.path / "results.json").write_text(dumps(run_document(finished)), encoding="utf-8")
    return finished
