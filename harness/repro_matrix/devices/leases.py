"""A GPU is leased to one cell at a time. A lease is a file lock, which the system releases on a crash."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from repro_matrix.devices.discovery import Gpu
from repro_matrix.monitor import Monitor

FOLDER = Path("/tmp/repro-matrix-gpus")
"""The same for every user and store, whatever TMPDIR says."""


def _take(candidates: Sequence[Gpu], count: int, held: ExitStack) -> list[Gpu]:
    """All or none, so that two cells never wait for each other's half."""
    taken: list[Gpu] = []
    for gpu in candidates:
        with suppress(Timeout):
            lock = FileLock(FOLDER / gpu.id.replace("/", "-"), timeout=0, mode=0o666, thread_local=False)
            held.enter_context(lock)
            taken.append(gpu)
        if len(taken) == count:
            return taken
    held.close()
    return []


@contextmanager
def leased(candidates: Sequence[Gpu], count: int, monitor: Monitor) -> Iterator[list[Gpu]]:
    with suppress(FileExistsError):
        FOLDER.mkdir()
        FOLDER.chmod(0o777)
    with ExitStack() as held:
        if not (taken := _take(candidates, count, held)):
            with monitor.step(f"wait for {count} free GPU{'s' * (count > 1)}"):
                while not (taken := _take(candidates, count, held)):
                    monitor.checkpoint()
                    time.sleep(0.25)
        yield taken
