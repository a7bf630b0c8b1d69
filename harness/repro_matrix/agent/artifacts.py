"""Finds the files that a check wrote and its case asks for, and sends them to the host in pieces."""

import base64
import glob
import os
from typing import Callable, Dict, Iterator, List, Tuple

PIECE = 1 << 17
MAX_BYTES = 256 << 20
TOO_LARGE = "a case may keep 256 MiB from each cell"
Stamp = Tuple[int, int, int]


class Artifacts:
    """Made before the check starts, so that a file which came with the case is not taken for its work."""

    def __init__(self, patterns: List[str], top: str, cwd: str) -> None:
        self._patterns, self._top, self._cwd = patterns, os.path.realpath(top), cwd
        self._known = dict(self._stamps())

    def _paths(self) -> Iterator[str]:
        for pattern in self._patterns:
            for path in glob.glob(os.path.join(glob.escape(self._cwd), pattern), recursive=True):
                if os.path.isdir(path):
                    for folder, _, names in os.walk(path):
                        yield from (os.path.join(folder, name) for name in names)
                else:
                    yield path

    def _stamps(self) -> Iterator[Tuple[str, Stamp]]:
        """A link that leads out of the check's folder is not followed, and a pipe is not opened."""
        for path in self._paths():
            try:
                if os.path.isfile(path) and os.path.realpath(path).startswith(self._top + os.sep):
                    status = os.stat(path)
                    yield os.path.normpath(path), (status.st_ino, status.st_size, status.st_mtime_ns)
            except OSError:
                continue

    def send(self, emit: Callable[..., None], case: object, room: int) -> int:
        """Send what was written since the last time, if it fits in `room` bytes. Returns their size."""
        now: Dict[str, Stamp] = dict(self._stamps())
        written = sorted(path for path, stamp in now.items() if self._known.get(path) != stamp)
        self._known, sent = now, 0
        for path in written:
            name, size = os.path.relpath(path, self._cwd), now[path][1]
            if sent + size > room:
                emit("artifact_lost", case=case, name=name, why=TOO_LARGE)
                continue
            try:
                with open(path, "rb") as file:
                    content = file.read(size)
            except OSError as error:
                emit("artifact_lost", case=case, name=name, why=error.strerror)
                continue
            for start in range(0, len(content) or 1, PIECE):
                piece = base64.b64encode(content[start : start + PIECE]).decode()
                emit("artifact", case=case, name=name, start=start, piece=piece)
            sent += size
        return sent
