"""The `docker` back end: each cell runs in a container, from the store's volume or from an image."""

import json
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import partial

from repro_matrix.backends.base import Backend, Diagnosis, PrepareOptions, diagnosis
from repro_matrix.backends.debian import debian_mirror
from repro_matrix.backends.docker import loopback
from repro_matrix.backends.docker.builder import STORE_VOLUME, docker_builder
from repro_matrix.backends.docker.containers import ContainerEnvironment, look
from repro_matrix.backends.docker.disk import engine_items, orphaned_containers
from repro_matrix.backends.docker.engine import KIND_LABEL, Engine, engine_is_configured
from repro_matrix.backends.docker.image_store import LABEL, DockerImageStore
from repro_matrix.backends.docker.images import Image
from repro_matrix.backends.docker.registry import named_registry
from repro_matrix.backends.docker.volume import (
    ENVIRONMENTS,
    installed_for_probe,
    keep_in_volume,
    use_shared_python,
)
from repro_matrix.backends.images import ImageToLoad
from repro_matrix.backends.layout import COMPILER, DEFAULT_BASE, PREFIX, may_pull
from repro_matrix.backends.prepared import BackendFeatures, EnvironmentInfo, PreparedEnvironment
from repro_matrix.devices.discovery import Gpu, gpus_behind
from repro_matrix.errors import BrokenError, ConfigError, UnavailableError
from repro_matrix.packages.builder import Builder
from repro_matrix.packages.conda import CondaPackages
from repro_matrix.packages.lockfile import Lock
from repro_matrix.packages.uv import free_space
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.spec.device import DeviceKind
from repro_matrix.store.policy import Item
from repro_matrix.store.store import Store, content_key, require_room
from repro_matrix.system.machine import MachineFacts, Platform, this_machine
from repro_matrix.system.owners import me

WRONG_HASH = "(?i)diff ?id|digest did not match"
"""What the classic store, the containerd store and Podman say of a layer that is not as listed."""


def _info(image: Image, tag: str | None) -> EnvironmentInfo:
    """Of an environment that runs in this image. `tag` names the image that holds all of it."""
    apt = json.loads(image.labels.get(f"{LABEL}.apt", "{}"))
    return EnvironmentInfo(PREFIX, tag, image.labels.get(f"{LABEL}.base"), apt)


