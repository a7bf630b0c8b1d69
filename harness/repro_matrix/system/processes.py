"""Child processes of this one, which end when the user interrupts."""

import logging
import os
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from repro_matrix.errors import BrokenError
from repro_matrix.monitor import Monitor
from repro_matrix.system.owners import VARIABLE, Owner, marked, status_of

logger = logging.getLogger(__name__)
Listener = Callable[[bytes], None]
"""It is given each line of a program's standard error, while that runs."""


@dataclass(frozen=True)
class Completed:
    status: int
    stdout: str
    stderr: str

    def tail(self, lines: int = 15) -> str:
        return "\n".join((self.stderr.strip() or self.stdout.strip()).splitlines()[-lines:])

    def require(self, doing: str) -> "Completed":
        if self.status:
            raise BrokenError(f"could not {doing}:\n{self.tail()}")
        return self


def signal_group(process: "subprocess.Popen[bytes]", number: int = signal.SIGKILL) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)


def _listen(process: "subprocess.Popen[bytes]", listener: Listener) -> tuple[bytes, bytes]:
    """As `communicate`, and the listener is given each line of standard error as it comes."""
    assert process.stdout
    assert process.stderr
    lines = []
    with ThreadPoolExecutor(1) as pool:
        stdout = pool.submit(process.stdout.read)
        try:
            for line in process.stderr:
                lines.append(line)
                listener(line)
            process.wait()
        finally:
            if process.returncode is None:
                signal_group(process)
    return stdout.result(), b"".join(lines)


def run_process(
    command: Sequence[str],
    monitor: Monitor,
    env: Mapping[str, str] | None = None,
    cwd: str | None = None,
    listener: Listener | None = None,
) -> Completed:
    """In a group of its own: Ctrl-C must reach it through us, or it would look like a failure."""
    pipe, null = subprocess.PIPE, subprocess.DEVNULL
    env = marked(os.environ if env is None else env)
    logger.debug("run %s", shlex.join(command))
    try:
        process = subprocess.Popen(
            command, stdin=null, stdout=pipe, stderr=pipe, env=env, cwd=cwd, start_new_session=True
        )
    except OSError as error:
        return Completed(127, "", f"{command[0]}: {error.strerror}")
    with process:
        try:
            with monitor.stoppable(lambda: signal_group(process)):
                stdout, stderr = _listen(process, listener) if listener else process.communicate()
        finally:
            if process.returncode is None:
                signal_group(process)
    logger.debug("%s ended with status %d", command[0], process.returncode)
    return Completed(process.returncode, stdout.decode(errors="replace"), stderr.decode(errors="replace"))


def children_of(owner: Owner) -> list[int]:
    """The running processes that bear its mark, and all below those."""
    mark, found, below = f"{VARIABLE}={owner}".encode(), [], dict[int, list[int]]()
    for folder in Path("/proc").glob("[0-9]*"):
        pid = int(folder.name)
        if (status := status_of(pid)) and status[0] != "Z":
            below.setdefault(int(status[1]), []).append(pid)
            with suppress(OSError):
                found += [pid] if mark in (folder / "environ").read_bytes().split(b"\0") else []
    for pid in found:
        found += below.pop(pid, [])
    return sorted(set(found) - {os.getpid()})


def end_children(owner: Owner) -> bool:
    """Again until none is left, since one may fork meanwhile. False if some outlast that."""
    deadline = time.monotonic() + 10
    while (left := children_of(owner)) and time.monotonic() < deadline:
        for pid in left:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.02)
    return not left


def watched_lines(
    chunks: Iterable[bytes], silence: float, stop: Callable[[], None]
) -> Generator[bytes, None, None]:
    """Split a stream into lines. If it falls silent, call `stop`, which must end it, and raise."""
    heard = time.monotonic()
    done, silent = threading.Event(), threading.Event()

    def watch() -> None:
        while not done.wait(min(1.0, silence)):
            if time.monotonic() - heard > silence:
                silent.set()
                return stop()
        return None

    threading.Thread(target=watch, daemon=True).start()
    pending = b""
    try:
        for chunk in chunks:
            heard = time.monotonic()
            *lines, pending = (pending + chunk).split(b"\n")
            yield from lines
    finally:
        done.set()
    if silent.is_set():
        raise BrokenError(f"the agent said nothing for {silence:.0f} s, and was stopped")
