"""Keeps the images that a run uses from being removed under it, and records that this store uses them."""

from collections.abc import Callable

from docker.errors import ImageNotFound

from repro_matrix.backends.docker.builder import STORE_VOLUME
from repro_matrix.backends.docker.engine import Engine
from repro_matrix.backends.docker.images import Image
from repro_matrix.errors import BrokenError
from repro_matrix.store.store import Store


def usage_name(engine: Engine, name: str) -> str:
    return f"{engine.identity} {name}"


def held(engine: Engine, store: Store, tag: str, obtain: Callable[[], Image]) -> Image:
    """Hold the image that `obtain` finds or makes. It is asked again if the image is removed meanwhile."""
    for _ in range(3):
        image = obtain()
        try:
            store.holds.once(usage_name(engine, tag), lambda: engine.holding(tag, STORE_VOLUME))
        except BrokenError as error:
            if isinstance(error.__cause__, ImageNotFound):
                continue
            raise
        for name in (tag, STORE_VOLUME):
            store.usage.stamp(usage_name(engine, name))
        return image
    raise BrokenError(f"the image {tag} keeps vanishing from the engine. Find what removes it.")
