"""What an import can leave in a process that its copies would lose, or would share with each other."""

import contextlib
import fcntl
import os
import signal
import sys
import time
import warnings
from typing import Dict, List, Set

from .emulation import DRIVER, JOURNAL

STATELESS = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")
CUDA_INITIALIZATION_ERROR = 3


def open_files() -> Dict[int, str]:
    found = {}
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):  # the listing's own
            found[int(name)] = os.readlink("/proc/self/fd/" + name)
    return found


def is_only_read(descriptor: int, path: str) -> bool:
    """Such a file needs no closing, and a copy needs only to rewind it."""
    reading = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
    return path in STATELESS or (reading and os.path.isfile(path))


def _shared_file(inherited: Set[str], scratch: str) -> str:
    for descriptor, path in open_files().items():
        if path not in inherited and (
            path.startswith(scratch + os.sep) or not is_only_read(descriptor, path)
        ):
            return "left {} open".format(path)
    return ""


def _shared_memory(disposable: List[str]) -> str:
    with open("/proc/self/maps", "rb") as file:
        for line in file:
            _, access, *_, path = os.fsdecode(line).rstrip("\n").split(None, 5)
            if access[1::2] == "ws" or path.startswith(tuple(disposable)):
                return "mapped {} into memory".format(path)
    return ""


def _driver_refuses() -> bool:
    """Asked in a copy. A real driver that has started is also seen by the devices that it holds open."""
    torch = sys.modules.get("torch._C")
    # Once asked for GPUs, torch refuses them to a copy with an error of its own, even where there are none.
    if any(getattr(torch, name)() for name in dir(torch) if name.endswith(("isInBadFork", "is_in_bad_fork"))):
        return True
    if JOURNAL not in os.environ:
        return False
    import ctypes

    return bool(ctypes.CDLL(DRIVER).cuInit(0) == CUDA_INITIALIZATION_ERROR)


def _lost_in_a_trial() -> str:
    """Threads are counted after a fork, since OpenBLAS ends its own for one and restarts them on demand."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python's own about threads
        pid = os.fork()
    if not pid:
        refused = True
        try:
            refused = _driver_refuses()
        finally:
            os._exit(refused)
    if os.waitpid(pid, 0)[1]:
        return "started a device's driver"
    for _ in range(10):
        if len(os.listdir("/proc/self/task")) == 1:
            return ""
        time.sleep(0.002)  # a thread is listed for a moment after it is joined
    return "left threads running"


def find(inherited: Set[str], disposable: List[str]) -> str:
    """Completes "the import ...", or is empty. The `disposable` folders lie in the worker's scratch."""
    if len(sys._current_frames()) > 1:
        return "left threads running"
    if any(signal.getitimer(t)[0] for t in (signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF)):
        return "set a timer"
    if signal.getsignal(signal.SIGCHLD) != signal.SIG_DFL:
        return "took over SIGCHLD"
    scratch = os.path.dirname(disposable[0])
    try:
        return _shared_file(inherited, scratch) or _shared_memory(disposable) or _lost_in_a_trial()
    except OSError as error:
        return "could not be examined: {}".format(error)
