"""Environments that last for one probe. They are folders in the store's volume, and never images.

A check mounts the volume read-only. Their files are hard links into the probes' cache.
"""

import posixpath
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from repro_matrix.backends.bytecode import compile_bytecode
from repro_matrix.backends.docker.builder import DockerBuilder, docker_builder
from repro_matrix.backends.docker.conda_layer import conda_layer
from repro_matrix.backends.docker.engine import Engine
from repro_matrix.errors import BrokenError, Interrupted
from repro_matrix.monitor import Monitor
from repro_matrix.packages.builder import BuilderSource
from repro_matrix.packages.conda import CondaPackages
from repro_matrix.packages.install import install
from repro_matrix.packages.lockfile import Lock
from repro_matrix.packages.uv import Uv
from repro_matrix.spec.cell import Environment
from repro_matrix.store.store import Store, content_key
from repro_matrix.system.owners import me

PROBES = f"{DockerBuilder.store}/probes"
PUBLISH = 'mkdir -p "${1%/*}" && { mv -T "$0" "$1" || test -d "$1"; }'
MERGE = 'cp -al --remove-destination "$0"/. "$1" && rm -rf "$0" && touch "$1"'
# Those of a process that was killed are removed a day later.
SWEEP = 'mkdir -p "$0" && find "$0" -mindepth 1 -maxdepth 1 -mtime +0 -exec rm -rf {} +'


def _outlast(thread: threading.Thread) -> None:
    try:
        thread.join()
    except Interrupted:  # it is raised once only
        thread.join()


def _remove_later(store: Store, kind: type[Engine], image: str, folder: str) -> None:
    """Removing takes seconds, which the next probe need not wait for."""

    def remove() -> None:
        # An engine of its own, since this outlasts the probe, and Ctrl-C too.
        with (
            suppress(BrokenError),
            closing(kind(Monitor())) as engine,
            docker_builder(engine, image) as builder,
        ):
            builder.run(["rm", "-rf", folder])

    thread = threading.Thread(target=remove, daemon=True)
    thread.start()
    store.holds.callback(_outlast, thread)


@contextmanager
def _new_folder(store: Store, engine: Engine, image: str) -> Iterator[str]:
    folder = f"{PROBES}/{me()}-{uuid.uuid4().hex[:8]}"
    try:
        yield folder
    finally:
        _remove_later(store, type(engine), image, folder)


def _unpack(source: BuilderSource, builder: DockerBuilder, conda: CondaPackages, prefix: str) -> None:
    """Install conda packages at `prefix`. They are renamed into place, so it is whole or absent."""
    with _new_folder(source.store, builder.engine, builder.image) as draft:
        name = posixpath.relpath(draft, builder.store)
        with conda_layer(source.store, source.platform(), conda, prefix, name) as layer:
            builder.unpack(layer)
        if builder.run(["sh", "-c", PUBLISH, draft, prefix]).status:
            raise BrokenError("could not keep a Python in the store's volume. Check the engine's free space.")


def shared_python(source: BuilderSource, builder: DockerBuilder, conda: CondaPackages) -> str:
    """The prefix of a Python that stays in the volume, for every probe that needs it."""
    prefix = f"{builder.store}/pythons/{content_key(source.platform(), conda)}"
    with source.store.exclusive(prefix):
        if builder.run(["test", "-d", prefix]).status:
            with source.store.monitor.step(f"install Python {conda['python'].version}"):
                _unpack(source, builder, conda, prefix)
    return prefix


@contextmanager
def installed_in_volume(
    source: BuilderSource,
    engine: Engine,
    image: str,
    environment: Environment,
    lock: Lock,
    imported: Sequence[str],
) -> Iterator[str]:
    """Install the lock for containers of `image`, and yield its prefix. It is removed afterwards."""
    with _new_folder(source.store, engine, image) as prefix:
        with source.store.monitor.step(f"install {environment.id}"), docker_builder(engine, image) as builder:
            builder.run(["sh", "-c", SWEEP, PROBES]).require("prepare the store")
            if environment.conda:
                _unpack(source, builder, lock.conda, prefix)
            else:
                builder.run(["cp", "-al", shared_python(source, builder, lock.conda), prefix]).require(
                    "link a Python"
                )
            builder.run(["touch", prefix])
            builder.python = f"{prefix}/bin/python"
            uv = Uv(builder, source, environment)
            # A package can hook or replace the Python that it is installed in, and the builder starts that
            # Python. So a stranger's packages join it last.
            target = prefix if source.trusted else f"{prefix}/.staged"
            install(uv, lock, target, files="hardlink")
            if imported:  # compiling every file would take longer than the check does
                compile_bytecode(uv, lock, target, imported)
            if target != prefix:
                builder.run(["sh", "-c", MERGE, target, prefix]).require("put the packages in place")
        yield prefix
