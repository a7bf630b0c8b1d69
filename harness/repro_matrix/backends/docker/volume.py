"""Environments that are folders in the store's volume. Making one is much faster than making an image.

Their files are hard links into uv's cache. A check mounts only its own folder, read-only, in the place where
an image has the same files.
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
from repro_matrix.backends.layout import FOLDER, PREFIX
from repro_matrix.errors import BrokenError, Interrupted
from repro_matrix.monitor import Monitor
from repro_matrix.packages.builder import BuilderSource
from repro_matrix.packages.conda import CondaPackages
from repro_matrix.packages.install import install
from repro_matrix.packages.lockfile import Lock
from repro_matrix.packages.uv import Uv, free_space
from repro_matrix.spec.cell import Environment
from repro_matrix.store.store import Store, content_key, require_room
from repro_matrix.system.owners import me

DRAFTS = f"{DockerBuilder.store}/probes"
"""Holds the environments of probes, and all that is not yet whole."""
ENVIRONMENTS = "environments"
"""The folder, at the top of the volume, that holds those that stay."""
PUBLISH = 'mkdir -p "${1%/*}" && { mv -T "$0" "$1" || { test -d "$1" && rm -rf "$0"; }; }'
USE_PYTHON = f'test -d "$0" && mkdir -p /opt && rm -rf {PREFIX} && ln -s "$0" {PREFIX}'
LINK_PYTHON = f'cp -al {PREFIX}/. "$0" && touch "$0"'
MERGE = FOLDER / "merge.py"
# Those of a process that was killed are removed a day later, if the base has `find`.
SWEEP = f"mkdir -p {DRAFTS}; find {DRAFTS} -mindepth 1 -maxdepth 1 -mtime +0 -exec rm -rf {{}} +"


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


def _new_draft() -> str:
    return f"{DRAFTS}/{me()}-{uuid.uuid4().hex[:8]}"


@contextmanager
def _published(store: Store, builder: DockerBuilder, folder: str) -> Iterator[str]:
    """Yield a draft to fill, which is then renamed. So the folder is whole or absent."""
    draft = _new_draft()
    try:
        yield draft
        if builder.run(["sh", "-c", PUBLISH, draft, folder]).status:
            raise BrokenError("could not write to the store's volume. Check the engine's free space.")
    except BaseException:
        _remove_later(store, type(builder.engine), builder.image, draft)
        raise


def _unpack(
    source: BuilderSource, builder: DockerBuilder, conda: CondaPackages, folder: str, *, keep: bool = True
) -> None:
    name = posixpath.relpath(folder, builder.store)
    with conda_layer(source.store, source.platform(), conda, PREFIX, name, keep=keep) as layer:
        require_room(free_space(builder), "where packages are installed", layer.tell())
        builder.unpack(layer)


def use_shared_python(
    source: BuilderSource, builder: DockerBuilder, conda: CondaPackages, *, keep: bool = True
) -> None:
    """Give the builder these conda packages. They stay in the volume, for every builder that needs them.

    Unless `keep`, they do not stay in the store's own folder too, where large ones would double the disk.
    """
    folder = f"{builder.store}/conda/{content_key(source.platform(), conda)}"
    use = ["sh", "-c", USE_PYTHON, folder]
    with source.store.exclusive(folder):
        if builder.run(use).status:
            with (
                source.store.monitor.step(f"install Python {conda['python'].version}"),
                _published(source.store, builder, folder) as draft,
            ):
                _unpack(source, builder, conda, draft, keep=keep)
            builder.run(use).require("link a Python")


def _fill(
    source: BuilderSource,
    builder: DockerBuilder,
    environment: Environment,
    lock: Lock,
    folder: str,
    imported: Sequence[str] | None,
) -> None:
    """Install the lock in a new folder. Only the `imported` files get bytecode, if they are given."""
    if environment.conda and not source.lasting:  # they may be large, and no other probe has the same
        _unpack(source, builder, lock.conda, folder)
        builder.run(["sh", "-c", f'{SWEEP}; touch "$0" && {USE_PYTHON}', folder]).require("link a Python")
    else:
        use_shared_python(source, builder, lock.conda, keep=not environment.conda)
        builder.run(["sh", "-c", f"{SWEEP}; {LINK_PYTHON}", folder]).require("link a Python")
    # A package can hook or overwrite the Python that it is installed in, whose files other folders share.
    # So the packages are installed apart, and then take the place of any file of the same name.
    uv, apart = Uv(builder, source, environment), f"{folder}/.staged"
    builder.put({MERGE.name: MERGE.read_bytes()})
    install(uv, lock, apart, files="hardlink")
    if imported is None or imported:
        compile_bytecode(uv, lock, apart, imported)
    builder.run([builder.python, "-IS", MERGE.name, apart, folder]).require("put the packages in place")


def keep_in_volume(
    source: BuilderSource, engine: Engine, image: str, environment: Environment, lock: Lock, name: str
) -> None:
    """Install the lock for containers of `image`, in a folder that stays. `name` starts at the volume."""
    with (
        source.store.monitor.step(f"build {environment.id}"),
        docker_builder(engine, image) as builder,
        _published(source.store, builder, f"{builder.store}/{name}") as draft,
    ):
        _fill(source, builder, environment, lock, draft, None)


@contextmanager
def installed_for_probe(
    source: BuilderSource,
    engine: Engine,
    image: str,
    environment: Environment,
    lock: Lock,
    imported: Sequence[str],
) -> Iterator[str]:
    """Install the lock for containers of `image`, and yield its folder's name. It is removed afterwards.

    Compiling every file would take longer than the check does, so only the `imported` ones are compiled.
    """
    folder = _new_draft()
    try:
        with source.store.monitor.step(f"install {environment.id}"), docker_builder(engine, image) as builder:
            _fill(source, builder, environment, lock, folder, imported)
        yield posixpath.relpath(folder, DockerBuilder.store)
    finally:
        _remove_later(source.store, type(engine), image, folder)
