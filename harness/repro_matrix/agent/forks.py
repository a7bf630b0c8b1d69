"""The supervisor's end of a copy: a process that a template made, and that only the template can wait for."""

import contextlib
import os
import select
import signal
from typing import Optional

from .process import Answer, Worker

PATIENCE = 20.0


class _Copy:
    """As much of `subprocess.Popen` as a Worker uses."""

    def __init__(self, reports: int) -> None:
        self._reports = reports
        self._said = b""
        self.lost = False  # the template has died or hangs, so how the copy ended is not known
        self.pid = self._number(0, PATIENCE) or 0

    def _number(self, line: int, patience: float) -> Optional[int]:
        while self._said.count(b"\n") <= line and not self.lost:
            if not select.select([self._reports], [], [], patience)[0]:
                self.lost = bool(patience)
                return None
            data = os.read(self._reports, 64)
            self._said, self.lost = self._said + data, not data
        return -signal.SIGKILL if self.lost else int(self._said.split()[line])

    def poll(self) -> Optional[int]:
        return self._number(1, 0)

    def wait(self) -> int:
        return self._number(1, PATIENCE) or 0

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)


class Fork(Worker):
    def __init__(self, template: Worker) -> None:
        super().__init__(template.timeout, template.memory, template.in_container)
        self.output = template.output.copy()  # a cold process would have printed that too
        self.pipes, self._stdout = template.pipes, template._stdout
        self._spared = [template.pid]
        self.greeted = True

    def run_test(self, index: int, answer: Answer) -> bool:
        """False if its end says nothing sure about the test."""
        with contextlib.suppress(BrokenPipeError):
            os.write(self.pipes.orders, b"%d" % index)
        copy = _Copy(self.pipes.reports)
        if copy.lost:
            return False
        self.follow(copy, answer)
        while select.select([self.pipes.events], [], [], 0)[0] and os.read(self.pipes.events, 1 << 16):
            pass  # it was cut off while it spoke
        # A page that a copy writes to is held twice, which a cold process is not charged for.
        return not (copy.lost or self.starved or (self.in_container and self.stopped_for == "oom"))
