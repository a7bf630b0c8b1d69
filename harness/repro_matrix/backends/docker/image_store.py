"""Builds, finds and shares images. Their layers are the base, apt, conda packages and wheels."""

import json
import re
from collections.abc import Callable
from dataclasses import replace

from docker.errors import ImageNotFound

from repro_matrix.backends.apt import apt_versions
from repro_matrix.backends.docker.bootstrap import bootstrap
from repro_matrix.backends.docker.builder import STORE_VOLUME, docker_builder
from repro_matrix.backends.docker.conda_layer import conda_layer
from repro_matrix.backends.docker.engine import HELD, Engine, usage_name
from repro_matrix.backends.docker.images import Image, Images, measured
from repro_matrix.backends.docker.packing import ROOT, pack
from repro_matrix.backends.docker.registry import pull_as, push_as, remote_name
from repro_matrix.backends.layout import ARCHITECTURES, DEFAULT_BASE, PREFIX, SUITE, may_pull
from repro_matrix.backends.template import Template
from repro_matrix.errors import BrokenError, ConfigError, UnavailableError
from repro_matrix.frameworks import family_of, frameworks_among
from repro_matrix.packages.builder import BuilderSource
from repro_matrix.packages.conda import CondaPackages
from repro_matrix.packages.install import install
from repro_matrix.packages.lockfile import Lock
from repro_matrix.packages.uv import Uv
from repro_matrix.spec.cell import Environment
from repro_matrix.store.store import Store, content_key
from repro_matrix.system.machine import Platform, platform_of

BOOTSTRAPPED_BASE = f"repro-matrix/base:{SUITE}"
LABEL = "repro-matrix"
HUB_ACCOUNTS: dict[Platform, str] = {"linux-x86_64": "amd64", "linux-aarch64": "arm64v8"}
"""Docker Hub has the official images of each processor under an account of its own."""


