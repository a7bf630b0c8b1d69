"""Environments for the `docker` runtime: layers of base, apt, conda packages and wheels."""

import json
import os
import re
import sys
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

from repro_matrix.backends.base import Location
from repro_matrix.backends.docker.bootstrap import bootstrap
from repro_matrix.backends.docker.builder import docker_builder
from repro_matrix.backends.docker.conda_records import anonymise, is_bare_python
from repro_matrix.backends.docker.engine import Engine
from repro_matrix.backends.docker.holding import held
from repro_matrix.backends.docker.images import Image, Images
from repro_matrix.backends.docker.packing import ROOT, pack
from repro_matrix.backends.docker.template import Template
from repro_matrix.backends.layout import COMPILER, DEFAULT_BASE, PREFIX, SUITE
from repro_matrix.errors import BrokenError, ConfigError
from repro_matrix.frameworks import family_of, frameworks_among
from repro_matrix.packages.conda import Conda, CondaPackages
from repro_matrix.packages.index import Index
from repro_matrix.packages.install import install
from repro_matrix.packages.lockfile import Lock
from repro_matrix.packages.uv import Uv, uv_binary
from repro_matrix.packages.workshop import Place, apt_versions, index_for
from repro_matrix.spec.cell import Environment
from repro_matrix.store.store import Store, content_key
from repro_matrix.system.machine import Platform, host_platform, platform_of
from repro_matrix.system.processes import run_process

BOOTSTRAPPED_BASE = f"repro-matrix/base:{SUITE}"
LABEL = "repro-matrix"
UNUSED = r"/python3\.\d+/(test|idlelib|lib2to3|turtledemo|tkinter|pydoc_data|site-packages)/"


def may_pull() -> bool:
    return os.environ.get("REPRO_PULL") != "never"


@contextmanager
def conda_layer(
    store: Store, platform: Platform, conda: CondaPackages, prefix: str, name: str
) -> Iterator[IO[bytes]]:
    """A tar of a folder called `name`, which holds these packages ready to run from `prefix`."""

    def as_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        store.monitor.checkpoint()
        mode = 0o755 if entry.mode & 0o100 else 0o644  # whatever our umask was
        return entry.replace(uid=0, gid=0, uname="", gname="", mode=mode, mtime=int(entry.mtime), deep=False)

    with store.scratch() as scratch, (scratch / "layer.tar").open("w+b") as layer:
        Conda(store, platform).install(conda, scratch / "prefix", prefix)
        needs = anonymise(scratch / "prefix")
        # It runs on the host, so only if Python's own packages made it: a bundle may name any others.
        if sys.platform == "linux" and platform == host_platform() and is_bare_python(needs):
            # Some Pythons ship stale bytecode, which every check would compile again and could not keep.
            library = "lib/python" + ".".join(conda["python"].version.split(".")[:2])
            command = [f"{scratch}/prefix/bin/python", "-IS", "-m", "compileall", "-qq", "-j0", "-x", UNUSED]
            run_process(
                [*command, "-d", f"{prefix}/{library}", f"{scratch}/prefix/{library}"], store.monitor, {}
            )
        with tarfile.open(fileobj=layer, mode="w") as archive:
            archive.add(scratch / "prefix", name, filter=as_root)
        yield layer


