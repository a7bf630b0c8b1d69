"""The `local` back end: each environment is a folder in the store, and checks are plain processes."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, count
from pathlib import Path

from repro_matrix.backends.apt import apt_versions_here
from repro_matrix.backends.base import Backend
from repro_matrix.backends.bytecode import compile_bytecode
from repro_matrix.backends.prepared import EnvironmentInfo, PreparedEnvironment
from repro_matrix.backends.process import LocalBuilder, ProcessEnvironment
from repro_matrix.errors import UnavailableError
from repro_matrix.packages.builder import Builder
from repro_matrix.packages.conda import Conda, CondaPackages
from repro_matrix.packages.install import install
from repro_matrix.packages.lockfile import Lock
from repro_matrix.packages.uv import Uv
from repro_matrix.spec.cell import Environment
from repro_matrix.store.folders import evict_entry, state_of
from repro_matrix.store.orphans import clear_local_orphans
from repro_matrix.store.store import content_key
from repro_matrix.system.files import write_whole
from repro_matrix.system.processes import run_process

FINISHED = ".finished"
"""Marks a folder as whole, and holds the state of its files at that time."""


class LocalBackend(Backend):
    @contextmanager
    def builder(
        self, environment: Environment, conda: CondaPackages, *, compiler: bool = False
    ) -> Iterator[Builder]:
        """The compiler, if one is needed, is this machine's."""
        with self._builder_for(self._shared_python(conda)) as builder:
            yield builder

    @contextmanager
    def prepare(self, environment: Environment, lock: Lock | None) -> Iterator[PreparedEnvironment]:
        assert lock
        fill = partial(self._install, environment, lock)
        with ExitStack() as cleanup:
            if self.lasting:
                prefix = self._folder(f"env-{content_key(lock.contents)}", fill)
            else:
                prefix = cleanup.enter_context(self.store.scratch())
                fill(prefix)
            yield ProcessEnvironment(
                python=str(prefix / "bin/python"),
                features=self.features,
                info=EnvironmentInfo(str(prefix), apt=apt_versions_here(environment, self.store.monitor)),
                monitor=self.store.monitor,
            )

    def _conda(self) -> Conda:
        if sys.platform != "linux":
            raise UnavailableError(f"the {self.name} runtime needs Linux; use Docker")
        return Conda(self.store, self.platform())

    def _shared_python(self, conda: CondaPackages) -> Path:
        name = f"python-{conda['python'].version}-{content_key(conda)}"
        return self._folder(name, partial(self._conda().install, conda))

    def _link_python(self, conda: CondaPackages, prefix: Path) -> None:
        """Fill a probe's folder with hard links to the shared Python, which is faster than installing it."""
        command = ["cp", "-al", f"{self._shared_python(conda)}/.", str(prefix)]
        run_process(command, self.store.monitor).require("link a Python")

    @contextmanager
    def _builder_for(self, prefix: Path) -> Iterator[Builder]:
        with self.store.scratch() as scratch:
            yield LocalBuilder(prefix / "bin/python", scratch, self.store.folder("local"), self.store.monitor)

    def _install(self, environment: Environment, lock: Lock, prefix: Path) -> None:
        """Files are copied, and not linked to the cache: nothing here stops a check from writing to them."""
        with self.store.monitor.step(f"{'build' if self.lasting else 'install'} {environment.id}"):
            if self.lasting or environment.conda:
                self._conda().install(lock.conda, prefix)
            else:
                self._link_python(lock.conda, prefix)
            with self._builder_for(prefix) as builder:
                uv = Uv(builder, self, environment)
                install(uv, lock, str(prefix))
                if self.lasting:
                    compile_bytecode(uv, lock, str(prefix))

    def _unspoilt(self, key: str) -> str:
        """The name of a folder that is as it was built, or is yet to be built.

        A check can write to its environment. That folder is removed, or passed over if a run still uses it.
        """
        for name in chain([key], (f"{key}-{number}" for number in count(2))):
            prefix = self.store.root / "envs" / name
            try:
                recorded = (prefix / FINISHED).read_text()
            except OSError:
                break
            if recorded == state_of(prefix, FINISHED) or evict_entry(self.store, f"envs/{name}"):
                break
        return name

    def _folder(self, key: str, fill: Callable[[Path], None]) -> Path:
        """Built in place, because a prefix cannot move. It counts only once it is marked."""
        prefix = self.store.entry("envs", self._unspoilt(key))
        if (prefix / FINISHED).exists():
            return prefix
        with self.store.exclusive(str(prefix)):
            if not (prefix / FINISHED).exists():
                clear_local_orphans(self.store)  # a killed builder's installer may still be writing here
                shutil.rmtree(prefix, ignore_errors=True)
                try:
                    self.store.require_room()
                    fill(prefix)
                    write_whole(prefix / FINISHED, state_of(prefix, FINISHED).encode())
                finally:
                    if not (prefix / FINISHED).exists():
                        shutil.rmtree(prefix, ignore_errors=True)
        return prefix
