"""One cell's part of a run: observe it, judge it, and repeat what surprised."""

import operator
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from repro_matrix.errors import ReproError
from repro_matrix.execution.judge import Judged, judge_cell
from repro_matrix.execution.observe import AT_ONCE, CellObservation, Turn, observe, unobserved
from repro_matrix.execution.repeats import confirmed, with_clean_endings
from repro_matrix.session import Session
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Cell
from repro_matrix.spec.selection import Selection
from repro_matrix.system.threads import in_parallel

BUILT_AHEAD = 3


@dataclass(frozen=True)
class Task:
    """It can be pickled. Its paths are this machine's."""

    cell: Cell
    cases: Sequence[Case]
    checks: Sequence[str]
    selection: Selection
    """Asked again once the cell is locked."""
    repeats: int = 0
    """How many more times a surprise is run."""
    warm: bool = False


@dataclass(frozen=True)
class Examined:
    observed: CellObservation
    results: Sequence[Judged]


Executor = Callable[[Session, Sequence[Task], Callable[[Examined], None]], None]
"""Examines every task, and passes each answer on as it comes, from any thread."""


def examine(session: Session, task: Task, turn: Turn = AT_ONCE) -> Examined:
    def run(cases: Sequence[Case], checks: Sequence[str] | None, warm: bool) -> Examined:
        only, admits = checks or task.checks, task.selection.admits
        observed = observe(session, task.cell, cases, only, admits, warm=warm, turn=turn)
        return Examined(observed, judge_cell(observed, cases))

    def rerun(cases: Sequence[Case], checks: Sequence[str] | None, warm: bool) -> Sequence[Judged]:
        return run([replace(case, artifacts=()) for case in cases], checks, warm).results

    first = run(task.cases, None, task.warm)
    results = confirmed(first.results, task.cases, task.repeats, rerun)
    results = with_clean_endings(results, task.cases, rerun)
    first.observed.observations = [result.seen for result in results]
    return Examined(first.observed, results)


def stopped(session: Session, task: Task, error: ReproError) -> Examined:
    """A result for each check of a cell that could not be started."""
    observed = CellObservation(task.cell, session.facts(task.cell), error=error)
    observed.observations = list(unobserved(observed, task.cases, task.checks, error))
    return Examined(observed, judge_cell(observed, task.cases))


def on_this_machine(jobs: int) -> Executor:
    """At most `jobs` cells run their checks at once. Building mostly waits, so more cells may be at that."""
    threads = jobs + BUILT_AHEAD if jobs > 1 else 1

    def execute(session: Session, tasks: Sequence[Task], done: Callable[[Examined], None]) -> None:
        by_cell = {task.cell.id: task for task in tasks}
        ordered = [by_cell[cell.id] for cell in spread([task.cell for task in tasks])]
        turn = threading.Semaphore(jobs)

        def finish(task: Task) -> None:
            done(examine(session, task, turn))

        work = [partial(_build_emulator_ahead, session, tasks), *(partial(finish, task) for task in ordered)]
        in_parallel(operator.call, work, threads, session.monitor)

    return execute


def _build_emulator_ahead(session: Session, tasks: Sequence[Task]) -> None:
    """Build it beside the environments, if a cell may need it. That cell will meet any error again."""
    with suppress(ReproError, OSError):
        for task in (task for task in tasks if task.cell.device.emulated):
            if any(case.applies(session.facts(task.cell)) is not False for case in task.cases):
                session.backend.require_device(task.cell.device)
                session.emulator()
                return


def spread(cells: Sequence[Cell]) -> list[Cell]:
    """Each environment's first cell first, so that no worker merely waits for another's build."""
    seen: Counter[str] = Counter()
    turns = {}
    for cell in cells:
        turns[cell.id] = seen[cell.environment.id]
        seen[cell.environment.id] += 1
    return sorted(cells, key=lambda cell: turns[cell.id])
