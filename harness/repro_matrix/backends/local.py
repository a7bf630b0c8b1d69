"""The `local` back end: each environment is a folder in the store, and checks are plain processes."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from repro_matrix.backends.apt import apt_versions_here
from repro_matrix.backends.base import Backend
from repro_matrix.backends.bytecode import compile_bytecode
from repro_matrix.backends.folders import built_folder
from repro_matrix.backends.prepared import EnvironmentInfo, PreparedEnvironment
from repro_matrix.backends.process import LocalBuilder, ProcessEnvironment
from repro_matrix.errors import UnavailableError
from repro_matrix.packages.builder import Builder
from repro_matrix.packages.conda import Conda, CondaPackages
from repro_matrix.packages.install import install
from repro_matrix.packages.lockfile import Lock
from repro_matrix.packages.uv import Uv
from repro_matrix.spec.cell import Environment
from repro_matrix.store.store import content_key
from repro_matrix.system.processes import run_process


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
                prefix = built_folder(self.store, f"env-{content_key(lock.contents)}", fill)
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
        return built_folder(self.store, name, partial(self._conda().install, conda))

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
