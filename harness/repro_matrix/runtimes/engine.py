"""The connection to a Docker engine, and containers that never outlive their use."""

import copy
import os
import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import docker
import requests
import urllib3
from docker.constants import DEFAULT_UNIX_SOCKET
from docker.context import ContextAPI
from docker.errors import APIError, DockerException

from repro_matrix.errors import BrokenError
from repro_matrix.monitor import Monitor

OWNER_LABEL = "repro-matrix.owner"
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

    def watched_by(self, monitor: Monitor) -> "Engine":
        """The same connection, for work that is stopped separately."""
        twin = copy.copy(self)
        twin.monitor = monitor
        return twin

    @property
    def is_here(self) -> bool:
        """Whether it shares this machine's files and devices."""
        return self.info.get("Name") == socket.gethostname()

    @contextmanager
    def container(self, image: str, host: dict[str, Any], **config: Any) -> Iterator[str]:
        """Created but not started. It never pulls: a missing image is an error."""
        self.monitor.checkpoint()
        name = f"repro-{uuid.uuid4().hex[:12]}"  # known beforehand, in case the answer never comes
        api = self.api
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

    def kill(self, container: str) -> None:
        with suppress(*ENGINE_FAULTS):
            self.api.kill(container)
