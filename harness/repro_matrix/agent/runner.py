"""What the supervisor needs for every check of one case: a fresh folder, a worker, a way to report."""

import json
import os
import shutil
import sys
import tempfile
import time
from contextlib import contextmanager
from typing import Any, Dict, Iterator, List, Optional, Tuple

from . import emulation, names, values
from .artifacts import MAX_BYTES, Artifacts
from .printed import NO_RULES, Printed
from .process import Answer, Event, Worker
from .record import Record
from .snapshot import Snapshot

HEARTBEAT = 5.0


def emit(event: str, **fields: Any) -> None:
    sys.stdout.write(json.dumps(dict(fields, event=event)) + "\n")
    sys.stdout.flush()


def _is_full(folder: str) -> bool:
    disk = os.statvfs(folder)
    return disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < 1 << 20


def _copy_into(source: str, target: str) -> None:
    """Copy a folder's files over those of another. Neither need exist."""
    for folder, _, files in os.walk(source):
        below = os.path.normpath(os.path.join(target, os.path.relpath(folder, source)))
        if os.path.isfile(below):
            os.remove(below)
        os.makedirs(below, exist_ok=True)
        for name in files:
            if os.path.isdir(os.path.join(below, name)):
                shutil.rmtree(os.path.join(below, name))
            shutil.copy2(os.path.join(folder, name), os.path.join(below, name))


