"""Runs work in parallel, and lets it clean up when the user interrupts."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from repro_matrix.errors import Interrupted
from repro_matrix.monitor import Monitor

T = TypeVar("T")
R = TypeVar("R")
MEMORY_PER_JOB = 4 * 2**30


def default_jobs() -> int:
    """Few, because each cell is a framework with thread pools and gigabytes of its own."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(1, min(4, os.cpu_count() or 1, round(memory / MEMORY_PER_JOB)))


def in_parallel(work: Callable[[T], R], items: Sequence[T], jobs: int, monitor: Monitor) -> list[R]:
    """Even one item gets a thread, so that Ctrl-C never lands in the middle of its clean-up."""
    with ThreadPoolExecutor(jobs) as pool:
        try:
            futures = [pool.submit(work, item) for item in items]
            for future in as_completed(futures):
                future.result()
        except BaseException as error:
            if isinstance(error, Interrupted) and threading.current_thread() is threading.main_thread():
                monitor.note("Stopping, and removing what is unfinished.")
            pool.shutdown(wait=False, cancel_futures=True)
            monitor.cancel()
            raise
    return [future.result() for future in futures]