class DockerBackend(Backend):
    features = BackendFeatures(
        hides_files=True,
        blocks_network=True,
        limits_memory=True,
        limits_cpus=True,
        limits_processes=True,
        changes_user=True,
        renumbers_gpus=True,
    )
    images: DockerImageStore
    engine_class = Engine

    def __init__(self, name: str, store: Store, options: PrepareOptions) -> None:
        super().__init__(name, store, options)
        self.engine = self.engine_class(store.monitor)
        registry = named_registry() if options.trusted else ""
        self.images = DockerImageStore(
            self.engine, store, registry, "linux-x86_64" if options.as_x86 else None
        )

    @classmethod
    def is_configured(cls) -> bool:
        return engine_is_configured()

    @contextmanager
    def builder(
        self, environment: Environment, conda: CondaPackages, *, compiler: bool = False
    ) -> Iterator[Builder]:
        image = self.images.system(environment, COMPILER if compiler else ())
        with docker_builder(self.engine, image.tag) as builder:
            use_shared_python(self, builder, conda)
            yield builder

    def sealed_builder(
        self, environment: Environment, conda: CondaPackages
    ) -> AbstractContextManager[Builder]:
        return docker_builder(self.engine, self.images.python(environment, conda, COMPILER).tag, sealed=True)

    @contextmanager
    def prepare(self, environment: Environment, lock: Lock | None) -> Iterator[PreparedEnvironment]:
        assert lock
        if given := self.options.images.get(environment.id):
            with self._loaded(environment, given) as tag:
                yield self._in(tag, replace(given.info, prefix=PREFIX, image=tag))
        elif not self.lasting:
            system = self.images.system(environment)
            imported = self.options.imported
            with installed_for_probe(self, self.engine, system.tag, environment, lock, imported) as folder:
                yield replace(self._in(system.tag, _info(system, None)), folder=folder, lists_imports=True)
        elif self.options.as_images or self.images.find_or_pull(self.images.tag_of(environment, lock)):
            image = self.images.environment(self, environment, lock)
            yield self._in(image.tag, _info(image, image.tag))
        else:
            yield self._from_volume(environment, lock)

    def _from_volume(self, environment: Environment, lock: Lock) -> ContainerEnvironment:
        """A folder with all that the environment's image would add to its system's. It is built once."""
        system, tag = self.images.system(environment), self.images.tag_of(environment, lock)
        folder = f"{ENVIRONMENTS}/{tag.rpartition(':')[2]}"
        with self.store.exclusive(folder):
            if not self.images.volume_has(system.tag, folder):
                keep_in_volume(self, self.engine, system.tag, environment, lock, folder)
        self.images.stamp(folder, system.tag, STORE_VOLUME)  # it is evicted before what it needs
        return replace(self._in(system.tag, _info(system, tag)), folder=folder)

    def _granted(self) -> BackendFeatures:
        """What this very engine can do."""
        enforces = self.engine.enforces
        return replace(
            self.features,
            limits_memory=enforces("memory"),
            limits_cpus=enforces("cpu"),
            limits_processes=enforces("pids"),
        )

    def _in(self, image: str, info: EnvironmentInfo) -> ContainerEnvironment:
        python = f"{info.prefix}/bin/python"
        if self.options.as_x86:
            info = replace(info, caveats=("the x86-64 processor is emulated",))
        return ContainerEnvironment(
            python=python, features=self._granted(), info=info, engine=self.engine, image=image
        )

    @contextmanager
    def _loaded(self, environment: Environment, given: ImageToLoad) -> Iterator[str]:
        """Load a bundle's image for one session, under a name that no other run looks for."""
        tag = f"{LABEL}/bundle:{me()}-{uuid.uuid4().hex[:8]}"
        with ExitStack() as cleanup:
            cleanup.callback(self.images.remove, tag)
            try:
                with self.store.monitor.step(f"load the image of {environment.id}"):
                    self.images.assemble(
                        given.contents, given.layers(), tag, {KIND_LABEL: "bundle"}, self.platform()
                    )
            except BrokenError as error:
                if re.search(WRONG_HASH, str(error)):
                    raise ConfigError(
                        f"{environment.place}.image: a layer does not match its hash. "
                        "Ask its sender to export it again."
                    ) from error
                raise
            yield tag

    def require_system(self, environment: Environment) -> None:
        """A base runs as root in a builder, which can write to the store. So the user must have chosen it."""
        if environment.base and not self.options.trusted and environment.id not in self.options.images:
            image = self.images.find(environment.base)
            if image is None or image.labels.get(KIND_LABEL) == "bundle":
                raise UnavailableError(
                    f"it is built on {environment.base}, and a bundle may not fetch an image. "
                    "Pull it if you trust it, or ask for a bundle made with --offline"
                )

    def platform(self) -> Platform:
        return self.images.platform

    def may_emulate_x86(self) -> bool:
        """Not for a probe, since a search would take the change of processor for that of a package."""
        return self.lasting and self.platform() == "linux-aarch64"

    def require_processor(self) -> None:
        """No engine says what it can emulate, so a program is started."""
        try:
            with docker_builder(self.engine, self.images.base(None).tag, sealed=True) as builder:
                builder.run(["true"]).require("run a program")
        except BrokenError as error:
            raise UnavailableError(
                f"this engine cannot emulate {self.platform()} ({str(error).splitlines()[-1].strip()}). "
                "Install QEMU's user-mode emulators, or turn on Rosetta in Docker Desktop"
            ) from error

    def machine(self) -> MachineFacts:
        """An engine elsewhere does not say what its CPU is."""
        info, cpu = self.engine.info, this_machine().cpu if self.engine.is_here else None
        return MachineFacts(cpu, info.get("NCPU"), info.get("KernelVersion"), info.get("ServerVersion"))

    def gpus(self, kind: DeviceKind) -> Sequence[Gpu]:
        if self.engine.is_here:
            return super().gpus(kind)
        return gpus_behind(
            kind, partial(look, self.engine, self.images.base(None).tag), self.engine.info["Name"]
        )

    def fingerprint(self, cell: Cell, lock: Lock | None) -> str:
        """The image's tag covers the content of the user's own base."""
        return content_key(
            super().fingerprint(cell, lock), lock and self.images.tag_of(cell.environment, lock)
        )

    def orphans(self) -> Iterable[Item]:
        return orphaned_containers(self.engine, self.store)

    def disk_items(self, orphans: Sequence[str] = ()) -> Iterable[Item]:
        return engine_items(self.engine, self.store, orphans)

    def diagnose(self) -> Iterator[Diagnosis]:
        answered = diagnosis("runtime", self._describe_engine)
        yield answered
        if answered.status == "ok":
            yield diagnosis("base", self._describe_base)
            yield from self._lacking(
                self._granted(), ". Give the engine those cgroups, in v2 if it is rootless."
            )

    def _describe_engine(self) -> str:
        engine, info = self.engine, self.engine.info
        facts = [
            f"{'podman' if engine.is_podman else 'docker'} {info['ServerVersion']} on {info['Architecture']}",
            f"{info['NCPU']} cores",
            f"{info['MemTotal'] / 2**30:.0f} GiB",
            "the containerd image store" if engine.has_containerd_store else info["Driver"],
            f"cgroup v{info.get('CgroupVersion') or 1}",
            "rootless" * engine.is_rootless,
            "on another machine or in a virtual one" * (not engine.is_here),
        ]
        return ", ".join(filter(None, facts))

    def _describe_base(self) -> str:
        if present := self.images.present_base():
            with docker_builder(self.engine, present.tag) as builder:
                require_room(free_space(builder), "on the engine's disk")
                builder.require_room_for_images()
                if (local := loopback.loopback_settings(self.engine)) and not builder.shares_our_network():
                    raise BrokenError(f"a builder cannot use {' or '.join(local)}. {loopback.REMEDY}")
            return present.tag
        if may_pull():
            return f"{DEFAULT_BASE} will be pulled, or made from Debian's packages if no registry answers"
        debian_mirror(self.store.monitor)
        return "will be made from Debian's packages, since REPRO_PULL is 'never'"

    def close(self) -> None:
        self.engine.close()
