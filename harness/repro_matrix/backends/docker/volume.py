"""Environments that last for one probe. They are folders, never images.

In Docker they lie in the store's volume, which a check mounts read-only. Their files are hard links into
a cache of their own, which is emptied when it outgrows its budget.
"""

import json
import posixpath
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from repro_matrix.backends.base import Location
from repro_matrix.backends.docker.builder import DockerBuilder, docker_builder
from repro_matrix.backends.docker.engine import Engine
from repro_matrix.backends.docker.image_store import LABEL, ImageWorkshop, conda_layer
from repro_matrix.backends.layout import COMPILER, FOLDER
from repro_matrix.backends.prefixes import PrefixWorkshop
from repro_matrix.errors import BrokenError, Interrupted
from repro_matrix.monitor import Monitor
from repro_matrix.packages.conda import Conda, CondaPackages
from repro_matrix.packages.index import Index
from repro_matrix.packages.install import importable, install
from repro_matrix.packages.lockfile import Lock
from repro_matrix.packages.uv import Uv, uv_binary
from repro_matrix.packages.workshop import Place, index_for
from repro_matrix.spec.cell import Environment
from repro_matrix.store.store import Store, content_key
from repro_matrix.system.owners import UNTIL_EXIT, me

CACHE_BUDGET = 12 * 2**30
PROBES = f"{DockerBuilder.store}/probes"
PUBLISH = 'mkdir -p "${1%/*}" && { mv -T "$0" "$1" || test -d "$1"; }'
DISCARD = 'rm -rf "$0.old"; mv "$0" "$0.old" && rm -rf "$0.old"'
# Measuring takes a second, so only if one of uv's folders has gained an entry since the last time.
MEASURE = (
    'test -e "$0.measured" && test -z "$(find "$0" -maxdepth 1 -name "*-v*" -newer "$0.measured")"'
    ' || { touch "$0.measured"; du -sk "$0"; }'
)
# Those of a process that was killed are removed a day later.
SWEEP = 'mkdir -p "$0" && find "$0" -mindepth 1 -maxdepth 1 -mtime +0 -exec rm -rf {} +'


def _with_own_cache(uv: Uv) -> Uv:
    uv.env["UV_CACHE_DIR"] = cache = f"{uv.builder.store}/uv-probes"
    uv.launcher = ("flock", "--shared", f"{cache}.lock")
    return uv


def _within_budget(uv: Uv) -> Uv:
    """Not `uv cache clean`, which lets an install start while it is half done."""
    cache = uv.env["UV_CACHE_DIR"]
    kibibytes = uv.shell("sh", "-c", MEASURE, cache).stdout.partition("\t")[0]
    if int(kibibytes or 0) * 1024 > CACHE_BUDGET:
        uv.shell("flock", "--exclusive", f"{cache}.lock", "sh", "-c", DISCARD, cache)
    return uv


def _give_bytecode(uv: Uv, lock: Lock, prefix: str, imported: Sequence[str]) -> None:
    """A check cannot keep any, and compiling every file would take longer than it does. It may fail."""
    uv.builder.put(
        {"bytecode.py": (FOLDER / "bytecode.py").read_bytes(), "imported.json": json.dumps(imported).encode()}
    )
    arguments = (f"{uv.env['UV_CACHE_DIR']}/bytecode", "imported.json", *importable(prefix, lock))
    uv.shell(*uv.launcher, uv.python, "-IS", "bytecode.py", *arguments)


def _outlast(thread: threading.Thread) -> None:
    try:
        thread.join()
    except Interrupted:  # it is raised once only
        thread.join()


