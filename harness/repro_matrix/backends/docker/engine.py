"""The connection to a Docker engine, and containers that never outlive their use."""

import base64
import json
import logging
import os
import socket
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import docker
import requests
import urllib3
from docker.constants import DEFAULT_UNIX_SOCKET
from docker.context import ContextAPI
from docker.errors import APIError, DockerException
from docker.types import Mount
from docker.utils import kwargs_from_env, version_lt

from repro_matrix.backends.docker.ssh import forwarded
from repro_matrix.errors import BrokenError
from repro_matrix.monitor import Monitor
from repro_matrix.system.owners import me

logger = logging.getLogger(__name__)
OWNER_LABEL = "repro-matrix.owner"
KIND_LABEL = "repro-matrix.kind"
HELD = "/held"
PROXY_VARIABLES = ("http_proxy", "https_proxy", "ftp_proxy", "no_proxy")
NEWEST_API = "1.51"
"""That of Docker 28. Later ones drop fields that we read, and newer engines still speak this one."""
FIRST_API_WITH_SUBPATHS = "1.45"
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


def api_version(offered: Mapping[str, Any]) -> str:
    """The newest that we know, unless the engine is too old or too new for it."""
    newest, oldest = str(offered["ApiVersion"]), str(offered.get("MinAPIVersion") or "1.0")
    if version_lt(newest, NEWEST_API):
        return newest
    return oldest if version_lt(NEWEST_API, oldest) else NEWEST_API


