"""Keeps the images that a run uses from being removed under it, and records that this store uses them."""

from collections.abc import Callable
from typing import TypeVar

from repro_matrix.backends.docker.builder import STORE_VOLUME
from repro_matrix.backends.docker.engine import Engine
from repro_matrix.errors import BrokenError
from repro_matrix.store.store import Store

T = TypeVar("T")


def usage_name(engine: Engine, name: str) -> str:
    return f"{engine.identity} {name}"


def held(engine: Engine, store: Store, tag: str, obtain: Callable[[], T]) -> T:
    """`obtain` finds or makes the image. It is asked again if that is removed before it can be held."""
    for _ in range(3):
        image = obtain()
        if engine.hold(tag, STORE_VOLUME):
            for name in (tag, STORE_VOLUME):
                store.usage.stamp(usage_name(engine, name))
            return image
    raise BrokenError(f"the image {tag} keeps vanishing from the engine. Find what removes it.")
