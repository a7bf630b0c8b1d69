"""What Linux can tell the supervisor about the processes below it."""

import contextlib
import os
import signal
import time
from typing import Dict, List, Sequence

PR_SET_CHILD_SUBREAPER = 36
CGROUP_V1 = "/sys/fs/cgroup/memory/memory."
CGROUP_V2 = "/sys/fs/cgroup/memory."


def _read(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def is_mounted() -> bool:
    return os.path.isdir("/proc/self/task")


def adopt_orphans() -> None:
    """Become the parent of whatever a check daemonises, so that it can be found and ended."""
    with contextlib.suppress(ImportError, AttributeError, OSError):
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def offer_to_oom_killer(pid: int, score: int = 1000) -> None:
    """When memory runs out, the check should die and not its supervisor."""
    with contextlib.suppress(OSError), open("/proc/{}/oom_score_adj".format(pid), "w") as file:
        file.write(str(score))


def descendants(spared: Sequence[int]) -> List[int]:
    children: Dict[int, List[int]] = {}
    for name in os.listdir("/proc") if os.path.isdir("/proc") else ():
        fields = _read("/proc/{}/stat".format(name)).rpartition(")")[2].split() if name.isdigit() else []
        if fields and fields[0] != "Z":
            children.setdefault(int(fields[1]), []).append(int(name))
    found = [os.getpid()]
    for pid in found:
        found.extend(children.get(pid, ()))
    return [pid for pid in found[1:] if pid not in spared]


def _listed_descendants(spared: Sequence[int]) -> List[int]:
    """Like `descendants`, without reading about every process on the machine, if the kernel lists children.

    It includes those that have ended, and may miss one while its sibling ends.
    """
    if not os.path.exists("/proc/self/task/{}/children".format(os.getpid())):
        return descendants(spared)
    found = [os.getpid()]
    for pid in found:
        with contextlib.suppress(OSError):
            for thread in os.listdir("/proc/{}/task".format(pid)):
                found.extend(map(int, _read("/proc/{}/task/{}/children".format(pid, thread)).split()))
    return [pid for pid in found[1:] if pid not in spared]


def end_descendants(spared: Sequence[int]) -> int:
    """Kill and reap everything below this process. Returns how many were still running."""
    if not _listed_descendants(spared):
        return 0
    ended = set()
    deadline = time.monotonic() + 10
    while True:
        alive = descendants(spared)
        for pid in alive:
            ended.add(pid)
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if not alive or time.monotonic() > deadline:
            return len(ended)
        time.sleep(0.01)


def private_memory(spared: Sequence[int]) -> int:
    """Bytes of anonymous memory held by the processes below this one."""
    total = 0
    for pid in _listed_descendants(spared):
        for line in _read("/proc/{}/status".format(pid)).splitlines():
            if line.startswith("RssAnon:"):
                total += int(line.split()[1]) * 1024
    return total


def _counter(path: str, name: str) -> int:
    return sum(int(line.split()[1]) for line in _read(path).splitlines() if line.startswith(name + " "))


def oom_kills(in_container: bool) -> int:
    """How many processes of the container, or else of the machine, were killed for any lack of memory."""
    if not in_container:
        return _counter("/proc/vmstat", "oom_kill")
    return _counter(CGROUP_V2 + "events", "oom_kill") + _counter(CGROUP_V1 + "oom_control", "oom_kill")


def memory_limit_hits() -> int:
    """How often the container reached its own limit. A kill without that was the machine's."""
    v1 = sum(int(_read(CGROUP_V1 + name) or 0) for name in ("failcnt", "memsw.failcnt"))
    return v1 + _counter(CGROUP_V2 + "events", "oom")
