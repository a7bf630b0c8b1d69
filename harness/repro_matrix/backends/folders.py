"""Environments that are folders in the store. Each is built once, and used only while it is unchanged."""

from collections.abc import Callable
from itertools import chain, count
from pathlib import Path

from repro_matrix.store.folders import delete, evict_entry, state_of
from repro_matrix.store.orphans import clear_local_orphans
from repro_matrix.store.store import Store
from repro_matrix.system.files import write_whole

FINISHED = ".finished"
"""Marks a folder as whole, and holds the state of its files at that time."""


def _unspoilt(store: Store, key: str) -> str:
    """The name of a folder that is as it was built, or is yet to be built.

    A check can write to its environment. That folder is removed, or passed over if a run still uses it.
    """
    for name in chain([key], (f"{key}-{number}" for number in count(2))):
        prefix = store.root / "envs" / name
        try:
            recorded = (prefix / FINISHED).read_text()
        except OSError:
            break
        if recorded == state_of(prefix, FINISHED) or evict_entry(store, f"envs/{name}"):
            break
    return name


def built_folder(store: Store, key: str, fill: Callable[[Path], None]) -> Path:
    """Built in place, because a prefix cannot move. It counts only once it is marked."""
    prefix = store.entry("envs", _unspoilt(store, key))
    if (prefix / FINISHED).exists():
        return prefix
    with store.exclusive(str(prefix)):
        if not (prefix / FINISHED).exists():
            clear_local_orphans(store)  # a killed builder's installer may still be writing here
            delete(prefix)
            try:
                store.require_room()
                fill(prefix)
                write_whole(prefix / FINISHED, state_of(prefix, FINISHED).encode())
            finally:
                if not (prefix / FINISHED).exists():
                    delete(prefix)
    return prefix
