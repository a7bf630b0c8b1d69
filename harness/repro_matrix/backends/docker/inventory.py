"""What an engine holds, how much of it is ours, and its removal. Only a container is removed by force."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from docker.errors import APIError, NotFound

from repro_matrix.backends.docker.archives import PLAIN_TAR, labelled_blobs
from repro_matrix.backends.docker.builder import STORE_VOLUME
from repro_matrix.backends.docker.engine import HELD, KIND_LABEL, OWNER_LABEL, Engine, asking
from repro_matrix.backends.docker.images import short_name
from repro_matrix.system.owners import Owner

Layers = tuple[str, ...]


@dataclass(frozen=True)
class Container:
    name: str
    owner: Owner
    image: str
    holds: bool
    """Whether it exists only to hold its image, which is then one that we built."""


@dataclass(frozen=True)
class StoredImage:
    name: str
    """Its tag, or its id if it has lost that to a twin."""
    layers: Layers
    ours: bool
    in_use: bool


@dataclass(frozen=True)
class Holdings:
    images: Sequence[StoredImage]
    sizes: dict[Layers, int]
    """Of those stacks of layers that the engine has measured. It tells no single layer's size."""
    volume: int | None
    """The size of the store's volume, if it exists."""
    volume_in_use: bool

    def size_of(self, layers: Layers) -> int:
        stacks = (layers[:height] for height in range(len(layers), 0, -1))
        return next((self.sizes[stack] for stack in stacks if stack in self.sizes), 0)


def shared_with(layers: Layers, others: Sequence[StoredImage]) -> Layers:
    """The tallest stack, from the bottom up, that one of the others has too."""
    common = (takewhile(lambda pair: pair[0] == pair[1], zip(layers, o.layers, strict=False)) for o in others)
    return layers[: max((len(list(pairs)) for pairs in common), default=0)]


def _containerd_sizes(layers: Layers, entry: dict[str, Any]) -> dict[Layers, int]:
    """This store keeps each layer as a file and unpacked. `Size` counts both, and `SharedSize` may not."""
    sizes, size = {}, entry["Size"]
    blobs = labelled_blobs(entry["Labels"] or {}, len(layers)) or []
    while blobs and (top := blobs.pop())["mediaType"] == PLAIN_TAR:
        size = max(0, size - 2 * top["size"])
        sizes[layers[: len(blobs)]] = size
    return sizes


class Inventory:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def containers(self) -> list[Container]:
        """Ours. One that a user starts from our image has the label too, but not the name."""
        with asking("list its containers"):
            listed = self._engine.api.containers(all=True, filters={"label": OWNER_LABEL})
        return [
            Container(
                name, owner, each["ImageID"], any(m["Destination"] == HELD for m in each["Mounts"] or ())
            )
            for each in listed
            for name in (name.removeprefix("/") for name in each["Names"] or ())
            if (owner := Owner.named_in(name))
        ]

    def holdings(self, ignored: Sequence[str] = ()) -> Holdings:
        """The `ignored` containers count as gone."""
        with asking("measure what it holds"):
            usage = self._usage()
            users = [
                each
                for each in usage["Containers"] or ()
                if not any(name.removeprefix("/") in ignored for name in each["Names"] or ())
            ]
            used, found = {each["ImageID"] for each in users}, []
            for entry in usage["Images"] or ():
                with suppress(NotFound):
                    found.append((self._image(entry, entry["Id"] in used), entry))
        images, sizes = [image for image, _ in found], dict[Layers, int]()
        for image, entry in found:
            if self._engine.has_containerd_store:
                sizes = _containerd_sizes(image.layers, entry) | sizes
            elif entry["SharedSize"] >= 0:
                others = [other for other in images if other is not image]
                sizes.setdefault(shared_with(image.layers, others), entry["SharedSize"])
            sizes[image.layers] = entry["Size"]
        volumes = [
            max(0, volume["UsageData"]["Size"])
            for volume in usage["Volumes"] or ()
            if volume["Name"] == STORE_VOLUME
        ]
        mounted = any(mount.get("Name") == STORE_VOLUME for each in users for mount in each["Mounts"] or ())
        return Holdings(images, sizes, next(iter(volumes), None), mounted)

    def _usage(self) -> Any:
        """Older engines measure for one client at a time, and give up if a container goes meanwhile."""
        for _ in range(20):
            with suppress(APIError):
                return self._engine.api.df()
            self._engine.monitor.checkpoint()
            time.sleep(1)
        return self._engine.api.df()

    def _image(self, entry: dict[str, Any], in_use: bool) -> StoredImage:
        """An image built on ours inherits the label. It has a tag of its own, or at least a history."""
        api = self._engine.api
        found = api.inspect_image(entry["Id"])
        tags = [short_name(tag) for tag in found["RepoTags"] or ()]
        ours = KIND_LABEL in ((found.get("Config") or {}).get("Labels") or ()) and (
            len(tags) == 1 and tags[0].startswith("repro-matrix/")
            if tags
            else not any(step["CreatedBy"] for step in api.history(entry["Id"]) or ())
        )
        layers = tuple(found["RootFS"].get("Layers") or ())
        return StoredImage(tags[0] if tags else entry["Id"], layers, ours, in_use)

    def remove(self, kind: str, name: str) -> bool:
        """False if the engine will not, as when a run has just begun to use it."""
        api = self._engine.api
        with asking(f"remove {name}"):
            try:
                if kind == "container":
                    api.remove_container(name, force=True, v=True)
                elif kind == "image":
                    api.remove_image(name)
                else:
                    api.remove_volume(name)
            except APIError as error:
                if error.status_code not in (404, 409):
                    raise
                return error.status_code == 404
        return True
