"""Images shared between machines, through the registry that REPRO_REGISTRY names."""

import os
import re

from docker.errors import NotFound
from docker.utils import parse_repository_tag

from repro_matrix.backends.docker.engine import Engine, asking
from repro_matrix.backends.docker.images import Image, Images
from repro_matrix.errors import BrokenError, ConfigError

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


def remote_name(registry: str, tag: str) -> str:
    """One level below the path, since some registries allow no more."""
    return f"{registry}/{tag.replace('/', '-')}"


def pull_as(engine: Engine, name: str, tag: str, labels: dict[str, str]) -> Image | None:
    """None if the registry has no such image. It gets `tag` only if it has these labels."""
    images = Images(engine)
    with asking(f"pull {name}"):
        try:
            events = engine.api.pull(name, stream=True, decode=True)
        except NotFound as error:
            if re.search("denied|docker login", str(error.explanation)):  # a refusal is a 404 too
                raise
            return None
        try:
            engine.follow(events, f"pull {name}")
            if not labels.items() <= images.get(name).labels.items():
                raise BrokenError(f"{name} is not the image that its tag says")
            engine.api.tag(name, *parse_repository_tag(tag))
        finally:
            images.remove(name)
    return images.get(tag)


def push_as(engine: Engine, tag: str, name: str) -> None:
    """An image has its name in the registry only while it travels, so that removing our tag frees it."""
    with asking(f"push {name}"):
        engine.api.tag(tag, *parse_repository_tag(name))
        try:
            engine.follow(engine.api.push(name, stream=True, decode=True), f"push {name}")
        finally:
            Images(engine).remove(name)
