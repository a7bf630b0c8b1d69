"""When a store last used each thing, and whether a live run holds it. Each is an empty file."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from repro_matrix.system.owners import UNTIL_EXIT

_HELD: set[Path] = set()


@dataclass(frozen=True)
class Usage:
    """A store that cannot be written to records nothing, and what it has built still runs."""

    folder: Path

    def _file(self, name: str) -> Path:
        return self.folder / hashlib.sha256(name.encode(errors="replace")).hexdigest()[:32]

    def stamp(self, name: str) -> None:
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            self._file(name).touch()

    def last(self, name: str) -> float | None:
        with suppress(OSError):
            return self._file(name).stat().st_mtime
        return None

    def hold(self, name: str) -> None:
        """Until this process ends, however it ends."""
        self.stamp(name)
        if (path := self._file(name)) not in _HELD:
            with suppress(OSError):
                fcntl.flock(UNTIL_EXIT.enter_context(path.open("r+b")), fcntl.LOCK_SH)
                _HELD.add(path)
                UNTIL_EXIT.callback(_HELD.discard, path)

    def is_held(self, name: str) -> bool:
        try:
            with self._file(name).open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return not isinstance(error, FileNotFoundError)
        return False

    @contextmanager
    def seized(self, name: str) -> Iterator[bool]:
        """True if no run holds it. Then none can begin to until the block ends."""
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self._file(name)
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
            os.utime(path, (0, 0))  # being looked at is no use
        with path.open("r+b") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                free = False
            else:
                free = True
            yield free
