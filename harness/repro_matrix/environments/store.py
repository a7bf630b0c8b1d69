"""REPRO_HOME: caches, local environments, and the locks that keep two runs from making one thing twice."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from repro_matrix.errors import BrokenError
from repro_matrix.monitor import Monitor

MIN_FREE_BYTES = 2**30


def content_key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def home() -> Path:
    chosen = os.environ.get("REPRO_HOME")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_cache_path("repro-matrix")


@dataclass(frozen=True)
class Store:
    root: Path
    monitor: Monitor

    def folder(self, name: str) -> Path:
        path = self.root / name
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BrokenError(f"cannot create {path}: {error.strerror}. Set REPRO_HOME elsewhere.") from error
        return path

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """On the store's own disk, where files can be hard-linked from its caches."""
        parent = self.folder("tmp")
        if shutil.disk_usage(parent).free < MIN_FREE_BYTES:
            raise BrokenError(f"less than 1 GiB is free under {self.root}. Free some, or move REPRO_HOME.")
        with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as name:
            yield Path(name)

    @contextmanager
    def exclusive(self, name: str) -> Iterator[None]:
        """Holds across threads and processes. The system releases it if its holder dies."""
        lock = FileLock(self.folder("mutex") / content_key(name))
        while not lock.is_locked:
            try:
                lock.acquire(timeout=0.2)
            except Timeout:
                self.monitor.checkpoint()
        try:
            yield
        finally:
            lock.release()
