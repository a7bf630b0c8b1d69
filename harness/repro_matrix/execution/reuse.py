"""`--changed` and `--resume`: results are kept as each cell ends, and stand while their inputs do."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

from more_itertools import map_reduce

from repro_matrix.errors import BrokenError, ReproError
from repro_matrix.execution.examine import Task
from repro_matrix.execution.inputs import case_key, cell_key, files_stamp, may_be_from_load
from repro_matrix.execution.judge import unmatched_names
from repro_matrix.execution.observe import CellObservation
from repro_matrix.execution.processor import session_for
from repro_matrix.history import finished
from repro_matrix.history.database import transaction
from repro_matrix.results.check_result import CheckResult
from repro_matrix.results.documents import result_document, results_from
from repro_matrix.results.verdict import Verdict
from repro_matrix.session import Session
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.store.store import content_key
from repro_matrix.system.stamps import stamps
from repro_matrix.system.threads import in_parallel

Reuse = Literal["changed", "resume"] | None
CLOCK_TICK_NS = 10_000_000
"""A file's times may lag the clock by so much."""


def _would_recur(result: CheckResult) -> bool:
    may_be_accident = may_be_from_load(result.failure, *result.later_failures)
    return result.verdict is not Verdict.BROKEN and not may_be_accident


def _outside_key(files: Sequence[str]) -> str:
    return content_key(stamps(map(Path, files)))


def _still_valid(text: str, folder: Path) -> list[CheckResult]:
    """The kept results, unless a module that they loaded from elsewhere has changed, or a file is gone."""
    kept = json.loads(text)
    results = results_from(kept["results"]) if _outside_key(kept["outside"]) == kept["outside_key"] else []
    files = (Path(path) for result in results for path in result.artifacts)
    return results if all(file.is_file() and file.is_relative_to(folder.absolute()) for file in files) else []


class ResultCache:
    def __init__(
        self, session: Session, folder: Path, cases: Sequence[Case], manner: object, reuse: Reuse
    ) -> None:
        """`manner` stands for the flags that could change a result."""
        self._session, self._folder, self._manner, self._reuse = session, folder, manner, reuse
        self._cases = {case.id: case for case in cases}
        self._cases_stamp = files_stamp((), cases)
        self._stamps: dict[str, str] = {}
        self._keys = {case.id: case_key(case) for case in cases}
        self._trouble = ""
        # Such a run must not displace the results of an ordinary one.
        self._has_arguments = any(case.pytest_arguments for case in cases)
        self._started = time.time_ns() - CLOCK_TICK_NS

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        """A history that cannot be used costs time, and never a result."""
        try:
            yield
        except BrokenError as error:
            if str(error) != self._trouble:
                self._session.monitor.note(f"No result is reused or kept for reuse: {error}")
            self._trouble = str(error)

    def _cell_key(self, cell: Cell) -> str | None:
        """None where the cell cannot be had. Running it will say why."""
        try:
            self._session.backend.require_device(cell.device)  # first, or it would be resolved in vain
            return content_key(cell_key(self._session, cell), self._manner)
        except ReproError:
            return None

    def recall(self, tasks: Sequence[Task], jobs: int) -> tuple[list[Task], dict[str, list[CheckResult]]]:
        """The tasks that are left to run, and by cell the results that need not."""
        environments = {task.cell.environment.name: task.cell.environment for task in tasks}
        self._stamps = {name: files_stamp([each], ()) for name, each in environments.items()}
        if not self._reuse:
            return list(tasks), {}
        found = in_parallel(self._recall, tasks, jobs, self._session.monitor)
        reused = {task.cell.id: results for task, results in zip(tasks, found, strict=True) if results}
        left = []
        for task, results in zip(tasks, found, strict=True):
            answered, facts = {result.case for result in results}, self._session.facts(task.cell)
            cases = [case for case in task.cases if case.id not in answered]
            if not answered or any(case.applies(facts) is not False for case in cases):
                left.append(replace(task, cases=cases))
        return left, reused

    def _recall(self, task: Task) -> list[CheckResult]:
        facts, texts = self._session.facts(task.cell), []
        cases = [case.id for case in task.cases if case.applies(facts) is not False]
        key = self._cell_key(task.cell) if cases else None
        environment = task.cell.environment
        if key and task.selection.admits(
            task.cell, *session_for(self._session, environment).contents(environment)
        ):
            with self._forgiving(), transaction(self._folder, write=False) as database:
                resume = self._reuse == "resume"
                texts = [
                    finished.find(database, task.cell.id, case, key + self._keys[case], interrupted=resume)
                    for case in cases
                ]
        return [
            replace(result, reused=True)
            for text in texts
            if text
            for result in _still_valid(text, self._folder)
        ]

    def _was_edited(self, environment: Environment) -> bool:
        """Whether a file was written since the run began. If so, nobody knows which version a check saw."""
        before = (self._stamps[environment.name], self._cases_stamp)
        return before != (files_stamp([environment], ()), files_stamp((), list(self._cases.values())))

    def _are_settled(self, files: Sequence[str]) -> bool:
        """Whether all these are here, and none was written since the run began."""
        found = stamps(map(Path, files))
        return len(found) == len(files) and all(changed < self._started for *_, changed in found)

    def keep(self, observed: CellObservation, results: Sequence[CheckResult]) -> None:
        if self._has_arguments:
            return
        key = self._cell_key(observed.cell) if results and not observed.error else None
        if key and self._was_edited(observed.cell.environment):
            key = None
        with self._forgiving(), transaction(self._folder, write=True) as database:
            for case, own in map_reduce(results, lambda result: result.case).items():
                # A mistake in case.yaml shows only in running it.
                mistaken = any(unmatched_names([observed], [self._cases[case]], ()))
                outside = observed.outside.get(case, [])
                kept = {"outside": outside, "outside_key": _outside_key(outside)}
                if key and not mistaken and all(map(_would_recur, own)) and self._are_settled(outside):
                    text = json.dumps({**kept, "results": json.dumps(list(map(result_document, own)))})
                    finished.keep(database, observed.cell.id, case, key + self._keys[case], text)
                else:
                    finished.forget(database, observed.cell.id, case)

    def complete(self, results: Sequence[CheckResult]) -> None:
        """The run has ended, so there is nothing of it to resume."""
        if self._has_arguments:
            return
        with self._forgiving(), transaction(self._folder, write=True) as database:
            finished.complete(database, {result.key[:2] for result in results})
