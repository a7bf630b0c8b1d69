"""REPRO_HOME: caches, local environments, and the locks that keep two runs from making one thing twice."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from repro_matrix.errors import BrokenError
from repro_matrix.monitor import Monitor
from repro_matrix.store.usage import Holds, Usage
from repro_matrix.system.owners import me

MIN_FREE_BYTES = 2**30
GROWN = "grown"
"""Stamped whenever something may have been added."""


def content_key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def home() -> Path:
    chosen = os.environ.get("REPRO_HOME")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_cache_path("repro-matrix")


def amount(size: float) -> str:
    return f"{size / 2**30:.1f} GiB" if size >= 2**30 else f"{size / 2**20:.0f} MiB"


def require_room(free: int, where: str, expected: int = 0) -> None:
    """`expected` is the size of what is about to be built, where that is known."""
    if free < (needed := max(MIN_FREE_BYTES, expected)):
        raise BrokenError(
            f"only {amount(free)} of disk space is free {where}, and this build needs at least "
            f"{amount(needed)}. Free some; `repro gc --all` removes what repro keeps."
        )


@dataclass(frozen=True)
class Store:
    root: Path
    monitor: Monitor
    holds: Holds = field(default_factory=Holds, compare=False)

    def _made(self, name: str) -> Path:
        path = self.root / name
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BrokenError(f"cannot create {path}: {error.strerror}. Set REPRO_HOME elsewhere.") from error
        return path

    @property
    def usage(self) -> Usage:
        return Usage(self.root / "used", self.holds)

    def folder(self, name: str) -> Path:
        """Make a folder, in which nothing is evicted until the session closes."""
        self.usage.hold(name.partition("/")[0])
        return self._made(name)

    def entry(self, folder: str, key: str) -> Path:
        """One thing in a folder, which may not exist yet. It counts as used now, and only it is held."""
        self.usage.hold(f"{folder}/{key}")
        return self._made(folder) / key

    def temporary(self) -> "tempfile.TemporaryDirectory[str]":
        """Named for its owner, so that a later run can tell if it was abandoned."""
        return tempfile.TemporaryDirectory("", f"{me()}-", self._made("tmp"), ignore_cleanup_errors=True)

    def require_room(self) -> None:
        """For something that is about to be added."""
        require_room(shutil.disk_usage(self._made("tmp")).free, f"under {self.root} (REPRO_HOME)")
        self.usage.stamp(GROWN)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """On the store's own disk, where files can be hard-linked from its caches."""
        self.require_room()
        with self.temporary() as name:
            yield Path(name)

    @contextmanager
    def exclusive(self, name: str) -> Iterator[None]:
        """Holds across threads and processes. The system releases it if its holder dies."""
        lock = FileLock(self._made("mutex") / content_key(name))
        while not lock.is_locked:
            try:
                lock.acquire(timeout=0.2)
            except Timeout:
                self.monitor.checkpoint()
        try:
            yield
        finally:
            lock.release()
