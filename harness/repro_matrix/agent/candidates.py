"""Runs other texts in the place of a case's script, one for each line that the host sends."""

import glob
import json
import os
import shutil
import sys
from typing import Any, Callable, Dict, List, Optional

from . import procfs
from .forks import Fork
from .printed import Printed
from .process import Answer, Event, Worker
from .record import Record
from .runner import CaseRunner, emit

RunScript = Callable[[CaseRunner, str], Event]
PRELOAD_TIMEOUT = 300.0


def _providers() -> Dict[str, List[str]]:
    """By each installed distribution's folder: its top-level modules."""
    found = {}
    for folder in filter(os.path.isdir, sys.path):
        for path in glob.glob(os.path.join(glob.escape(folder), "*.dist-info", "RECORD")):
            with open(path, encoding="utf-8", errors="replace") as file:
                tops = {line.split(",")[0].split("/")[0].split(".")[0] for line in file}
            found[os.path.basename(os.path.dirname(path))] = sorted(filter(str.isidentifier, tops))
    return found


class _Server(CaseRunner):
    """`run_script` takes it for an ordinary runner, so a candidate is observed just as a script is."""

    def __init__(self, job: Dict[str, Any], case: Dict[str, Any], run_script: RunScript) -> None:
        super().__init__(job, case)
        self._run_script = run_script
        self._file = case["scripts"][0]
        self._order: Event = {}
        self._template: Optional[Worker] = None
        self._hello: Event = {}
        self._is_sure = True
        self._printed_folder = ""

    def printed(self, check: str) -> Printed:
        printed = super().printed(check)
        if self._template and self._template.printed:  # a fork writes to the record that it inherits
            path = self._template.printed.record.path
            open(path, "w").close()
            printed.record = Record(path)
        self._printed_folder = printed.folder
        return printed

    def worker(self, printed: Optional[Printed] = None) -> Worker:
        worker = Fork(self._template) if self._template else super().worker(printed)
        worker.printed, worker.timeout = printed, self._order["timeout"]
        return worker

    def run(self, worker: Worker, role: str, task: Event, answer: Answer, forks: bool = False) -> None:
        def answer_any(event: Event) -> Any:
            if event["event"] == "hello":  # the template has set the device up
                return dict(self._hello, after_import={}, **task)
            return self._order if event["event"] == "order" else answer(event)

        if isinstance(worker, Fork):
            self._is_sure = worker.run_test(0, answer_any)
        else:
            super().run(worker, "candidate", task, answer_any)

    def _take_order(self) -> None:
        line = sys.stdin.readline()
        self._order = json.loads(line) if line else {}

    def _answer(self, outcome: Event) -> None:
        self.report(self._file, outcome)
        self._take_order()

    def _run_order(self) -> Event:
        record = Record(os.path.join(self.job["scratch"], "candidate"))
        open(record.path, "w").close()
        self._order["watch_record"] = record.path
        outcome = self._run_script(self, self._file)
        shutil.rmtree(self._printed_folder, ignore_errors=True)
        record.update()
        watched = {entry["key"]: entry["description"] for entry in record.of("value")}
        return dict(outcome, watched=watched, modules=[entry["name"] for entry in record.of("imported")])

    def _serve_forks(self, template: Worker, preload: List[str]) -> None:
        """Until an order asks for other imports, or the template can no longer be trusted."""
        snapshot = self.snapshot()
        self._template = template
        while self._order.get("preload") == preload:
            outcome: Event = dict(self._run_order(), forked=True)
            if not (self._is_sure or (outcome.get("failure") or {}).get("kind") == "oom"):
                outcome = {"problem": "the process that it was forked from has ended"}
            self._answer(outcome)
            if not (self._is_sure and snapshot.restore()):
                return

    def _preload(self) -> None:
        preload, answered = self._order["preload"], self.reported
        self._template = None
        template = self.worker(self.printed(self._file))
        template.timeout = PRELOAD_TIMEOUT

        def answer(event: Event) -> None:
            if event["event"] == "preloaded":
                self._hello = event["task"]
            elif event["event"] == "forkable":
                if not procfs.descendants([template.pid]):
                    self._serve_forks(template, preload)
                template.dismiss()

        super().run(template, "candidate", {"file": self._file, "preload": preload}, answer, forks=True)
        self._template = None
        if self.reported == answered:
            self._answer({"problem": "a process that has made these imports cannot be forked"})

    def serve(self) -> None:
        emit("ready", providers=_providers())
        self._take_order()
        while self._order:
            if self._order["preload"]:
                self._preload()
            else:
                self._answer(self._run_order())


def serve(job: Dict[str, Any], case: Dict[str, Any], run_script: RunScript) -> None:
    _Server(job, case, run_script).serve()
