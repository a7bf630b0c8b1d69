"""Takes a group of pytest files through as many workers as it needs, until each test has one result."""

from collections import Counter
from typing import Any, Dict, List, Optional, Set, Tuple

from . import procfs
from .forks import Fork
from .process import Event
from .runner import CaseRunner, emit

PYTEST_OWN_ERRORS = (3, 4)  # its exit statuses for an internal error and a usage error


def _unique(checks: List[str]) -> List[str]:
    seen: "Counter[str]" = Counter()
    names = []
    for check in checks:
        seen[check] += 1
        names.append(check if seen[check] == 1 else "{}[#{}]".format(check, seen[check]))
    return names


class Suite:
    def __init__(self, runner: CaseRunner, files: List[str]) -> None:
        self._runner = runner
        self._files = list(files)
        self._known: Optional[List[str]] = None  # every test, as first collected
        self._pending: List[str] = []
        self._uncollected: Set[str] = set()
        self._warm = runner.case["warm"] and runner.case["isolation"] == "check" and procfs.is_mounted()
        self._doubted = ""  # a test whose copy ended in a way that a cold process might not
        self._clean_shutdown: Optional[bool] = None  # whether copies are known to shut down whole

    def run(self) -> None:
        while self._files and (self._known is None or self._pending):
            self._run_worker()

    def _run_worker(self) -> None:
        self._worker = self._runner.worker()
        self._collecting = ""
        self._collected = False
        self._import_failure: Event = {}
        self._queue: List[str] = []
        self._running = ""
        self._finished: Optional[Tuple[str, Event]] = None
        self._position: Dict[str, int] = {}
        # Whether it runs a whole case and none of it fails. Then status 1 is the session's own failure.
        self._whole = self._known is None and self._runner.case["isolation"] == "case"
        task = {"files": self._files, "targets": self._runner.case["targets"]}
        self._runner.run(self._worker, "tester", task, self._answer, self._warm)
        self._settle()

    def _answer(self, event: Event) -> Any:
        kind = event["event"]
        if kind == "collecting":
            self._collecting = event["check"].split("::")[0]
            self._worker.restart_clock()
        elif kind == "uncollected":
            self._on_uncollected(event)
        elif kind == "collected":
            return {"run": self._choose(_unique(event["checks"])), "fork": self._should_fork()}
        elif kind == "unforkable":
            self._stay_cold(event["why"])
        elif kind == "forkable":
            self._run_forks()
        elif kind == "start":
            self._release()
            self._running = self._queue.pop(0)
            self._worker.restart_clock()
        elif kind == "finish":
            # Held back until the next test starts: a crash on the way out belongs to this one.
            event.update(seconds=self._worker.seconds(), output=self._worker.take_output())
            self._finished, self._running = (self._running, event), ""
            if ("failure" in event) != bool(event.get("xfail")):
                self._whole = False
            self._worker.restart_clock()
        return None

    def _on_uncollected(self, event: Event) -> None:
        event.update(output=self._worker.take_output(), seconds=self._worker.seconds())
        check = event["check"]
        self._whole = self._whole and "failure" not in event
        if self._known is not None:
            if check not in self._uncollected:
                self._import_failure = event
        elif check.split("::")[0] in self._files:
            self._report_uncollected(check, event)
        else:  # a conftest.py or a package: no file below it can be collected
            below = [name for name in self._files if name.startswith(check + "/")]
            self._give_up_on(below or self._files, event)
            self._uncollected.add(check)

    def _report_uncollected(self, check: str, outcome: Event) -> None:
        if check not in self._uncollected and not self._runner.omits(check):
            self._runner.report(check, outcome)
        self._uncollected.add(check)

    def _give_up_on(self, files: List[str], outcome: Event) -> None:
        for name in list(files):
            self._report_uncollected(name, outcome)
            self._files.remove(name)

    def _choose(self, checks: List[str]) -> List[int]:
        self._collected = True
        if self._known is None:
            self._known = checks
            self._pending = list(filter(self._runner.wants, checks))
            whole = [name for name in self._files if not any(u.startswith(name) for u in self._uncollected)]
            emit("collected", case=self._runner.case["id"], files=whole, checks=checks, due=self._pending)
        # Ids built from clocks or random numbers differ between processes; their order does not.
        renamed = len(checks) == len(self._known) and set(checks) != set(self._known)
        self._position = position = {
            check: index for index, check in enumerate(self._known if renamed else checks)
        }
        batch = self._pending[:1] if self._runner.case["isolation"] == "check" else list(self._pending)
        for check in batch:
            if check in position:
                self._queue.append(check)
            else:
                lost = {"problem": "the test was gone when its file was collected again"}
                self._resolve(check, self._import_failure or lost)
        self._worker.restart_clock()
        return [position[check] for check in self._queue]

    def _stay_cold(self, why: str) -> None:
        self._warm = False
        emit("cold", case=self._runner.case["id"], file=self._files[0], why="its import " + why)

    def _should_fork(self) -> bool:
        if not (self._warm and self._queue and len(self._pending) > 1) or self._queue == [self._doubted]:
            return False
        if procfs.descendants([self._worker.pid]):
            self._stay_cold("left processes running")
        return bool(self._warm)

    def _run_forks(self) -> None:
        """The worker has become a template. It is used for as long as its folders can be put back."""
        template = self._worker
        procfs.offer_to_oom_killer(template.pid, 500)
        try:
            snapshot = self._runner.snapshot()
        except OSError as error:
            self._stay_cold("left files that cannot be read: {}".format(error))
        else:
            while self._pending and self._pending[0] in self._position:
                if not (self._run_fork(Fork(template), self._pending[0]) and snapshot.restore()):
                    break
        self._worker, self._queue, self._running, self._finished = template, [], "", None
        template.dismiss()

    def _run_fork(self, fork: Fork, check: str) -> bool:
        """False if the test must be run again, cold."""
        self._worker, self._queue, self._running, self._finished = fork, [check], "", None
        thorough = not self._clean_shutdown
        sure = fork.run_test(self._position[check], thorough, self._runner.heard(self._answer))
        if self._finished and (fork.stopped_for or fork.status not in (0, 1)):
            self._clean_shutdown, sure = False, sure and thorough
        elif self._finished and self._clean_shutdown is None and "skipped" not in self._finished[1]:
            self._clean_shutdown = True
        if not sure or self._queue:
            self._doubted = check
            return False
        self._settle()
        return True

    def _resolve(self, check: str, outcome: Event) -> None:
        self._pending.remove(check)
        self._runner.report(check, dict(outcome, forked=isinstance(self._worker, Fork)))

    def _release(self) -> None:
        if self._finished:
            self._resolve(*self._finished)
            self._finished = None

    def _is_filtered(self) -> bool:
        return bool(self._runner.case["only"] or self._runner.case["omit"])

    def _settle(self) -> None:
        """The worker has ended. Charge how it ended to the check that was due."""
        worker = self._worker
        output = worker.take_output()
        violent = worker.violent_end(output)
        if self._finished:
            outcome = self._finished[1]
            outcome.update(output=outcome["output"] + output, notes=worker.notes)
            if not violent and worker.status not in (0, 1):
                violent = worker.exit_failure(output, " after the test")
            elif not violent and worker.status and self._whole and not self._is_filtered():
                violent = worker.exit_failure(
                    outcome["output"], " after its last test, though no test failed"
                )
            if violent and ("failure" not in outcome or outcome.get("xfail")):
                outcome.update(failure=violent, xfail=False, skipped=None)
                worker.notes.append("the test had finished; its process failed while shutting down")
            self._release()
            return

        when = " before the test finished" if self._running else " while collecting tests"
        failure = violent or worker.exit_failure(output, when)
        outcome = {"failure": failure, "output": output, "seconds": worker.seconds(), "notes": worker.notes}
        if not worker.greeted or (not self._collecting and worker.status in PYTEST_OWN_ERRORS):
            outcome = {"problem": "pytest could not start: " + failure["message"], "output": output}
        if self._running or self._queue:
            self._resolve(self._running or self._queue[0], outcome)
        elif self._collected:
            return
        elif self._known is not None:
            self._resolve(self._pending[0], self._import_failure or outcome)
        else:
            self._give_up_on([self._collecting] if self._collecting in self._files else self._files, outcome)
