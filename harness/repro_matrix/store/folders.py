"""What the store's own folder holds."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from repro_matrix.store.policy import Item
from repro_matrix.store.store import Store, content_key

KEY = "[0-9a-f]" * 16
# By name, since REPRO_HOME may be a folder that holds the user's own things too.
DOWNLOADS = (
    "conda/packages",
    "conda/repodata",
    "local/uv",
    "local/uv-probes",
    "apptainer/uv",
    "apptainer/uv-probes",
)
ENTRIES = (
    *(f"{folder}/*{KEY}*" for folder in ("envs", "projects", "emulator", "probes", "reports", "locks")),
    *(f"{folder}/{KEY}*" for folder in ("local/wheels", "conda/distributions", "repositories", "checkouts")),
    *(f"{folder}/{KEY}*" for folder in ("sources", "built", "apptainer/wheels")),
    "tools/uv-*-linux-*",
)


def size_of(path: Path, counted: set[int] | None = None) -> int:
    """A hard-linked file counts once, and not at all if its inode is among the `counted`."""
    seen, total, waiting = set() if counted is None else counted, 0, [str(path)]
    while waiting:
        with suppress(OSError):
            found = os.lstat(name := waiting.pop())
            if found.st_ino not in seen:
                total += found.st_blocks * 512
            if stat.S_ISDIR(found.st_mode):
                waiting += (os.path.join(name, child) for child in os.listdir(name))
            elif found.st_nlink > 1:
                seen.add(found.st_ino)
    return total


def state_of(folder: Path, apart_from: str) -> str:
    """A hash that changes when a file is added, removed or written. Python's bytecode does not count."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        for path in (os.path.join(parent, name) for name in files if name != apart_from):
            with suppress(FileNotFoundError):
                status = os.lstat(path)
                found.append((path, status.st_size, status.st_mtime_ns, status.st_mode))
    return content_key(sorted(found))


def delete(path: Path) -> bool:
    """Even where a check has made its folders read-only."""
    shutil.rmtree(path, ignore_errors=True)
    for parent, folders, _ in os.walk(path) if not path.is_symlink() else ():
        for name in (os.path.join(parent, folder) for folder in folders):
            with suppress(OSError):
                if not os.path.islink(name):
                    os.chmod(name, 0o700)
    shutil.rmtree(path, ignore_errors=True)
    return not path.exists()


def evict_entry(store: Store, name: str) -> bool:
    """Moved aside first, so that no run ever finds half of it."""
    with store.usage.seized(name.partition("/")[0]) as whole, store.usage.seized(name) as own:
        if not (whole and own):
            return False
        aside = store.temporary()
        with suppress(FileNotFoundError):
            (store.root / name).rename(Path(aside.name, "evicted"))
    aside.cleanup()
    return True


def _last_use(store: Store, name: str) -> float:
    """Of an entry that is never stamped, we know only when it was written."""
    with suppress(OSError):
        stamp = store.usage.last(name.partition("/")[0] if name in DOWNLOADS else name)
        return stamp or (store.root / name).lstat().st_mtime
    return 0


def stored_items(store: Store) -> Iterator[Item]:
    paths = [path for pattern in (*DOWNLOADS, *ENTRIES) for path in store.root.glob(pattern)]
    used = {name: _last_use(store, name) for name in (p.relative_to(store.root).as_posix() for p in paths)}
    counted: set[int] = set()
    for name in sorted(used, key=used.__getitem__, reverse=True):
        store.monitor.checkpoint()
        yield Item(
            "environment" if name.startswith("envs/") else "cache",
            str(store.root / name),
            size_of(store.root / name, counted),
            used[name],
            store.usage.is_held(name.partition("/")[0]) or store.usage.is_held(name),
            partial(evict_entry, store, name),
            downloads=name in DOWNLOADS,
        )
