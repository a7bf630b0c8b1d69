"""Takes a group of pytest files through as many workers as it needs, until each test has one result."""

from collections import Counter
from typing import Any, Dict, List, Optional, Set, Tuple

from . import procfs
from .forks import Fork
from .process import Event, add_failure
from .runner import CaseRunner, emit

PYTEST_OWN_ERRORS = (3, 4)  # its exit statuses for an internal error and a usage error
NO_TESTS_COLLECTED = 5
NO_TEST = "pytest found no test in this file"


def _unique(checks: List[str]) -> List[str]:
    seen: "Counter[str]" = Counter()
    names = []
    for check in checks:
        seen[check] += 1
        names.append(check if seen[check] == 1 else "{}[#{}]".format(check, seen[check]))
    return names


def _positions(
    known: List[str], known_identities: List[str], checks: List[str], identities: List[str]
) -> Dict[str, int]:
    """Where each test of the first collection is in this one."""
    before, now = dict(zip(known, known_identities)), dict(zip(checks, identities))
    if before != now and sorted(known_identities) == sorted(identities):
        # The same parameters have other ids in this process.
        position = {identity: index for index, identity in enumerate(_unique(identities))}
        return {check: position[identity] for check, identity in zip(known, _unique(known_identities))}
    # Ids built from clocks or random numbers differ between processes; their order does not.
    renamed = len(checks) == len(known) and set(checks) != set(known)
    return {check: index for index, check in enumerate(known if renamed else checks)}


