"""Lists our images, volume and containers for eviction."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from repro_matrix.backends.docker.builder import docker_builder
from repro_matrix.backends.docker.engine import Engine, usage_name
from repro_matrix.backends.docker.inventory import Container, Inventory, StoredImage, shared_with
from repro_matrix.backends.docker.volume_items import volume_items
from repro_matrix.errors import BrokenError
from repro_matrix.store.orphans import has_ended
from repro_matrix.store.policy import Item
from repro_matrix.store.store import Store
from repro_matrix.system.owners import Owner

LONG_AGO = 1.0


def _lies_under(image: StoredImage, other: StoredImage) -> bool:
    return other.layers[: len(image.layers)] == image.layers


def engine_items(engine: Engine, store: Store, orphans: Sequence[str] = ()) -> list[Item]:
    """An image comes before those that it is built on. What only `orphans` refer to is not in use."""
    inventory = Inventory(engine)
    holdings = inventory.holdings(orphans)
    ours = [image for image in holdings.images if image.ours]
    stamps = {image: store.usage.last(usage_name(engine, image.name)) for image in ours}
    # Using an image uses those below it. A parent that only another store has built on is left to that one.
    above = {image: [other for other in ours if _lies_under(image, other)] for image in ours}
    used = {image: stamps[image] and max(stamps[other] or 0 for other in above[image]) for image in ours}
    in_use = {image: any(other.in_use for other in above[image]) for image in ours}
    for image in ours:
        if owner := Owner.named_in(image.name.partition(":")[2]):  # it was to last for one run
            in_use[image] |= not has_ended(owner, store)
            used[image] = None if in_use[image] else LONG_AGO

    # A shared layer is charged to the image that will be the last to go.
    lasting, items = [image for image in holdings.images if not image.ours], list[Item]()
    for image in sorted(ours, key=lambda i: (used[i] is not None, -(used[i] or 0), len(i.layers))):
        size = holdings.size_of(image.layers) - holdings.size_of(shared_with(image.layers, lasting))
        remove = partial(inventory.remove, "image", image.name)
        items.insert(0, Item("image", image.name, max(0, size), used[image], in_use[image], remove))
        lasting.append(image)
    return [*items, *volume_items(engine, store, holdings)]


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
