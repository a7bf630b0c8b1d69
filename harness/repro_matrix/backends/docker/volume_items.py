"""Lists what the store's volume holds for eviction: each environment, and the downloads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from repro_matrix.backends.docker.builder import STORE_VOLUME, DockerBuilder, docker_builder
from repro_matrix.backends.docker.engine import Engine, asking, usage_name
from repro_matrix.backends.docker.images import Images
from repro_matrix.backends.docker.inventory import Holdings, Inventory
from repro_matrix.backends.docker.volume import DRAFTS, ENVIRONMENTS
from repro_matrix.store.policy import Item
from repro_matrix.store.store import Store

# It is renamed first, so that no run finds half of it. Downloads that no other one links to go with it.
REMOVE_ENVIRONMENT = f"""\
mkdir -p {DRAFTS} && aside=$(mktemp -d {DRAFTS}/evicted-XXXXXX) && mv "$0" "$aside" && rm -rf "$aside" || exit
for wheel in {DockerBuilder.store}/uv/archive-v*/*; do
    test -n "$(find "$wheel" -type f -links +1 -print -quit)" || rm -rf "$wheel"
done"""
REMOVE_DOWNLOADS = f'find "$0" -mindepth 1 -maxdepth 1 ! -name {ENVIRONMENTS} -exec rm -rf {{}} +'


def _environments(builder: DockerBuilder) -> list[str]:
    """Their folders, from the top of the volume."""
    listing = builder.run(["ls", f"{builder.store}/{ENVIRONMENTS}"]).stdout
    return [f"{ENVIRONMENTS}/{name}" for name in listing.split()]


@dataclass(frozen=True)
class _Volume:
    engine: Engine
    store: Store
    systems: Sequence[str]
    """The images that environments run in. A container of any of them can reach the volume."""

    @contextmanager
    def _opened(self) -> Iterator[DockerBuilder | None]:
        """Yield None if none of those images is left."""
        if image := next(filter(Images(self.engine).find, self.systems), None):
            with docker_builder(self.engine, image) as builder:
                yield builder
        else:
            yield None

    def last_use(self, name: str) -> float | None:
        return self.store.usage.last(usage_name(self.engine, name))

    def sizes(self) -> dict[str, int]:
        """By environment. A file that several share is charged to the one that was used last."""
        with self._opened() as builder:
            if not (builder and (folders := _environments(builder))):
                return {}
            folders.sort(key=lambda folder: -(self.last_use(folder) or float("inf")))
            listing = builder.run(["sh", "-c", 'cd "$0" && du -sk "$@"', builder.store, *folders]).stdout
        rows = (line.split("\t") for line in listing.splitlines())
        return {folder: int(kibibytes) * 1024 for kibibytes, folder in rows}

    def _is_used_by_others(self, builder: DockerBuilder) -> bool:
        with asking("list its containers"):
            users = self.engine.api.containers(all=True, filters={"volume": STORE_VOLUME})
        return any(f"/{builder.container}" not in user["Names"] for user in users)

    def remove(self, folder: str | None) -> bool:
        """Remove one environment, or else the downloads. The volume goes once nothing in it can run."""
        with self._opened() as builder:
            if builder and (folder or _environments(builder)):
                if self._is_used_by_others(builder):
                    return False
                script = REMOVE_ENVIRONMENT if folder else REMOVE_DOWNLOADS
                builder.run(["sh", "-c", script, f"{builder.store}/{folder or ''}"]).require(
                    "free some space"
                )
                return True
        return Inventory(self.engine).remove("volume", STORE_VOLUME)


def volume_items(engine: Engine, store: Store, holdings: Holdings) -> list[Item]:
    """While any run uses the volume, from whichever store, all of it is in use."""
    if holdings.volume is None:
        return []
    systems = [image.name for image in holdings.images if image.name.startswith("repro-matrix/system:")]
    volume, in_use = _Volume(engine, store, systems), holdings.volume_in_use
    items = []
    for folder, size in volume.sizes().items():
        name, remove = f"{STORE_VOLUME}/{folder}", partial(volume.remove, folder)
        items.append(Item("environment", name, size, volume.last_use(folder), in_use, remove))
    rest = max(0, holdings.volume - sum(item.size for item in items))
    remove = partial(volume.remove, None)
    return [*items, Item("volume", STORE_VOLUME, rest, volume.last_use(STORE_VOLUME), in_use, remove, True)]
