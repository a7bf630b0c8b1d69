"""The connection to a Docker engine, and containers that never outlive their use."""

import base64
import json
import logging
import os
import socket
import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import docker
import requests
import urllib3
from docker.constants import DEFAULT_UNIX_SOCKET
from docker.context import ContextAPI
from docker.errors import APIError, DockerException
from docker.types import Mount

from repro_matrix.errors import BrokenError
from repro_matrix.monitor import Monitor
from repro_matrix.system.owners import me

logger = logging.getLogger(__name__)
OWNER_LABEL = "repro-matrix.owner"
KIND_LABEL = "repro-matrix.kind"
HELD = "/held"
ENGINE_FAULTS = (DockerException, requests.RequestException, urllib3.exceptions.HTTPError, ConnectionError)


def engine_is_configured() -> bool:
    """Whether the user has one, not whether it answers: a silent engine is an error, never a fallback."""
    if os.environ.get("DOCKER_HOST") or os.environ.get("DOCKER_CONTEXT"):
        return True
    try:
        context = ContextAPI.get_context(None)
    except DockerException:
        return True
    chosen = context is not None and context.Name != "default"
    return chosen or os.path.exists(DEFAULT_UNIX_SOCKET.partition("://")[2])


@contextmanager
def asking(doing: str) -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise BrokenError(f"the Docker engine could not {doing}: {error.explanation or error}") from error
    except ENGINE_FAULTS as error:
        raise BrokenError(f"lost the Docker engine while asking it to {doing}: {error}") from error


@contextmanager
def streaming(frames: Any) -> Iterator[Any]:
    """Close a stream of output. The SDK's own `close` leaves its socket to the garbage collector."""
    try:
        with closing(frames):
            yield frames
    finally:
        with suppress(AttributeError):  # the SDK does not promise this name
            frames._response.close()


class Engine:
    def __init__(self, monitor: Monitor) -> None:
        self.monitor = monitor

    @cached_property
    def api(self) -> Any:
        named = os.environ.get("DOCKER_CONTEXT")
        try:
            if named and not os.environ.get("DOCKER_HOST") and ContextAPI.get_context(named) is None:
                raise DockerException(f"DOCKER_CONTEXT names '{named}', which does not exist")
            api = docker.from_env(timeout=15, max_pool_size=64).api
        except (*ENGINE_FAULTS, ImportError) as error:
            raise BrokenError(
                f"a Docker engine is configured but does not answer: {error}\n"
                "Start it, or check DOCKER_HOST and your right to use its socket. "
                "To run without containers, pass --runtime local."
            ) from error
        api.timeout = 1800  # loading or committing a large layer is silent for minutes
        return api

    @cached_property
    def info(self) -> dict[str, Any]:
        with asking("describe itself"):
            return dict(self.api.info())

    @property
    def is_here(self) -> bool:
        """Whether it shares this machine's devices. A container or a clone may have only the name."""
        described = (self.info.get("Name"), self.info.get("KernelVersion"))
        root = self.info.get("DockerRootDir", "")
        return described == (socket.gethostname(), os.uname().release) and os.path.isdir(root)

    def sees(self, folder: Path, image: str) -> bool:
        """Whether it has this very folder under this path, and not none or a namesake."""
        if not self.is_here:
            return False
        host = {"network_mode": "none", "mounts": [Mount("/seen", str(folder), type="bind", read_only=True)]}
        with (
            suppress(BrokenError, KeyError, ValueError, *ENGINE_FAULTS),
            self.container(image, host, command=["true"]) as container,
        ):
            address = f"{self.api.base_url}/v{self.api.api_version}/containers/{container}/archive"
            answer = self.api.head(address, params={"path": "/seen"}, timeout=60)
            changed = json.loads(base64.b64decode(answer.headers["X-Docker-Container-Path-Stat"]))["mtime"]
            return abs(datetime.fromisoformat(changed).timestamp() - folder.stat().st_mtime) < 1e-5
        return False

    @contextmanager
    def container(self, image: str, host: dict[str, Any], **config: Any) -> Iterator[str]:
        """Created but not started. It never pulls: a missing image is an error."""
        self.monitor.checkpoint()
        # Known beforehand, in case the answer never comes. Unlike a label, no image can inherit it.
        name = f"repro-{me()}-{uuid.uuid4().hex[:8]}"
        api = self.api
        logger.debug("create the container %s of %s, to run %s", name, image, config.get("command"))
        try:
            with asking("create a container"):
                api.create_container(
                    image,
                    name=name,
                    entrypoint=[""],
                    labels={OWNER_LABEL: f"{socket.gethostname()}:{os.getpid()}"},
                    host_config=api.create_host_config(log_config={"type": "none"}, **host),
                    use_config_proxy=False,
                    **config,
                )
            yield name
        finally:
            with suppress(*ENGINE_FAULTS):
                api.remove_container(name, force=True, v=True)

    def holding(self, image: str, volume: str) -> AbstractContextManager[str]:
        """Keep both from removal, by a container that never starts.

        The engine refuses to remove what a container refers to, whoever asks and from wherever.
        """
        mount = Mount(HELD, volume, no_copy=True, labels={KIND_LABEL: "store"})
        return self.container(image, {"network_mode": "none", "mounts": [mount]}, command=["true"])

    def close(self) -> None:
        if "api" in vars(self):
            self.api.close()

    def follow(self, events: Iterable[dict[str, Any]], doing: str) -> None:
        """The engine reports failures inside these streams, and the SDK raises nothing."""
        for event in events:
            self.monitor.checkpoint()
            if "error" in event:
                raise BrokenError(f"the Docker engine could not {doing}: {event['error']}")

    def kill(self, container: str) -> None:
        with suppress(*ENGINE_FAULTS):
            self.api.kill(container)
