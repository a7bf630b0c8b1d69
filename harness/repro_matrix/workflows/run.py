"""`repro run`: spec, cell, lock, environment, observation, verdict, report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from repro_matrix.execution.lab import Lab
from repro_matrix.execution.observe import Visit, observe
from repro_matrix.execution.results import Result, results_of, unmatched_names
from repro_matrix.execution.schedule import in_parallel, spread
from repro_matrix.outcomes.verdict import exit_status
from repro_matrix.reports.documents import dumps, run_document
from repro_matrix.reports.run_folder import Run, RunFolder
from repro_matrix.reports.terminal import tally
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Cell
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


def carry_out(lab: Lab, work: Work, options: Options) -> Run:
    folder, monitor = RunFolder.create(work.logs), options.monitor

    def run_cell(cell: Cell) -> tuple[Visit, list[Result]]:
        visit = observe(lab, cell, work.cases, work.checks, work.selection.admits)
        results = results_of(visit, work.cases, lab.runtime.name)
        for result in results:
            folder.write_log(result)
        monitor.advance(f"{cell.id}: {work.summary(results) or 'no check applies'}")
        return visit, results

    cells = work.selection.cells
    monitor.begin(len(cells), "cells")
    done = {
        visit.cell.id: (visit, results)
        for visit, results in in_parallel(run_cell, spread(cells), options.workers, monitor)
    }
    results = [result for cell in cells for result in done[cell.id][1]]
    mistake = next(unmatched_names([visit for visit, _ in done.values()], work.cases, work.checks), None)
    status = (
        mistake.exit_status if mistake else exit_status((r.verdict for r in results), strict=options.strict)
    )
    answered = {result.seen.case for result in results}
    unsuited = [] if work.checks else [case.id for case in work.cases if case.id not in answered]
    finished = Run(results, folder, work.command, status, mistake, unsuited)
    (folder.path / "results.json").write_text(dumps(run_document(finished)), encoding="utf-8")
    return finished
