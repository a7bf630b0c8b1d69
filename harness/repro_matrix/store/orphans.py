"""What killed runs left behind: processes and scratch folders."""

import socket
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from repro_matrix.errors import BrokenError
from repro_matrix.store.folders import delete, size_of
from repro_matrix.store.policy import Item
from repro_matrix.store.store import Store
from repro_matrix.system.owners import Owner, claimant, me
from repro_matrix.system.processes import children_of, end_children


def _boot_name(boot: str) -> str:
    return f"boot {socket.gethostname()} {boot}"


def sign_in(store: Store) -> None:
    """Leave word of this process, for whoever comes after it if it is killed or the machine restarts."""
    store.usage.stamp(_boot_name(me().boot))
    with suppress(BrokenError, OSError):
        store.holds.enter_context(store.temporary())


def has_ended(owner: Owner, store: Store) -> bool:
    return owner.has_ended(lambda boot: store.usage.last(_boot_name(boot)) is not None)


def local_orphans(store: Store) -> Iterator[Item]:
    """Processes first, as they may still be writing. The store's folders last, as they lead to the rest."""
    owners = {path: Owner.named_in(path.name) for path in store.root.glob("tmp/*")}
    folders = {path: owner for path, owner in owners.items() if owner and has_ended(owner, store)}
    ended = set(folders.values())
    for owner in ended:
        if pids := children_of(owner):
            yield Item("process", " ".join(map(str, pids)), 0, None, False, partial(end_children, owner))
    outside = Path(tempfile.gettempdir()).glob("repro-*") if ended else ()
    for path in (*(path for path in outside if claimant(path) in ended), *folders):
        yield Item("scratch", str(path), size_of(path), None, False, partial(delete, path))


def clear_local_orphans(store: Store) -> int:
    return sum(item.remove() for item in local_orphans(store))