class VolumeWorkshop(ImageWorkshop):
    """Only the system image is shared with real environments."""

    def __init__(self, engine: Engine, store: Store, cleanup: ExitStack, imported: Sequence[str]) -> None:
        super().__init__(engine, store)
        self._imported = imported
        self._cleanup = cleanup
        self._made: list[str] = []

    def _unpack(self, builder: DockerBuilder, conda: CondaPackages, prefix: str) -> None:
        """Renamed into place, so that it is whole or absent."""
        draft = self._new_folder(builder)
        name = posixpath.relpath(draft, builder.store)
        with conda_layer(self._store, self.platform, conda, prefix, name) as layer:
            builder.unpack(layer)
        if builder.run(["sh", "-c", PUBLISH, draft, prefix]).status:
            raise BrokenError("could not keep a Python in the store's volume. Check the engine's free space.")

    def _new_folder(self, builder: DockerBuilder) -> str:
        if not self._made:
            self._cleanup.callback(self._remove, builder.image)
        self._made.append(f"{PROBES}/{me()}-{uuid.uuid4().hex[:8]}")
        return self._made[-1]

    def _remove(self, image: str) -> None:
        """It takes seconds, which the next probe need not wait for."""

        def remove() -> None:
            engine = Engine(Monitor())  # of its own, since this outlasts the probe, and Ctrl-C too
            with suppress(BrokenError), closing(engine.api), docker_builder(engine, image) as builder:
                builder.run(["rm", "-rf", *self._made])

        thread = threading.Thread(target=remove, daemon=True)
        thread.start()
        UNTIL_EXIT.callback(_outlast, thread)

    def _shared_python(self, builder: DockerBuilder, conda: CondaPackages) -> str:
        prefix = f"{builder.store}/pythons/{content_key(self.platform, conda)}"
        with self._store.exclusive(prefix):
            if builder.run(["test", "-d", prefix]).status:
                with self._monitor.step(f"install Python {conda['python'].version}"):
                    self._unpack(builder, conda, prefix)
        return prefix

    def _uv(self, builder: DockerBuilder, prefix: str, index: Index) -> Uv:
        binary = uv_binary(self.platform, index, self._store)
        return _with_own_cache(Uv(builder, f"{prefix}/bin/python", binary, index))

    @contextmanager
    def bench(
        self, environment: Environment, conda: CondaPackages, index: Index, *, compiler: bool = False
    ) -> Iterator[Uv]:
        with docker_builder(
            self._engine, self.system(environment, COMPILER if compiler else ()).tag
        ) as builder:
            yield self._uv(builder, self._shared_python(builder, conda), index)

    def make(self, environment: Environment, lock: Lock) -> Place:
        system = self.system(environment, ())
        with (
            self._monitor.step(f"install {environment.id}"),
            docker_builder(self._engine, system.tag) as builder,
        ):
            builder.run(["sh", "-c", SWEEP, PROBES]).require("prepare the store")
            prefix = self._new_folder(builder)
            if environment.conda:
                self._unpack(builder, lock.conda, prefix)
            else:
                python = self._shared_python(builder, lock.conda)
                builder.run(["cp", "-al", python, prefix]).require("link a Python")
            builder.run(["touch", prefix])
            uv = _within_budget(self._uv(builder, prefix, index_for(environment, self._store)))
            install(self, environment, lock, uv, prefix, self._store, files="hardlink")
            if self._imported:
                _give_bytecode(uv, lock, prefix, self._imported)
        location = Location(f"{prefix}/bin/python", system.tag, in_store=True)
        return Place(location, prefix, base=system.labels.get(f"{LABEL}.base"))


class ScratchWorkshop(PrefixWorkshop):
    def __init__(self, store: Store, cleanup: ExitStack) -> None:
        super().__init__(store)
        self._cleanup = cleanup

    @contextmanager
    def _uv(self, prefix: Path, index: Index) -> Iterator[Uv]:
        with super()._uv(prefix, index) as uv:
            yield _with_own_cache(uv)

    def make(self, environment: Environment, lock: Lock) -> Place:
        prefix = self._cleanup.enter_context(self._store.scratch())
        with self._store.monitor.step(f"install {environment.id}"):
            Conda(self._store, self.platform).install(lock.conda, prefix)
            with self._uv(prefix, index_for(environment, self._store)) as uv:
                # Copied, not linked: nothing here stops a check from writing to its files.
                install(self, environment, lock, _within_budget(uv), str(prefix), self._store)
        return Place(Location(str(prefix / "bin/python")), str(prefix))
