"""Environments for the `local` runtime: folders in the store."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from repro_matrix.agent.names import glob_matches
from repro_matrix.backends.base import Location
from repro_matrix.backends.local import LocalBuilder
from repro_matrix.errors import UnavailableError
from repro_matrix.packages.conda import Conda, CondaPackages
from repro_matrix.packages.index import Index
from repro_matrix.packages.install import compile_bytecode, install
from repro_matrix.packages.lockfile import Lock
from repro_matrix.packages.uv import Uv, uv_binary
from repro_matrix.packages.workshop import Place, apt_versions, index_for
from repro_matrix.spec.cell import Environment
from repro_matrix.store.orphans import clear_local_orphans
from repro_matrix.store.store import Store, content_key
from repro_matrix.system.machine import Platform, host_platform
from repro_matrix.system.processes import run_process

FINISHED = ".finished"


class PrefixWorkshop:
    def __init__(self, store: Store) -> None:
        self._store = store

    @property
    def platform(self) -> Platform:
        if sys.platform != "linux":
            raise UnavailableError("the local runtime needs Linux; use Docker")
        return host_platform()

    def require_system(self, environment: Environment) -> None:
        if environment.base:
            raise UnavailableError(
                f"it needs the image {environment.base}, and the local runtime has no images"
            )
        found = self._apt_versions(environment)
        wanted = (package.partition("=") for package in environment.apt)
        if missing := [
            n + sign + v for n, sign, v in wanted if n not in found or not glob_matches(v or "*", found[n])
        ]:
            raise UnavailableError(
                f"this machine lacks the apt packages {' '.join(missing)}; install them, or use Docker"
            )

    def _apt_versions(self, environment: Environment) -> dict[str, str]:
        return apt_versions(lambda command: run_process(command, self._store.monitor), environment.apt)

    def _folder(self, key: str, fill: Callable[[Path], None]) -> Path:
        """Built in place, because a prefix cannot move. It counts only once it is marked."""
        prefix = self._store.entry("envs", key)
        if (prefix / FINISHED).exists():
            return prefix
        with self._store.exclusive(str(prefix)):
            if not (prefix / FINISHED).exists():
                clear_local_orphans(self._store)  # a killed builder's installer may still be writing here
                shutil.rmtree(prefix, ignore_errors=True)
                try:
                    self._store.require_room()
                    fill(prefix)
                    (prefix / FINISHED).touch()
                finally:
                    if not (prefix / FINISHED).exists():
                        shutil.rmtree(prefix, ignore_errors=True)
        return prefix

    @contextmanager
    def _uv(self, prefix: Path, index: Index) -> Iterator[Uv]:
        with self._store.scratch() as scratch:
            builder = LocalBuilder(scratch, self._store.folder("local"), self._store.monitor)
            yield Uv(builder, str(prefix / "bin/python"), uv_binary(self.platform, index, self._store), index)

    @contextmanager
    def bench(
        self, environment: Environment, conda: CondaPackages, index: Index, *, compiler: bool = False
    ) -> Iterator[Uv]:
        """The compiler, if any, is the host's."""
        name = f"python-{conda['python'].version}-{content_key(conda)}"
        prefix = self._folder(name, lambda prefix: Conda(self._store, self.platform).install(conda, prefix))
        with self._uv(prefix, index) as uv:
            yield uv

    def make(self, environment: Environment, lock: Lock) -> Place:
        def fill(prefix: Path) -> None:
            with self._store.monitor.step(f"build {environment.id}"):
                Conda(self._store, self.platform).install(lock.conda, prefix)
                with self._uv(prefix, index_for(environment, self._store)) as uv:
                    install(self, environment, lock, uv, str(prefix), self._store)
                    compile_bytecode(uv, lock, str(prefix))

        prefix = self._folder(f"env-{content_key(lock.contents)}", fill)
        return Place(Location(str(prefix / "bin/python")), str(prefix), apt=self._apt_versions(environment))