class Engine:
    product = "Docker"
    advice = "Start it, or check DOCKER_HOST and your right to use its socket."

    def __init__(self, monitor: Monitor) -> None:
        self.monitor = monitor

    def connection(self) -> dict[str, Any]:
        """The SDK's arguments for the engine that the `docker` command would use."""
        named = os.environ.get("DOCKER_CONTEXT")
        found = dict(kwargs_from_env())
        if "base_url" not in found:
            if named and ContextAPI.get_context(named) is None:
                raise DockerException(f"DOCKER_CONTEXT names '{named}', which does not exist")
            found = ContextAPI.kwargs_from_context() | found  # type: ignore[attr-defined, unused-ignore]
        address = str(found.get("base_url"))
        return {"base_url": forwarded(address)} if address.startswith("ssh://") else found

    def client(self) -> list[str]:
        """The command that drives this engine."""
        return ["docker"]

    @cached_property
    def version(self) -> dict[str, Any]:
        try:
            with closing(docker.APIClient(**self.connection(), version=NEWEST_API, timeout=45)) as api:
                return dict(api.version(api_version=False))
        except ENGINE_FAULTS as error:
            denied = "Permission denied" in str(error) and self.product == "Docker"
            advice = "Join the group `docker`, or set up rootless Docker." if denied else self.advice
            raise BrokenError(
                f"a {self.product} engine is configured but does not answer: {error}\n"
                f"{advice} To use another engine, name it with --runtime. "
                "To run without containers, pass --runtime local."
            ) from error

    @cached_property
    def api(self) -> Any:
        version = api_version(self.version)
        # Loading or committing a large layer is silent for minutes.
        return docker.APIClient(**self.connection(), version=version, timeout=1800, max_pool_size=64)

    @property
    def is_podman(self) -> bool:
        """DOCKER_HOST, or Docker's usual socket, may lead to Podman too."""
        return any("Podman" in part["Name"] for part in self.version.get("Components") or ())

    @property
    def has_containerd_store(self) -> bool:
        return "containerd" in str(self.info.get("DriverStatus"))

    @property
    def is_rootless(self) -> bool:
        return "name=rootless" in (self.info.get("SecurityOptions") or ())

    @property
    def starts_networks_slowly(self) -> bool:
        """Before Docker 28, it starts a second copy of its program for each network, even for `none`."""
        return not self.is_podman and version_lt(self.version["ApiVersion"], "1.48")

    def enforces(self, controller: Literal["memory", "cpu", "pids"]) -> bool:
        """An engine has a limit only if it has that cgroup, and a rootless one has none under cgroup v1."""
        if self.is_rootless and str(self.info.get("CgroupVersion")) == "1":
            return False
        if self.is_podman:
            return controller in self._podman_controllers
        key = {"memory": "MemoryLimit", "cpu": "CpuCfsQuota", "pids": "PidsLimit"}[controller]
        return bool(self.info.get(key, True))

    @cached_property
    def _podman_controllers(self) -> list[str]:
        """From its own API, which lists those that are delegated to its user."""
        with asking("describe itself"):
            answer = self.api.get(f"{self.api.base_url}/v4.0.0/libpod/info", timeout=120)
            answer.raise_for_status()
            return list(answer.json()["host"].get("cgroupControllers") or ())

    @property
    def name_for_this_machine(self) -> str:
        """Empty unless the engine is in a virtual machine that this one runs."""
        if self.is_podman:
            return "" if sys.platform == "linux" else "host.containers.internal"
        is_desktop = self.info.get("OperatingSystem") in ("Docker Desktop", "OrbStack")
        return "host.docker.internal" if is_desktop else ""

    @property
    def identity(self) -> str:
        """Two engines on one machine may have the same ID, and Podman has a new one each time."""
        return f"{self.info.get('Name' if self.is_podman else 'ID')} {self.info.get('DockerRootDir')}"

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
        if not self.is_here or "selinux" in str(self.info.get("SecurityOptions")):  # it would deny the files
            return False
        host = {"network_mode": "none", "mounts": [Mount("/seen", str(folder), type="bind", read_only=True)]}
        with (
            suppress(BrokenError, KeyError, ValueError),
            self.container(image, host, command=["true"]) as container,
        ):
            changed = (self.describe_path(container, "/seen") or {})["mtime"]
            return abs(datetime.fromisoformat(changed).timestamp() - folder.stat().st_mtime) < 1e-5
        return False

    def describe_path(self, container: str, path: str) -> dict[str, Any] | None:
        """What the engine says of a file in a container, which need not run. None if it is absent."""
        address = f"{self.api.base_url}/v{self.api.api_version}/containers/{container}/archive"
        with asking(f"look for {path}"):
            answer = self.api.head(address, params={"path": path}, timeout=600)
        described = answer.headers.get("X-Docker-Container-Path-Stat")
        return dict(json.loads(base64.b64decode(described))) if answer.ok and described else None

    def folder_mount(self, volume: str, folder: str, target: str) -> Mount:
        """A read-only mount of one folder of a volume. An engine before Docker 26 needs its whole path."""
        if self.is_podman or version_lt(self.api.api_version, FIRST_API_WITH_SUBPATHS):
            with asking("describe a volume"):
                found = self.api.inspect_volume(volume)
            # The GitHub action binds the volume to a folder. Its mount point is then empty between uses.
            top = (found.get("Options") or {}).get("device") or found["Mountpoint"]
            return Mount(target, f"{top}/{folder}", type="bind", read_only=True)
        mount = Mount(target, volume, read_only=True)
        mount["VolumeOptions"] = {"NoCopy": True, "Subpath": folder}
        return mount

    @contextmanager
    def container(self, image: str, host: dict[str, Any], **config: Any) -> Iterator[str]:
        """Created but not started. It never pulls: a missing image is an error."""
        self.monitor.checkpoint()
        # Known beforehand, in case the answer never comes. Unlike a label, no image can inherit it.
        name = f"repro-{me()}-{uuid.uuid4().hex[:8]}"
        api = self.api
        if self.is_podman:  # it hands its own proxies, with their passwords, to every container
            names = (name for lower in PROXY_VARIABLES for name in (lower, lower.upper()))
            config["environment"] = dict.fromkeys(names, "") | config.get("environment", {})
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
        failures = []
        for event in events:  # to its end, which frees the connection
            self.monitor.checkpoint()
            said = event.get("error") or (event.get("errorDetail") or {}).get("message")
            if str(event.get("stream")).startswith("Error unpacking"):  # the containerd store's way
                said = event["stream"].strip()
            failures += [said] if said else []
        if failures:
            raise BrokenError(f"the Docker engine could not {doing}: {failures[0]}")

    def kill(self, container: str) -> None:
        with suppress(*ENGINE_FAULTS):
            self.api.kill(container)


def usage_name(engine: Engine, name: str) -> str:
    """The name under which the use of an image, a volume or one of its folders is stamped."""
    return f"{engine.identity} {name}"
