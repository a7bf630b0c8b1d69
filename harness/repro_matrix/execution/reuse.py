"""`--changed` and `--resume`: results are kept as each cell ends, and stand while their inputs do."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Literal

from repro_matrix.backends.docker.image_store import ImageWorkshop
from repro_matrix.errors import BrokenError, ReproError
from repro_matrix.execution.examine import Task
from repro_matrix.execution.inputs import case_key, harness_key, surroundings_key
from repro_matrix.execution.judge import unmatched_names
from repro_matrix.execution.observe import Visit
from repro_matrix.history import finished
from repro_matrix.history.database import transaction
from repro_matrix.results.check_result import Record
from repro_matrix.results.documents import record_document, records_from
from repro_matrix.results.verdict import Verdict
from repro_matrix.session import Lab
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Cell
from repro_matrix.store.store import content_key
from repro_matrix.system.threads import in_parallel

Reuse = Literal["changed", "resume"] | None


class Memory:
    def __init__(self, lab: Lab, folder: Path, cases: Sequence[Case], manner: object, reuse: Reuse) -> None:
        """`manner` stands for the flags that could change a result."""
        self._lab, self._folder, self._manner, self._reuse = lab, folder, manner, reuse
        self._cases = {case.id: case for case in cases}
        # Hashed before anything runs, so that an edit made meanwhile counts as a change next time.
        self._keys = {case.id: case_key(case) for case in cases}
        self._trouble = ""

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        """A history that cannot be used costs time, and never a result."""
        try:
            yield
        except BrokenError as error:
            if str(error) != self._trouble:
                self._lab.store.monitor.note(f"No result is reused or kept for reuse: {error}")
            self._trouble = str(error)

    def _cell_key(self, cell: Cell) -> str | None:
        """None where the cell cannot be had. Running it will say why."""
        lab, environment, device = self._lab, cell.environment, cell.device
        try:
            gpus = [gpu.name for gpu in lab.hardware.require(device)]
            contents = lab.contents(environment)
            if lab.runtime.name == "host":
                exact: object = lab.place(environment).location.python
            else:
                lock = lab.lock(environment)  # a tag covers the content of the user's own base too
                images = lab.engine and ImageWorkshop(lab.engine, lab.store)
                exact = images.tag_of(environment, lock) if images else lock.contents
        except ReproError:
            return None
        where = (lab.runtime.name, lab.platform, asdict(device), gpus, environment.name)
        return content_key(harness_key(), self._manner, where, contents, exact, surroundings_key(environment))

    def recall(self, tasks: Sequence[Task], jobs: int) -> tuple[list[Task], dict[str, list[Record]]]:
        """The tasks that are left to run, and by cell the results that need not."""
        if not self._reuse:
            return list(tasks), {}
        found = in_parallel(self._recall, tasks, jobs, self._lab.store.monitor)
        reused = {task.cell.id: records for task, records in zip(tasks, found, strict=True) if records}
        left = []
        for task, records in zip(tasks, found, strict=True):
            answered, facts = {record.case for record in records}, self._lab.facts(task.cell)
            cases = [case for case in task.cases if case.id not in answered]
            if not answered or any(case.applies(facts) is not False for case in cases):
                left.append(replace(task, cases=cases))
        return left, reused

    def _recall(self, task: Task) -> list[Record]:
        facts, texts = self._lab.facts(task.cell), []
        cases = [case.id for case in task.cases if case.applies(facts) is not False]
        key = self._cell_key(task.cell) if cases else None
        if key and task.selection.admits(task.cell, *self._lab.contents(task.cell.environment)):
            with self._forgiving(), transaction(self._folder, write=False) as database:
                resume = self._reuse == "resume"
                texts = [
                    finished.find(database, task.cell.id, case, key + self._keys[case], interrupted=resume)
                    for case in cases
                ]
        return [replace(record, reused=True) for text in texts if text for record in records_from(text)]

    def keep(self, visit: Visit, records: Sequence[Record]) -> None:
        by_case: dict[str, list[Record]] = {}
        for record in records:
            by_case.setdefault(record.case, []).append(record)
        key = self._cell_key(visit.cell) if records and not visit.error else None
        with self._forgiving(), transaction(self._folder, write=True) as database:
            for case, own in by_case.items():
                # A mistake in case.yaml shows only in running it.
                mistaken = any(unmatched_names([visit], [self._cases[case]], ()))
                if key and not mistaken and all(record.verdict is not Verdict.BROKEN for record in own):
                    text = json.dumps(list(map(record_document, own)))
                    finished.keep(database, visit.cell.id, case, key + self._keys[case], text)
                else:
                    finished.forget(database, visit.cell.id, case)

    def complete(self, records: Sequence[Record]) -> None:
        """The run has ended, so there is nothing of it to resume."""
        with self._forgiving(), transaction(self._folder, write=True) as database:
            finished.complete(database, {record.key[:2] for record in records})
