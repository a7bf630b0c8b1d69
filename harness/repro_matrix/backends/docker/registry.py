"""Images shared between machines, through the registry that REPRO_REGISTRY names."""

import os
import re

from repro_matrix.backends.docker.engine import Engine
from repro_matrix.backends.docker.image_store import LABEL, ImageWorkshop, may_pull
from repro_matrix.backends.docker.images import Image
from repro_matrix.backends.docker.remote import Remote
from repro_matrix.errors import BrokenError, ConfigError
from repro_matrix.packages.lockfile import Lock
from repro_matrix.spec.cell import Environment
from repro_matrix.store.store import Store

# Docker would take any other first word for an account on Docker Hub.
HOST = r"localhost|[a-z0-9-]+(\.[a-z0-9-]+)+|([a-z0-9.-]+|\[[0-9a-f:]+\]):\d+"
PATH = r"(/[a-z0-9]+([._-]+[a-z0-9]+)*)*"


def named_registry() -> str:
    """Empty if there is none. In lower case, as Docker wants, though an account's name may not be."""
    registry = os.environ.get("REPRO_REGISTRY", "").lower().rstrip("/")
    if registry and not re.fullmatch(f"({HOST}){PATH}", registry):
        raise ConfigError(  # without its value, which may hold a password
            "REPRO_REGISTRY is not HOST[:PORT][/PATH], as in registry.example.com/team. "
            "Leave out any scheme or tag, and give credentials with `docker login`."
        )
    return registry


def _remote_name(registry: str, tag: str) -> str:
    """One level below the path, since some registries allow no more."""
    return f"{registry}/{tag.replace('/', '-')}"


class PullingWorkshop(ImageWorkshop):
    """It builds only what the registry lacks."""

    def __init__(self, engine: Engine, store: Store, registry: str) -> None:
        super().__init__(engine, store)
        self._registry = registry
        self._given_up = False

    def _build(self, environment: Environment, lock: Lock, tag: str, key: str) -> Image:
        return self._pull(tag, key) or super()._build(environment, lock, tag, key)

    def _pull(self, tag: str, key: str) -> Image | None:
        if self._given_up:
            return None
        name, why = _remote_name(self._registry, tag), "REPRO_PULL is 'never'"
        if may_pull():
            try:
                with self._monitor.step(f"pull {name}"):
                    return Remote(self._engine, name).pull(tag, {f"{LABEL}.key": key})
            except BrokenError as error:
                why = str(error)
        self._given_up = True  # or every image would wait for the same failure
        self._monitor.note(f"Images are built here, and not pulled from {self._registry}: {why}")
        return None


def image_workshop(engine: Engine, store: Store) -> ImageWorkshop:
    registry = named_registry()
    return PullingWorkshop(engine, store, registry) if registry else ImageWorkshop(engine, store)


def push(engine: Engine, store: Store, registry: str, tag: str) -> None:
    name = _remote_name(registry, tag)
    try:
        with store.exclusive(tag), store.monitor.step(f"push {name}"):  # environments may share an image
            Remote(engine, name).push(tag)
    except BrokenError as error:
        host = registry.partition("/")[0]
        raise BrokenError(f"{error}\nCheck REPRO_REGISTRY, and that `docker login {host}` works.") from error