class CaseRunner:
    def __init__(self, job: Dict[str, Any], case: Dict[str, Any]) -> None:
        self.job = job
        self.case = case
        self.reported = 0
        self._only = set(case["only"])
        self._journal = ""
        self._values = ""
        self._scratch = ""
        self._was_full = False  # before the last worker's folder was removed
        self._disposable: List[str] = []
        self._artifacts: Optional[Artifacts] = None  # of the present workspace
        self._room = MAX_BYTES
        self._beat = time.monotonic()
        self._loaded: Optional[Record] = None  # the modules that its checks loaded from elsewhere
        if job["known_folders"]:
            descriptor, path = tempfile.mkstemp(prefix="loaded-", dir=job["scratch"])
            os.close(descriptor)
            self._loaded = Record(path)

    @property
    def outside(self) -> Optional[Event]:
        """The settings of outside.py. There are none where a check cannot see the machine's files."""
        if self._loaded is None:
            return None
        return {"record": self._loaded.path, "known": [*self.job["known_folders"], self._scratch]}

    def outside_files(self) -> List[str]:
        if self._loaded is None:
            return []
        self._loaded.update()
        return sorted({entry["path"] for entry in self._loaded.of("loaded")})

    def wants(self, check: str) -> bool:
        only = self._only
        chosen = not only or check in only or any(names.selects(glob, check) for glob in only)
        return chosen and not self.omits(check)

    def omits(self, check: str) -> bool:
        return any(names.covers(glob, check) for glob in self.case["omit"])

    def worker(self, printed: Optional[Printed] = None) -> Worker:
        return Worker(self.case["timeout"], self.job["memory"], self.job["in_container"], printed)

    def printed(self, check: str) -> Printed:
        """What watches the output of a script or a command."""
        return Printed(self.case["output_rules"].get(check, NO_RULES), self.job["scratch"])

    def heard(self, answer: Answer) -> Answer:
        """Tells the host, now and then, that a worker is getting on."""

        def beat_and_answer(event: Event) -> Any:
            if time.monotonic() - self._beat > HEARTBEAT:
                self._beat = time.monotonic()
                emit("alive")
            return answer(event)

        return beat_and_answer

    @contextmanager
    def workspace(
        self, copy: Event, variables: Dict[str, str], with_pytest: bool
    ) -> Iterator[Tuple[str, str, Dict[str, str]]]:
        """Make a copy of the case, so that a check cannot disturb a later one.

        Yields the top of that copy, the folder to run in, and the variables to run with.
        """
        self._scratch = scratch = os.path.realpath(tempfile.mkdtemp(prefix="repro-"))
        self._was_full = False
        try:
            top = os.path.join(scratch, "case", copy["top"])
            for source in copy["sources"]:
                _copy_into(os.path.join(self.job["root"], source), top)
            for name, source in copy["beside"].items():
                _copy_into(os.path.join(self.job["root"], source), os.path.join(scratch, "case", name))
            for folder in [".", *copy["empty_folders"]]:
                os.makedirs(os.path.normpath(os.path.join(top, folder)), exist_ok=True)
            env = dict(os.environ, **variables)
            self._values = os.path.join(self.job["scratch"], os.path.basename(scratch) + ".json")
            env[values.VARIABLE] = self._values
            env["TMPDIR"] = os.path.join(scratch, "tmp")
            os.mkdir(env["TMPDIR"])
            if self.job["fresh_home"]:
                env["HOME"] = os.path.join(scratch, "home")
                os.mkdir(env["HOME"])
            if with_pytest and os.path.isdir(self.job["tooling"]):
                env["PYTHONPATH"] = os.pathsep.join(
                    filter(None, [env.get("PYTHONPATH"), self.job["tooling"]])
                )
            if self.job["emulator"]:
                # Kept after the worker ends, as its last check is reported then.
                descriptor, self._journal = tempfile.mkstemp(prefix="journal-", dir=self.job["emulator"])
                os.close(descriptor)
                emulation.activate(env, self.job["emulator"], self._journal)
            self._disposable = [os.path.join(scratch, name) for name in ("tmp", "home")]
            cwd = os.path.normpath(os.path.join(top, copy["cwd"]))
            self._artifacts = Artifacts(self.case.get("artifacts", []), top, cwd)
            yield top, cwd, env
            self._send_artifacts()
        finally:
            self._artifacts = None
            self._was_full = _is_full(self.job["scratch"])
            shutil.rmtree(scratch, ignore_errors=True)

    def _send_artifacts(self) -> None:
        if self._artifacts:
            self._room -= self._artifacts.send(emit, self.case.get("id"), self._room)

    def run(self, worker: Worker, role: str, task: Event, answer: Answer, forks: bool = False) -> None:
        """Run one of our own workers."""
        with self.workspace(self.case["copy"], self.case["env"], role == "tester") as (top, cwd, env):
            if role == "tester":
                env.setdefault("PYTHONHASHSEED", "1")  # tests parametrised over a set keep their names
            if worker.printed and worker.printed.rules["warnings"]:
                worker.printed.watch_pythons(env, is_command=False, outside=self.outside)
            hello = dict(task, top=top, after_import=self.job["after_import"], guarded=self.job["guarded"])
            hello.update(sites=self.job["sites"], disposable=self._disposable, outside=self.outside)
            hello.update(arguments=self.case.get("pytest_arguments", []))
            answer_any = self.heard(lambda event: hello if event["event"] == "hello" else answer(event))
            worker.restart_clock()
            worker.run(role, cwd, env, answer_any, forks)

    def snapshot(self) -> Snapshot:
        """Of all that the running worker was given to write in."""
        return Snapshot(self._scratch, list(filter(None, [*self._disposable, self._values, self._journal])))

    def with_journal(self, outcome: Event) -> Event:
        """All that the worker's process did counts: an earlier test may have kept a value."""
        return dict(outcome, emulation=emulation.read_journal(self._journal)) if self._journal else outcome

    def report(self, check: str, outcome: Event, left: int = 0) -> None:
        """`left` is how many collected tests are still to run."""
        self.reported += 1
        if outcome.get("forked"):  # its folder is about to be put back for the next test
            self._send_artifacts()
        outcome = values.with_file(outcome, self._values)
        has_failed = outcome.get("failure") or outcome.get("missing") or outcome.get("unwanted")
        if has_failed and (self._was_full or _is_full(self.job["scratch"])):
            outcome.update(failure=None, problem="the disk was full while it ran. Free some space.")
        emit("observation", case=self.case["id"], check=check, outcome=self.with_journal(outcome), left=left)
