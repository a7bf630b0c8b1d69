"""One worker process, watched from outside: it may abort, segfault or deadlock at any moment."""

import contextlib
import json
import os
import re
import select
import signal
import subprocess
import sys
import time
from typing import Any, Callable, Dict, List, NamedTuple, Optional, Sequence

from . import procfs
from .capture import KEEP, Capture
from .channel import STACK_SIGNAL
from .printed import Printed

Event = Dict[str, Any]
Answer = Callable[[Event], Any]
TICK = 0.1
STACK_DUMP = re.compile(
    r"^.{0,20}(Fatal Python error: |(Current thread|Thread) 0x|Stack \(most recent)", re.M
)


def _last_words(output: str) -> str:
    """The end of what the process itself wrote, less our stack dump and native frames."""
    dump = STACK_DUMP.search(output)
    lines = output[: dump.start() if dump else None].splitlines()
    said = [line[:500] for line in lines if line.strip() and not line.startswith("frame #")]
    return "\n".join(said[-5:])


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return "SIG{}".format(number)


def add_failure(outcome: Event, failure: Event, traceback: str = "", frames: Sequence[Any] = ()) -> None:
    """A failure takes the place of a skip or an xfail. After another failure, it is listed under `later`."""
    if outcome.get("failure") and not outcome.get("xfail"):
        outcome.setdefault("later", []).append(failure)
    else:
        outcome.update(failure=failure, xfail=False, skipped=None, frames=frames)
    outcome["traceback"] = (outcome.get("traceback", "") + traceback)[: 2 * KEEP]


class Pipes(NamedTuple):
    """The supervisor's ends. The last two are for a worker that becomes a template."""

    output: int
    events: int
    replies: int
    orders: int
    reports: int


