"""A run that others drive: its checks are listed first, and then several processes ask for them singly."""

import pickle
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from repro_matrix.agent.names import covers
from repro_matrix.execution.check_results import log_results
from repro_matrix.execution.examine import Task, examine, spread
from repro_matrix.execution.judge import unmatched_names
from repro_matrix.execution.logs import RunFolder
from repro_matrix.execution.observe import CellObservation, observe
from repro_matrix.execution.run import RunPlan, tasks_of
from repro_matrix.results.check_result import CheckResult
from repro_matrix.results.drift import across_cells, is_comparable
from repro_matrix.session import Session
from repro_matrix.spec.case import Case
from repro_matrix.store.store import content_key
from repro_matrix.system.files import write_whole
from repro_matrix.system.owners import claimed
from repro_matrix.system.threads import in_parallel
from repro_matrix.workflows.options import Options

NO_CHECK = "no check is named this"
"""As a `--check` glob, it has every file collected and nothing run."""


@dataclass(frozen=True)
class Unit:
    """A case in a cell. Its checks run together, since they may share a process."""

    cell: str
    case: str
    checks: tuple[str, ...]
    wanted: tuple[str, ...] = ()
    """Those that are to run, if not all."""


def _listed(observed: CellObservation, case: Case) -> list[str]:
    """Empty where only running the case can tell."""
    unimported = [seen.check for seen in observed.observations if seen.case == case.id]
    if any("::" in check for check in unimported):  # the rest of its file still runs
        return []
    tests = [check for checks in observed.collected.get(case.id, {}).values() for check in checks]
    omitted = case.omitted(observed.facts)
    found = (*case.programs, *unimported, *tests)
    return [check for check in found if not any(covers(glob, check) for glob in omitted)]


def _matched(unit: Unit, results: Sequence[CheckResult]) -> dict[str, CheckResult | str]:
    """For each check that was wanted, its result or why it has none."""
    listed, wanted = set(unit.checks), unit.wanted or unit.checks
    found: dict[str, CheckResult | str] = {
        result.check: result for result in results if result.check in listed
    }
    strays = [result for result in results if result.check not in listed]
    missing = [check for check in wanted if check not in found]
    if len(strays) == len(missing):  # ids built from clocks or random numbers differ; their order does not
        return found | dict(zip(missing, strays, strict=True))
    for check in missing:  # a file that failed to import, or a cell that broke, answers for what it holds
        holder = next((result for result in strays if covers(result.check, check)), None)
        found[check] = holder or "the test was gone when its file was collected again"
    unseen = [r for r in strays if r.is_surprise and not any(covers(r.check, check) for check in missing)]
    if unseen:
        names = ", ".join(f"{result.check} ({result.verdict})" for result in unseen[:5])
        found[wanted[-1]] = f"its case had other checks when it was collected again: {names}"
    return found


class OnDemandRun:
    """Processes that are given one `shared` folder run each unit once between them."""

    def __init__(self, session: Session, plan: RunPlan, options: Options, shared: Path) -> None:
        self._session, self._work = session, plan
        self._tasks = {task.cell.id: task for task in tasks_of(self._work, options)}
        self._cases = {case.id: case for case in self._work.cases}
        self._options, self._shared = options, shared
        self._answers: dict[tuple[str, str], dict[str, CheckResult | str]] = {}

    def list_units(self) -> None:
        """Locks, builds, and collects inside each cell. One process does this before any other starts."""
        logs = RunFolder.create(self._work.logs)
        self._session.store.holds.enter_context(claimed(logs.path))
        self._keep("logs", logs)
        cells, monitor = self._work.selection.cells, self._options.monitor

        def collect(task: Task) -> tuple[CellObservation, list[Unit]]:
            seen = observe(self._session, task.cell, task.cases, [NO_CHECK], task.selection.admits)
            return seen, list(self._units_of(task, seen))

        tasks = [self._tasks[cell.id] for cell in spread(cells)]
        found = in_parallel(collect, tasks, self._options.workers, monitor)
        for mistake in unmatched_names([seen for seen, _ in found], self._work.cases, ()):
            raise mistake
        by_cell = {seen.cell.id: units for seen, units in found}
        self._keep("units", [unit for cell in cells for unit in by_cell[cell.id]])

    def _units_of(self, task: Task, observed: CellObservation) -> Iterator[Unit]:
        cell = task.cell.id
        listed = {
            c.id: _listed(observed, c) for c in task.cases if c.id in observed.finished and not observed.error
        }
        unlisted = [case for case in task.cases if observed.error or listed.get(case.id) == []]
        results = self._run(replace(task, cases=unlisted)) if unlisted else []
        for case in task.cases:
            if ran := [result for result in results if result.case == case.id]:
                self._keep(content_key(cell, case.id), ran)
            if checks := listed.get(case.id) or [result.check for result in ran]:
                yield Unit(cell, case.id, tuple(checks))

    def units(self) -> list[Unit]:
        """In the matrix's order."""
        return list(pickle.loads((self._shared / "units").read_bytes()))

    def answer(self, unit: Unit, check: str, others: Sequence[Unit]) -> CheckResult | str:
        """Its result, or why it has none. Its values are held to those of the `others` before it."""
        own = self._answers_of(unit)[check]
        if isinstance(own, str) or not (self._cases[unit.case].settings.tolerances and is_comparable(own)):
            return own
        earlier = [other for other in others[: others.index(unit)] if other.case == unit.case]
        found = [self._answers_of(other).get(check) for other in earlier if check in other.checks]
        alike = [replace(result, check=own.check) for result in found if isinstance(result, CheckResult)]
        return self._logs().with_final_log(across_cells([*alike, own])[-1])

    def rerun(self, unit: Unit) -> str:
        return shlex.join([*self._work.command, "--cell", unit.cell, "--case", unit.case])

    def _answers_of(self, unit: Unit) -> dict[str, CheckResult | str]:
        if (unit.cell, unit.case) not in self._answers:
            name = content_key(unit.cell, unit.case)
            task = replace(self._tasks[unit.cell], cases=[self._cases[unit.case]], checks=unit.wanted)
            with FileLock(self._shared / f"{name}.lock"):
                if not (self._shared / name).exists():
                    self._keep(name, in_parallel(self._run, [task], 1, self._options.monitor)[0])
            results = pickle.loads((self._shared / name).read_bytes())
            self._answers[unit.cell, unit.case] = _matched(unit, results)
        return self._answers[unit.cell, unit.case]

    def _logs(self) -> RunFolder:
        logs: RunFolder = pickle.loads((self._shared / "logs").read_bytes())
        return logs

    def _run(self, task: Task) -> list[CheckResult]:
        examined, runtime = examine(self._session, task), self._session.backend.name
        return log_results(examined, task.cases, runtime, self._logs(), self._work.command)

    def _keep(self, name: str, value: object) -> None:
        write_whole(self._shared / name, pickle.dumps(value))