class Suite:
    def __init__(self, runner: CaseRunner, files: List[str]) -> None:
        self._runner = runner
        self._files = list(files)
        self._known: Optional[List[str]] = None  # every test, as first collected
        self._identities: List[str] = []  # of those tests
        self._pending: List[str] = []
        self._uncollected: Set[str] = set()
        self._warm = runner.case["warm"] and runner.case["isolation"] == "check" and procfs.is_mounted()
        self._doubted = ""  # a test whose copy ended in a way that a cold process might not

    def run(self) -> None:
        while self._files and (self._known is None or self._pending):
            self._run_worker()

    def _run_worker(self) -> None:
        self._worker = self._runner.worker()
        self._collecting = ""
        self._collected = False
        self._import_failure: Event = {}
        self._unimported: Dict[str, Event] = {}  # held back until a test is due, or the worker has ended
        self._queue: List[str] = []
        self._running = ""
        self._finished: Optional[Tuple[str, Event]] = None
        self._position: Dict[str, int] = {}
        self._failures: List[Event] = []  # of the running test
        case = self._runner.case
        task = {"files": self._files, "targets": case["targets"], "is_project": case["is_project"]}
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
            self._on_collected(event)
            chosen = self._choose()
            if chosen:
                self._release_unimported()
            return {"run": chosen, "fork": self._should_fork()}
        elif kind == "unforkable":
            self._stay_cold(event["why"])
        elif kind == "forkable":
            self._run_forks()
        elif kind == "start":
            self._release()
            self._running, self._failures = self._queue.pop(0), []
            self._worker.restart_clock()
        elif kind == "failed":
            self._failures.append(event)
        elif kind == "finish":
            # Held back until the next test starts: a crash on the way out belongs to this one.
            event.update(seconds=self._worker.seconds(), output=self._worker.take_output())
            self._finished, self._running = (self._running, self._with_failures(event)), ""
            self._worker.restart_clock()
        return None

    def _with_failures(self, outcome: Event) -> Event:
        for event in self._failures:
            add_failure(outcome, event["failure"], event.get("traceback", ""), event.get("frames", ()))
        self._failures = []
        return outcome

    def _on_uncollected(self, event: Event) -> None:
        event.update(output=self._worker.take_output(), seconds=self._worker.seconds())
        check = event["check"]
        if self._known is not None:
            if check not in self._uncollected:
                self._import_failure = event
        elif check.split("::")[0] in self._files:
            self._unimported[check] = event
        else:  # a conftest.py or a package: no file below it can be collected
            below = [name for name in self._files if name.startswith(check + "/")]
            self._give_up_on(below or self._files, event)
            self._uncollected.add(check)

    def _report_uncollected(self, check: str, outcome: Event) -> None:
        if check not in self._uncollected and not self._runner.omits(check):
            self._runner.report(check, outcome)
        self._uncollected.add(check)

    def _release_unimported(self) -> None:
        for check, outcome in self._unimported.items():
            self._report_uncollected(check, self._worker.excuse(outcome))
        self._unimported = {}

    def _give_up_on(self, files: List[str], outcome: Event) -> None:
        for name in list(files):
            self._report_uncollected(name, outcome)
            self._files.remove(name)

    def _on_collected(self, event: Event) -> None:
        self._collected = True
        checks, identities = _unique(event["checks"]), event["identities"]
        if self._known is None:
            self._known, self._identities = checks, identities
            self._pending = list(filter(self._runner.wants, checks))
            failed = [*self._uncollected, *self._unimported]
            whole = [name for name in self._files if not any(check.startswith(name) for check in failed)]
            emit("collected", case=self._runner.case["id"], files=whole, checks=checks, due=self._pending)
            for check, outcome in event["never"].items():
                if check.split("::")[0] in whole and self._runner.wants(check):
                    self._runner.report(check, outcome)
            for name in event["empty"]:
                if name in whole and self._runner.wants(name) and name not in event["never"]:
                    self._report_empty(name)
        self._position = _positions(self._known, self._identities, checks, identities)

    def _report_empty(self, file: str) -> None:
        if self._runner.case["is_project"]:  # a suite often has helpers with names like test_utils.py
            self._runner.report(file, {"skipped": NO_TEST})
        elif file not in self._runner.case["helpers"]:
            advice = ". Name its tests test_*, rename the file, or list it under `scripts`."
            self._runner.report(file, {"problem": NO_TEST + advice})

    def _choose(self) -> List[int]:
        position = self._position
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
        self._failures = []
        template.dismiss()

    def _run_fork(self, fork: Fork, check: str) -> bool:
        """False if the test must be run again, cold."""
        self._worker, self._queue, self._running, self._finished = fork, [check], "", None
        sure = fork.run_test(self._position[check], self._runner.heard(self._answer))
        if not sure or self._queue:
            self._doubted = check
            return False
        self._settle()
        return True

    def _resolve(self, check: str, outcome: Event) -> None:
        self._pending.remove(check)
        outcome = dict(self._worker.excuse(outcome), forked=isinstance(self._worker, Fork))
        self._runner.report(check, outcome, left=len(self._pending))

    def _release(self) -> None:
        if self._finished:
            self._resolve(*self._finished)
            self._finished = None

    def _settle(self) -> None:
        """The worker has ended. Charge how it ended to the check that was due."""
        worker = self._worker
        output = worker.take_output()
        violent = worker.violent_end(output)
        if self._collected and (violent or worker.status not in (0, NO_TESTS_COLLECTED)):
            for outcome in self._unimported.values():  # no test has run, so the imports are to blame
                add_failure(outcome, violent or worker.exit_failure(output, " after the import"))
        self._release_unimported()
        if self._finished:
            outcome = self._finished[1]
            outcome.update(output=outcome["output"] + output, notes=worker.notes)
            if violent or worker.status:
                add_failure(outcome, violent or worker.exit_failure(output, " after its last test"))
                worker.notes.append("the test had finished; its process failed while shutting down")
            self._release()
            return

        when = " before the test finished" if self._running else " while collecting tests"
        failure = violent or worker.exit_failure(output, when)
        outcome = self._with_failures({"output": output, "seconds": worker.seconds(), "notes": worker.notes})
        add_failure(outcome, failure)
        outcome = worker.excuse(outcome)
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
