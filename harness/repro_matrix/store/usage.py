"""When a store last used each thing, and whether a live run holds it. Each is an empty file."""

import fcntl
import hashlib
import os
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

T = TypeVar("T")


class Holds(ExitStack):
    """What a command keeps from being evicted. Closing its session lets go of all of it."""

    def __init__(self) -> None:
        super().__init__()
        self._held: dict[Hashable, Any] = {}
        self._gates: dict[Hashable, threading.Lock] = {}

    def once(self, key: Hashable, hold: Callable[[], AbstractContextManager[T]]) -> T:
        """Enter `hold()`, unless this key is held already, and return what it yielded."""
        with self._gates.setdefault(key, threading.Lock()):
            if key not in self._held:
                self._held[key] = self.enter_context(hold())
                self.callback(self._held.pop, key, None)
            return cast(T, self._held[key])


def _shared_lock(path: Path) -> ExitStack:
    with ExitStack() as stack:
        descriptor = os.open(path, os.O_RDWR)
        stack.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        return stack.pop_all()


@dataclass(frozen=True)
class Usage:
    """A store that cannot be written to records nothing, and what it has built still runs."""

    folder: Path
    holds: Holds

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
        """Keep it from eviction until the session closes, or this process dies."""
        self.stamp(name)
        with suppress(OSError):
            self.holds.once(self._file(name), lambda: _shared_lock(self._file(name)))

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