class Worker:
    def __init__(
        self, timeout: float, memory: int, in_container: bool, printed: Optional[Printed] = None
    ) -> None:
        """With `printed`, its standard output gets a pipe of its own, and is also kept apart there."""
        self.printed = printed
        self._stdout: List[int] = []  # that pipe, while it is open
        self.is_stuck: Callable[[], bool] = lambda: False
        self.timeout = timeout
        self.memory = memory
        self.in_container = in_container
        self.output = Capture()
        self.stopped_for = ""
        self.starved = False  # whether the machine ran out of memory, and killed it or a child of it
        self._oom_kills = procfs.oom_kills(in_container)
        self._limit_hits = procfs.memory_limit_hits()
        self._started = time.monotonic()
        self._spared: List[int] = []  # the template that it is a copy of
        self.pid = 0
        self.status = 0
        self.greeted = False  # whether our own code got as far as its first event
        self.notes: List[str] = []

    def restart_clock(self) -> None:
        self._started = time.monotonic()

    def seconds(self) -> float:
        return time.monotonic() - self._started

    def take_output(self) -> str:
        text, self.output = self.output.text(), Capture()
        return text

    def run(self, role: str, cwd: str, env: Dict[str, str], answer: Answer, forks: bool = False) -> None:
        """Run to the end, passing each event to `answer` and its result back. Leaves no process behind."""
        agent = os.path.dirname(os.path.abspath(__file__))
        self._run([sys.executable, agent, role], cwd, env, answer, 4 if forks else 2)

    def run_program(self, arguments: List[str], cwd: str, env: Dict[str, str]) -> None:
        """Run a program that is not ours, and so sends no events."""
        self.restart_clock()
        self._run(arguments, cwd, env, lambda _: None, 0)

    def _run(self, arguments: List[str], cwd: str, env: Dict[str, str], answer: Answer, pipes: int) -> None:
        """`pipes` is how many of the control pipes it is given."""
        (their_replies, replies), (events, their_events) = os.pipe(), os.pipe()
        (their_orders, orders), (reports, their_reports) = os.pipe(), os.pipe()
        output, their_output = os.pipe()
        self.pipes = Pipes(output, events, replies, orders, reports)
        theirs = [their_replies, their_events, their_orders, their_reports]
        passed = theirs[:pipes]
        stdout, their_stdout = os.pipe()
        self._stdout = [stdout] if self.printed else []
        os.set_blocking(output, False)
        os.set_blocking(stdout, False)
        try:
            try:
                process = subprocess.Popen(
                    [*arguments, *map(str, passed)],
                    cwd=cwd,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=their_stdout if self.printed else their_output,
                    stderr=their_output,
                    pass_fds=passed,
                    start_new_session=True,
                )
            finally:
                for descriptor in (*passed, their_output, their_stdout):
                    os.close(descriptor)
            self.follow(process, answer)
        finally:
            for descriptor in (*self.pipes, stdout, *theirs[pipes:]):
                os.close(descriptor)

    def dismiss(self) -> None:
        """End it without another word."""
        self.stopped_for = "dismissed"

    def follow(self, process: Any, answer: Answer) -> None:
        self.pid = process.pid
        procfs.offer_to_oom_killer(process.pid)
        try:
            self._watch(process, answer)
        finally:
            if process.poll() is None:
                process.kill()
            self.status = process.wait()
            left = procfs.end_descendants(self._spared)
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)  # all that can be done without /proc
            self._drain(self.pipes.output)
        if left:
            self.notes.append("it left {} process(es) running, which were killed".format(left))
        self.account_for_oom_kills()

    def account_for_oom_kills(self) -> None:
        """Tell a kill at the check's own limit from one by a machine that had no memory left."""
        if procfs.oom_kills(self.in_container) == self._oom_kills:
            return
        killed = self.status == -signal.SIGKILL
        if not self.in_container:
            self.starved = killed and not self.stopped_for
        elif procfs.memory_limit_hits() == self._limit_hits:
            self.starved = True
        elif killed:
            self.stopped_for = self.stopped_for or "oom"
        else:
            self.notes.append("one of its child processes was killed for exceeding the memory limit")

    def excuse(self, outcome: Event) -> Event:
        """A failure says nothing about a check if it was the machine that ran out of memory."""
        if not (self.starved and (outcome.get("failure") or outcome.get("missing"))):
            return outcome
        why = "the machine ran out of memory before the check reached its own limit. Lower --jobs."
        return dict(outcome, failure=None, later=[], problem=why)

    def _watch(self, process: Any, answer: Answer) -> None:
        output, events, replies = self.pipes[:3]
        pending = b""
        watched = [output, events]
        ending = [self.pipes.reports] if self._spared else []  # a template holds the others open
        checked = time.monotonic()
        while process.poll() is None:
            patience = TICK if len(watched) == 2 else 0.002
            ready = select.select(watched + self._stdout + ending, [], [], patience)[0]
            if ready and not self._drain(output) and output in watched:
                watched.remove(output)
            if events in ready:
                data = os.read(events, 1 << 16)
                if not data:
                    watched.remove(events)
                *lines, pending = (pending + data).split(b"\n")
                for line in lines:
                    self.greeted = True
                    self._drain(output)
                    reply = json.dumps(answer(json.loads(line))).encode() + b"\n"
                    if self.stopped_for:
                        return
                    with contextlib.suppress(BrokenPipeError):
                        os.write(replies, reply)
            if self.seconds() > self.timeout:
                self.stopped_for = "timeout"
                self._dump_stack(process, output)
                return
            if time.monotonic() - checked > TICK:
                checked = time.monotonic()
                # A container's limit is the kernel's to enforce. Elsewhere it is ours.
                if not self.in_container and procfs.private_memory(self._spared) > self.memory:
                    self.stopped_for = "oom"
                    return
                if self.is_stuck():
                    self.stopped_for = "stuck"
                    return

    def _pythons(self) -> List[int]:
        """The Pythons that a command started and that still run. Each prints its stack when asked."""
        if not self.printed:
            return []
        self.printed.record.update()
        started = {entry["pid"] for entry in self.printed.record.of("started")}
        return [pid for pid in procfs.descendants(()) if pid in started]

    def _dump_stack(self, process: Any, output: int) -> None:
        # Frozen first, so that a flood of output cannot push the stack out of the log.
        process.send_signal(signal.SIGSTOP)
        self._drain(output)
        pythons = self._pythons()
        for pid in pythons:
            with contextlib.suppress(OSError):
                os.kill(pid, STACK_SIGNAL)
        if not pythons:
            process.send_signal(STACK_SIGNAL)
        process.send_signal(signal.SIGCONT)
        until = time.monotonic() + 0.5
        dump = b""
        while time.monotonic() < until and len(dump) < 1 << 16:
            if select.select([output], [], [], TICK)[0]:
                data = os.read(output, 1 << 12)
                if not data:
                    break
                dump += data
        process.kill()
        self.output.add(b"\n" + dump)

    def _drain(self, output: int) -> bool:
        """Read what is waiting, but not for ever. False at the end of the stream."""
        if not self.printed:
            return self._read(output, lambda _: None)
        # Standard output first: a process that is failing prints its last lines before its error.
        if self._stdout and not self._read(self._stdout[0], self.printed.add_output):
            self._stdout = []
        return self._read(output, self.printed.add_errors)

    def _read(self, pipe: int, also: Callable[[bytes], None]) -> bool:
        for _ in range(16):
            try:
                data = os.read(pipe, 1 << 16)
            except BlockingIOError:
                break
            if not data:
                return False
            self.output.add(data)
            also(data)
        return True

    def violent_end(self, output: str) -> Optional[Event]:
        """The failure, if the process did not exit by itself."""
        if self.stopped_for == "timeout":
            return {"kind": "timeout", "message": "still running after {:g} s".format(self.timeout)}
        if self.stopped_for == "oom":
            return {
                "kind": "oom",
                "message": "exceeded the memory limit of {} MiB".format(self.memory >> 20),
            }
        if self.status < 0:
            return {"kind": "signal", "signal": signal_name(-self.status), "message": _last_words(output)}
        return None

    def exit_failure(self, output: str, when: str = "") -> Event:
        message = "exited with status {}{}\n{}".format(self.status, when, _last_words(output))
        return {"kind": "exit", "status": self.status, "message": message.strip()}
