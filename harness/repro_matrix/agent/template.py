"""A worker that has collected its file and runs no test itself: each runs in a copy of it."""

import contextlib
import fcntl
import os
import select
from typing import Dict, Optional, Tuple

from . import obstacles
from .channel import Channel
from .seeds import Seeds


def _positions() -> Dict[int, Tuple[int, Optional[int]]]:
    """Each descriptor's flags and offset, which every copy shares."""
    found: Dict[int, Tuple[int, Optional[int]]] = {}
    for descriptor in obstacles.open_files():
        flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
        found[descriptor] = flags, None
        with contextlib.suppress(OSError):
            found[descriptor] = flags, os.lseek(descriptor, 0, os.SEEK_CUR)
    return found


def _exit_status(pid: int) -> int:
    status = os.waitpid(pid, 0)[1]
    return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


class Template:
    """Made before pytest starts, so that it can tell what the import has changed."""

    def __init__(self, channel: Channel, orders: str, reports: str) -> None:
        self._channel = channel
        self._orders, self._reports = int(orders), int(reports)
        for descriptor in (self._orders, self._reports):
            os.set_inheritable(descriptor, False)
        self._inherited = set(obstacles.open_files().values())
        self._seeds = Seeds()

    def serve(self) -> Optional[int]:
        """Returns in each copy, with the index of its test. Where a copy would not do, returns None."""
        why = obstacles.find(self._inherited, self._channel.task["disposable"])
        if why:
            self._channel.send("unforkable", why=why)
            return None
        positions, reseed = _positions(), self._seeds.plan()
        self._channel.post("forkable")
        for order in iter(lambda: os.read(self._orders, 64), b""):
            for descriptor, (flags, offset) in positions.items():
                fcntl.fcntl(descriptor, fcntl.F_SETFL, flags)
                if offset is not None:
                    os.lseek(descriptor, offset, os.SEEK_SET)
            replies = self._channel.replies.fileno()
            if select.select([replies], [], [], 0)[0]:
                os.read(replies, 1 << 16)  # the last copy did not live to read it
            pid = os.fork()
            if not pid:
                os.setsid()
                os.close(self._orders)
                os.close(self._reports)
                self._channel.take_over()
                for step in reseed:
                    step()
                return int(order)
            os.write(self._reports, b"%d\n" % pid)
            os.write(self._reports, b"%d\n" % _exit_status(pid))
        os._exit(0)
