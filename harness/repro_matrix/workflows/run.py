"""`repro run`: a matrix's cells, or one shard of them, set against the runs before."""

from dataclasses import dataclass, replace
from pathlib import Path

from repro_matrix.execution.inputs import plan_key
from repro_matrix.execution.reuse import Memory, Reuse
from repro_matrix.execution.run import Work, carry_out, save
from repro_matrix.execution.shards import split
from repro_matrix.history.record import compared, recorded
from repro_matrix.results.run_result import Report, Shard
from repro_matrix.session import Lab
from repro_matrix.spec.selection import Filters, select_cells
from repro_matrix.workflows.options import Options, open_project


@dataclass(frozen=True)
class Night:
    shard: tuple[int, int] | None = None
    reuse: Reuse = None
    bisect: bool = False


def run(path: Path, filters: Filters, night: Night, options: Options) -> Report:
    lab, work = matrix_work(path, filters, options)
    if night.shard:
        work = _shard_of(work, *night.shard)
    memory = Memory(lab, work.logs, work.cases, (work.checks, options.cold), night.reuse)
    finished = carry_out(lab, work, options, memory)
    report = finished.report
    if night.bisect or night.shard:
        news = compared(report, work.logs)
        report = replace(report, news=news)
        if night.bisect:
            from repro_matrix.search.nightly import with_causes  # most runs need none of the search

            report = replace(report, news=with_causes(news, lab, work.selection.cells, work.cases))
    if not night.shard:  # `repro report` adds the shards, as one run
        report = recorded(report, work.logs, options.monitor)
    save(report, finished.folder.path)
    memory.complete(report.records)
    return report


def _shard_of(work: Work, index: int, count: int) -> Work:
    cells = work.selection.cells
    shards = split(cells, count)
    own = {position: cell for position, cell in enumerate(cells) if shards[cell.id] == index}
    plan = plan_key(
        [cell.environment for cell in cells], [cell.id for cell in cells], work.cases, work.checks
    )
    shard = Shard(index, count, plan, list(own), [cell.id for cell in own.values()])
    return replace(work, selection=replace(work.selection, cells=list(own.values())), shard=shard)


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