class DockerImageStore(Images):
    def __init__(
        self, engine: Engine, store: Store, registry: str = "", emulated: Platform | None = None
    ) -> None:
        """Its images are for the engine's own processor, unless another is to be `emulated`."""
        super().__init__(engine)
        self._emulated = emulated
        self._store = store
        self._monitor = store.monitor
        self._registry = registry
        self._registry_failed = False

    @property
    def platform(self) -> Platform:
        return self._emulated or platform_of(self._engine.info["Architecture"])

    def _once(self, tag: str, build: Callable[[], Image]) -> Image:
        """Find or build the image, and hold it. It is built again if it is removed meanwhile."""
        for _ in range(3):
            if not (image := self.find(tag)):
                with self._store.exclusive(tag):
                    image = self.find(tag) or build()
            try:
                self._holder(tag)
            except BrokenError as error:
                if isinstance(error.__cause__, ImageNotFound):
                    continue
                raise
            self.stamp(tag, STORE_VOLUME)
            return image
        raise BrokenError(f"the image {tag} keeps vanishing from the engine. Find what removes it.")

    def _holder(self, tag: str) -> str:
        """The container that keeps this image and the store's volume from removal."""
        engine = self._engine
        return self._store.holds.once(usage_name(engine, tag), lambda: engine.holding(tag, STORE_VOLUME))

    def stamp(self, *names: str) -> None:
        """Note that these were used now, in this order."""
        for name in names:
            self._store.usage.stamp(usage_name(self._engine, name))

    def volume_has(self, held: str, folder: str) -> bool:
        """Whether the store's volume has this folder. It is asked through an image that is `held`."""
        return self._engine.describe_path(self._holder(held), f"{HELD}/{folder}") is not None

    def base(self, name: str | None) -> Image:
        """Raises UnavailableError if the user's own is for another processor."""
        with self._store.exclusive(name or DEFAULT_BASE):
            if not name:
                return self.present_base() or self._new_base()
            image = self.find(name)
            try:
                image = image or self._pulled_base(name)
            except BrokenError as why:
                raise BrokenError(
                    f"the base image {name} is not on the engine, and {why}. Pull, load or build it."
                ) from why
        if not self._fits(image):
            raise UnavailableError(f"its base, {name}, is for {image.architecture}, and not {self.platform}")
        return image

    def _fits(self, image: Image) -> bool:
        return image.architecture == ARCHITECTURES[self.platform]

    def _base_names(self) -> list[tuple[str, str]]:
        """To pull and to make. The second pair is for where the first names another processor's image."""
        own = f"{HUB_ACCOUNTS[self.platform]}/{DEFAULT_BASE}"
        return [
            (DEFAULT_BASE, BOOTSTRAPPED_BASE),
            (own, f"{BOOTSTRAPPED_BASE}-{ARCHITECTURES[self.platform]}"),
        ]

    def present_base(self) -> Image | None:
        """The default base, if the engine has it for this processor."""
        found = (self.find(name) for pair in self._base_names() for name in pair)
        return next((image for image in found if image and self._fits(image)), None)

    def _pulled_base(self, name: str) -> Image:
        if not may_pull():
            raise BrokenError("REPRO_PULL is 'never'")
        with self._monitor.step(f"pull {name}"):
            return self.pull(name, self._emulated and f"linux/{ARCHITECTURES[self._emulated]}")

    def _new_base(self) -> Image:
        usual, own = self._base_names()
        pulled, made = own if self._emulated or any(map(self.find, usual)) else usual
        try:
            return self._pulled_base(pulled)
        except BrokenError as why:
            self._monitor.note(f"{pulled} is not here ({why}), so a base is made from Debian's packages.")
        with self._monitor.step("bootstrap the base image"):
            return bootstrap(self._engine, self._store, self.platform, made)

    def _system_key(self, environment: Environment, extra: tuple[str, ...] = ()) -> str:
        """A user's own base counts by content, as it may be rebuilt under one name."""
        base = self.base(environment.base).content if environment.base else DEFAULT_BASE
        return content_key(self.platform, base, Template.read("system"), sorted({*environment.apt, *extra}))

    def system(self, environment: Environment, extra: tuple[str, ...] = ()) -> Image:
        tag, apt = f"{LABEL}/system:{self._system_key(environment, extra)}", (*environment.apt, *extra)

        def build() -> Image:
            base, template = self.base(environment.base), Template.read("system")
            # A compiler takes long to install, so all share one. A pinned version might conflict with it.
            shares = extra and environment.apt and not any("=" in name for name in environment.apt)
            parent = self.system(replace(environment, apt=()), extra) if shares else base
            step = self._monitor.step(f"install {' '.join(apt)}" if apt else "prepare the base image")
            with step, docker_builder(self._engine, parent.tag) as builder:
                done = template.run(builder, {"APT": " ".join(apt)})
                if re.search("Unable to locate package|no installation candidate|was not found", done.stderr):
                    raise ConfigError(f"{environment.place}: check the names under `apt`. {done.tail(3)}")
                done.require("install the apt packages")
                labels = {
                    f"{LABEL}.kind": "system",
                    f"{LABEL}.base": base.digest,
                    f"{LABEL}.apt": json.dumps(apt_versions(builder.run, apt)),
                }
                return self.commit(builder.container, tag, template.settings, labels)

        return self._once(tag, build)

    def python(self, environment: Environment, conda: CondaPackages, extra: tuple[str, ...] = ()) -> Image:
        version = conda["python"].version
        tag = f"{LABEL}/python:{version}-{content_key(self._system_key(environment, extra), conda)}"

        def build() -> Image:
            system = self.system(environment, extra)
            with (
                self._monitor.step(f"install Python {version}"),
                conda_layer(self._store, self.platform, conda, PREFIX, PREFIX.lstrip("/")) as layer,
            ):
                labels = {f"{LABEL}.kind": "python", f"{LABEL}.python": version}
                return self.add_layers(system.tag, [measured(layer)], tag, labels)

        return self._once(tag, build)

    def tag_of(self, environment: Environment, lock: Lock) -> str:
        """From its content alone, so the same on every machine."""
        return f"{LABEL}/env:{_describe(lock)}-{content_key(self._system_key(environment), lock.contents)}"

    def environment(self, source: BuilderSource, environment: Environment, lock: Lock) -> Image:
        """Find the environment's image here or in the registry, or else build it."""
        tag = self.tag_of(environment, lock)
        key = _key_in(tag)

        def build() -> Image:
            parent = self.python(environment, lock.conda)
            labels = {"kind": "environment", "key": key, "packages": json.dumps(lock.versions(environment))}
            with (
                self._monitor.step(f"build {environment.id}"),
                docker_builder(self._engine, parent.tag) as builder,
            ):
                install(Uv(builder, source, environment), lock, ROOT + PREFIX, files="symlink")
                labels = {f"{LABEL}.{name}": value for name, value in labels.items()}
                return pack(self._engine, self._store, builder, lock, tag, labels)

        return self._once(tag, lambda: self._pull(tag) or build())

    def find_or_pull(self, tag: str) -> Image | None:
        with self._store.exclusive(tag):
            return self.find(tag) or self._pull(tag)

    def _pull(self, tag: str) -> Image | None:
        if not self._registry or self._registry_failed:
            return None
        name, why = remote_name(self._registry, tag), "REPRO_PULL is 'never'"
        if may_pull():
            try:
                with self._monitor.step(f"pull {name}"):
                    return pull_as(self._engine, name, tag, {f"{LABEL}.key": _key_in(tag)})
            except BrokenError as error:
                why = str(error)
        self._registry_failed = True  # or every image would wait for the same failure
        self._monitor.note(f"Images are built here, and not pulled from {self._registry}: {why}")
        return None

    def require_registry(self) -> None:
        if not self._registry:
            raise ConfigError("--push needs a registry. Set REPRO_REGISTRY, as in registry.example.com/team.")

    def push(self, tag: str) -> None:
        name = remote_name(self._registry, tag)
        try:
            with self._store.exclusive(tag), self._monitor.step(f"push {name}"):  # environments may share it
                push_as(self._engine, tag, name)
        except BrokenError as error:
            host = self._registry.partition("/")[0]
            raise BrokenError(
                f"{error}\nCheck REPRO_REGISTRY, and that `docker login {host}` works."
            ) from error

    def has(self, tag: str) -> bool:
        return self.find(tag) is not None


def _key_in(tag: str) -> str:
    return tag.rpartition("-")[2]


def _describe(lock: Lock) -> str:
    """A readable start for a tag, from content alone, so that equal environments share an image."""
    versions = lock.provided | {name: package.version for name, package in lock.packages.items()}
    families = [framework.name for framework in frameworks_among(versions)]
    named = [f"{name}-{version}" for name, version in versions.items() if family_of(name) in families]
    return re.sub(r"[^\w.-]", "_", "-".join([*named[:2], f"py3.{lock.minor}"]), flags=re.ASCII)[:100]
