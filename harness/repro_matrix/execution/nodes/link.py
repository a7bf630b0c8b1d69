"""The driver's end of its line to the process that talks to Ray."""

import importlib.util
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from repro_matrix.errors import BrokenError, ConfigError
from repro_matrix.monitor import Monitor

START = "import sys; from repro_matrix.execution.nodes.dispatch import main; main(*sys.argv[1:])"
SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would send this folder and install from it
}
ADVICE = "Start a cluster, and run this on one of its machines with RAY_ADDRESS set to the head's HOST:PORT."
PATIENCE = 60.0
"""Seconds for the process to cancel its cells and end."""


def cluster_address() -> str:
    """Never one that makes Ray start a cluster."""
    if importlib.util.find_spec("ray") is None:
        raise ConfigError("--executor ray needs Ray. Install repro-matrix with its `ray` extra.")
    address = os.environ.get("RAY_ADDRESS") or "auto"
    if address == "local":
        raise ConfigError(f"RAY_ADDRESS is 'local', but repro never starts a cluster. {ADVICE}")
    return address


@dataclass
class Link:
    connection: Connection
    log: Path
    monitor: Monitor
    has_work: bool = False

    def send(self, work: object) -> None:
        self.has_work = True
        with suppress(ConnectionError):  # `receive` says why
            self.connection.send(work)

    def receive(self, seconds: float = float("inf")) -> Any:
        deadline = time.monotonic() + seconds
        try:
            while not self.connection.poll(0.25):
                self.monitor.checkpoint()
                if time.monotonic() > deadline:
                    raise BrokenError(f"it did not answer in {seconds:g} s")
            return self.connection.recv()
        except (EOFError, OSError):
            said = self.log.read_text(encoding="utf-8", errors="replace").strip().splitlines()
            raise BrokenError(said[-1][:400] if said else "its client ended without a word") from None


def knock(address: str) -> None:
    """Ray itself takes minutes to give up on a port where nothing listens."""
    host, _, port = address.rpartition("://")[2].rpartition(":")
    try:
        if port.isdigit():
            socket.create_connection((host.strip("[]"), int(port)), timeout=15).close()
    except (OSError, UnicodeError) as error:
        raise BrokenError(str(error)) from error


@contextmanager
def linked(address: str, monitor: Monitor) -> Iterator[Link]:
    """Leaving cancels whatever still runs. So does our own death, as that closes the line too."""
    ours, theirs = Pipe()
    # An empty folder, since Ray puts the current one on the path of every worker.
    with tempfile.TemporaryDirectory(prefix="repro-") as folder, Path(folder, "log").open("wb") as log:
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-c", START, str(theirs.fileno()), address],
                cwd=folder,
                env=os.environ | SETTINGS,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        link = Link(ours, Path(log.name), monitor)
        try:
            yield link
        finally:
            ours.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(PATIENCE if link.has_work else 0)
            process.kill()
            process.wait()
