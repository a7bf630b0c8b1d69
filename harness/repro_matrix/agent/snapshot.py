"""A worker's folders as its import left them, to put back after each copy has run its check."""

import os
import shutil
import stat
import time
from typing import Dict, Iterable, Optional, Sequence, Tuple

KEEP = 32 << 20
CLOCK_TICK = 0.011

Stamp = Tuple[int, ...]


def _stamp(found: os.stat_result) -> Stamp:
    if stat.S_ISDIR(found.st_mode):
        return found.st_mode, found.st_ino
    return found.st_mode, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _scan(paths: Iterable[str]) -> Dict[str, Stamp]:
    """A folder comes before what it holds."""
    found, waiting = {}, [path for path in paths if os.path.lexists(path)]
    for path in waiting:
        found[path] = _stamp(os.lstat(path))
        if stat.S_ISDIR(found[path][0]):
            waiting.extend(path + os.sep + name for name in os.listdir(path))
    return found


class Snapshot:
    """What is added is removed. Only `rewritable` paths are written again, as no worker holds them open."""

    def __init__(self, folder: str, rewritable: Sequence[str]) -> None:
        self._roots = [folder, *(path for path in rewritable if os.path.dirname(path) != folder)]
        self._stamps = _scan(self._roots)
        self._contents: Dict[str, Optional[bytes]] = {}
        room = KEEP
        for path, stamp in _scan(rewritable).items():
            if stat.S_ISDIR(stamp[0]):
                self._contents[path] = None
            elif stat.S_ISREG(stamp[0]) and stamp[2] <= room:
                room -= stamp[2]
                with open(path, "rb") as file:
                    self._contents[path] = file.read()
        # A write in the same tick as the last one would leave a file's times as they were.
        newest = max([0, *(s[4] for path, s in self._stamps.items() if s[2:] and path not in self._contents)])
        time.sleep(min(CLOCK_TICK, max(0, newest / 1e9 + CLOCK_TICK - time.time())))

    def _is_intact(self, path: str, stamp: Stamp) -> bool:
        if stamp != self._stamps.get(path):
            return False
        if self._contents.get(path) is None:
            return True
        with open(path, "rb") as file:
            return file.read() == self._contents[path]

    def _write(self, path: str) -> None:
        content, stamp = self._contents[path], self._stamps[path]
        if content is None:
            os.mkdir(path)
        else:
            with open(path, "xb") as file:
                file.write(content)
            os.utime(path, ns=(stamp[3], stamp[3]))
        os.chmod(path, stat.S_IMODE(stamp[0]))
        self._stamps[path] = _stamp(os.lstat(path))

    def restore(self) -> bool:
        """False if it cannot be done, and a new worker must start from a new copy of the case."""
        intact = set()
        try:
            for path, stamp in _scan(self._roots).items():
                if path not in self._roots and os.path.dirname(path) not in intact:
                    continue  # it went with its folder
                if self._is_intact(path, stamp):
                    intact.add(path)
                elif stat.S_ISDIR(stamp[0]):
                    shutil.rmtree(path)
                else:
                    os.remove(path)
            for path in [path for path in self._stamps if path not in intact]:
                if path not in self._contents:
                    return False
                self._write(path)
        except OSError:
            return False
        return True