class ImageWorkshop:
    def __init__(self, engine: Engine, store: Store) -> None:
        self._engine = engine
        self._images = Images(engine)
        self._store = store
        self._monitor = store.monitor

    @property
    def platform(self) -> Platform:
        return platform_of(self._engine.info["Architecture"])

    def require_system(self, environment: Environment) -> None:
        """An image can have any."""

    def _once(self, tag: str, build: Callable[[], Image]) -> Image:
        return held(self._engine, self._store, tag, lambda: self._obtain(tag, build))

    def _obtain(self, tag: str, build: Callable[[], Image]) -> Image:
        if image := self._images.find(tag):
            return image
        with self._store.exclusive(tag):
            return self._images.find(tag) or build()

    def base(self, name: str | None) -> Image:
        with self._store.exclusive(name or DEFAULT_BASE):
            for tag in [name] if name else [DEFAULT_BASE, BOOTSTRAPPED_BASE]:
                if image := self._images.find(tag):
                    return image
            why = "REPRO_PULL is 'never'"
            if may_pull():
                try:
                    with self._monitor.step(f"pull {name or DEFAULT_BASE}"):
                        return self._images.pull(name or DEFAULT_BASE)
                except BrokenError as error:
                    why = str(error)
            if name:
                raise BrokenError(
                    f"the base image {name} is not on the engine, and {why}. Pull, load or build it."
                )
            self._monitor.note(
                f"{DEFAULT_BASE} is not here ({why}), so a base is made from Debian's packages."
            )
            with self._monitor.step("bootstrap the base image"):
                return bootstrap(self._engine, self._store, self.platform, BOOTSTRAPPED_BASE)

    def _system_key(self, environment: Environment, extra: tuple[str, ...] = ()) -> str:
        """A user's own base counts by content, as it may be rebuilt under one name."""
        base = self.base(environment.base).digest if environment.base else DEFAULT_BASE
        return content_key(self.platform, base, Template.read("system"), sorted({*environment.apt, *extra}))

    def system(self, environment: Environment, extra: tuple[str, ...]) -> Image:
        tag, apt = f"{LABEL}/system:{self._system_key(environment, extra)}", (*environment.apt, *extra)

        def build() -> Image:
            base, template = self.base(environment.base), Template.read("system")
            step = self._monitor.step(f"install {' '.join(apt)}" if apt else "prepare the base image")
            with step, docker_builder(self._engine, base.tag) as builder:
                done = template.run(builder, {"APT": " ".join(apt)})
                if re.search("Unable to locate package|no installation candidate|was not found", done.stderr):
                    raise ConfigError(f"{environment.place}: check the names under `apt`. {done.tail(3)}")
                done.require("install the apt packages")
                labels = {
                    f"{LABEL}.kind": "system",
                    f"{LABEL}.base": base.digest,
                    f"{LABEL}.apt": json.dumps(apt_versions(builder.run, apt)),
                }
                return self._images.commit(builder.container, tag, template.settings, labels)

        return self._once(tag, build)

    def _python(self, environment: Environment, conda: CondaPackages, extra: tuple[str, ...] = ()) -> Image:
        version = conda["python"].version
        tag = f"{LABEL}/python:{version}-{content_key(self._system_key(environment, extra), conda)}"

        def build() -> Image:
            system = self.system(environment, extra)
            with (
                self._monitor.step(f"install Python {version}"),
                conda_layer(self._store, self.platform, conda, PREFIX, PREFIX.lstrip("/")) as layer,
            ):
                labels = {f"{LABEL}.kind": "python", f"{LABEL}.python": version}
                return self._images.add_layer(system.tag, layer, tag, labels)

        return self._once(tag, build)

    @contextmanager
    def bench(
        self, environment: Environment, conda: CondaPackages, index: Index, *, compiler: bool = False
    ) -> Iterator[Uv]:
        image = self._python(environment, conda, COMPILER if compiler else ())
        with docker_builder(self._engine, image.tag) as builder:
            yield Uv(builder, f"{PREFIX}/bin/python", uv_binary(self.platform, index, self._store), index)

    def tag_of(self, environment: Environment, lock: Lock) -> str:
        """From its content alone, so the same on every machine."""
        return f"{LABEL}/env:{_describe(lock)}-{content_key(self._system_key(environment), lock.contents)}"

    def make(self, environment: Environment, lock: Lock) -> Place:
        tag = self.tag_of(environment, lock)
        image = self._once(tag, lambda: self._build(environment, lock, tag, tag.rpartition("-")[2]))
        apt = json.loads(image.labels.get(f"{LABEL}.apt", "{}"))
        return Place(
            Location(f"{PREFIX}/bin/python", tag), PREFIX, tag, image.labels.get(f"{LABEL}.base"), apt
        )

    def _build(self, environment: Environment, lock: Lock, tag: str, key: str) -> Image:
        index = index_for(environment, self._store)
        parent = self._python(environment, lock.conda)
        labels = {"kind": "environment", "key": key, "packages": json.dumps(lock.versions(environment))}
        with (
            self._monitor.step(f"build {environment.id}"),
            docker_builder(self._engine, parent.tag) as builder,
        ):
            uv = Uv(builder, f"{PREFIX}/bin/python", uv_binary(self.platform, index, self._store), index)
            install(self, environment, lock, uv, ROOT + PREFIX, self._store, files="symlink")
            labels = {f"{LABEL}.{name}": value for name, value in labels.items()}
            return pack(self._engine, self._store, builder, lock, tag, labels)


def _describe(lock: Lock) -> str:
    """A readable start for a tag, from content alone, so that equal environments share an image."""
    versions = lock.provided | {name: package.version for name, package in lock.packages.items()}
    families = [framework.name for framework in frameworks_among(versions)]
    named = [f"{name}-{version}" for name, version in versions.items() if family_of(name) in families]
    return re.sub(r"[^\w.-]", "_", "-".join([*named[:2], f"py3.{lock.minor}"]), flags=re.ASCII)[:100]
