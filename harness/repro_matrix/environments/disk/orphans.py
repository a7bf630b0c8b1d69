"""What killed runs left behind: processes, scratch folders and containers."""

import socket
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from repro_matrix.environments.disk.folders import delete, size_of
from repro_matrix.environments.disk.policy import Item
from repro_matrix.environments.store import Store
from repro_matrix.errors import BrokenError
from repro_matrix.runtimes.docker_builder import docker_builder
from repro_matrix.runtimes.docker_inventory import Container, Inventory
from repro_matrix.runtimes.engine import Engine
from repro_matrix.runtimes.owners import UNTIL_EXIT, Owner, claimant, me
from repro_matrix.runtimes.processes import children_of, end_children


def _boot_name(boot: str) -> str:
    return f"boot {socket.gethostname()} {boot}"


def sign_in(store: Store) -> None:
    """Leave word of this process, for whoever comes after it if it is killed or the machine restarts."""
    store.usage.stamp(_boot_name(me().boot))
    with suppress(BrokenError, OSError):
        UNTIL_EXIT.enter_context(store.temporary())


def has_ended(owner: Owner, store: Store) -> bool:
    return owner.has_ended(lambda boot: store.usage.last(_boot_name(boot)) is not None)


def _end(owner: Owner) -> bool:
    end_children(owner)
    return not children_of(owner)


def local_orphans(store: Store) -> Iterator[Item]:
    """Processes first, as they may still be writing. The store's folders last, as they lead to the rest."""
    owners = {path: Owner.named_in(path.name) for path in store.root.glob("tmp/*")}
    folders = {path: owner for path, owner in owners.items() if owner and has_ended(owner, store)}
    ended = set(folders.values())
    for owner in ended:
        if pids := children_of(owner):
            yield Item("process", " ".join(map(str, pids)), 0, None, False, partial(_end, owner))
    outside = Path(tempfile.gettempdir()).glob("repro-*") if ended else ()
    for path in (*(path for path in outside if claimant(path) in ended), *folders):
        yield Item("scratch", str(path), size_of(path), None, False, partial(delete, path))


def clear_local_orphans(store: Store) -> int:
    return sum(item.remove() for item in local_orphans(store))


def _remove(engine: Engine, container: Container, is_last: bool) -> bool:
    if is_last:  # while this one still holds an image to do it with
        with suppress(BrokenError), docker_builder(engine, container.image) as builder:
            builder.run(["sh", "-c", 'rm -rf "$0"-*', f"{builder.store}/probes/{container.owner}"])
    return Inventory(engine).remove("container", container.name)


def orphaned_containers(engine: Engine, store: Store) -> Iterator[Item]:
    """Each takes its scratch volume with it, and an owner's last takes the folders of its probes."""
    ended = [each for each in Inventory(engine).containers() if has_ended(each.owner, store)]
    ended.sort(key=lambda each: each.holds)
    last = {each.owner: each for each in ended if each.holds}
    for each in ended:
        remove = partial(_remove, engine, each, each is last.get(each.owner))
        yield Item("container", each.name, 0, None, False, remove)
