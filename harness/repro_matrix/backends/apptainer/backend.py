"""Each environment is a folder in the store, which is mounted read-only on a Debian root filesystem."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from repro_matrix.backends.apptainer.sandbox import (
    SEALED,
    ApptainerBuilder,
    ApptainerEnvironment,
    Sandbox,
    apptainer,
)
from repro_matrix.backends.apptainer.systems import Systems, apt_in, base_key, origin_of
from repro_matrix.backends.base import Backend, Diagnosis, diagnosis
from repro_matrix.backends.bytecode import compile_bytecode
from repro_matrix.backends.folders import FINISHED, built_folder
from repro_matrix.backends.layout import COMPILER, PREFIX, UNUSED_MODULES
from repro_matrix.backends.prepared import BackendFeatures, EnvironmentInfo, PreparedEnvironment
from repro_matrix.errors import UnavailableError
from repro_matrix.packages.builder import Builder
from repro_matrix.packages.conda import Conda, CondaPackages
from repro_matrix.packages.install import install
from repro_matrix.packages.lockfile import Lock
from repro_matrix.packages.uv import Uv
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.spec.request import python_request
from repro_matrix.store.store import content_key
from repro_matrix.system.machine import MachineFacts, this_machine
from repro_matrix.system.processes import run_process

TARGET = "/mnt/target"
"""Where a builder sees the environment that it fills. Its own Python is a copy that it cannot change."""


class ApptainerBackend(Backend):
    features = BackendFeatures(hides_files=True, blocks_network=True)

    @classmethod
    def is_configured(cls) -> bool:
        return bool(shutil.which("apptainer"))

    def require_system(self, environment: Environment) -> None:
        """A base runs in a builder, which can write to the store. So the user must have chosen it."""
        if environment.base and not self.trusted:
            raise UnavailableError(
                f"it is built on {environment.base}, and a bundle may not fetch an image. "
                "Use Docker or Podman"
            )

    def _root(self, environment: Environment, *, compiler: bool = False) -> Path:
        apptainer()
        return Systems(self.store).root(environment, COMPILER if compiler else ())

    @contextmanager
    def _builder_in(self, sandbox: Sandbox) -> Iterator[ApptainerBuilder]:
        with self.store.scratch() as scratch:
            yield ApptainerBuilder(sandbox, scratch, self.store.monitor)

    def _python(self, root: Path, conda: CondaPackages) -> Path:
        version = conda["python"].version

        def fill(prefix: Path) -> None:
            with self.store.monitor.step(f"install Python {version}"):
                Conda(self.store, self.platform()).install(conda, prefix, PREFIX)
                # Some Pythons ship stale bytecode, which every check would compile again.
                with self._builder_in(Sandbox(root, writable={PREFIX: prefix}, flags=SEALED)) as builder:
                    library = f"{PREFIX}/lib/python{'.'.join(version.split('.')[:2])}"
                    builder.run(
                        [builder.python, "-IS", "-m", "compileall", "-qq", "-x", UNUSED_MODULES, library]
                    )

        return built_folder(self.store, f"apptainer-python-{version}-{content_key(conda)}", fill)

    def _sandbox(self, environment: Environment, conda: CondaPackages, *, compiler: bool = False) -> Sandbox:
        root = self._root(environment, compiler=compiler)
        return Sandbox(root, {PREFIX: self._python(root, conda)})

    def _with_store(self, sandbox: Sandbox, others: Mapping[str, Path]) -> Sandbox:
        return replace(sandbox, writable={ApptainerBuilder.store: self.store.folder("apptainer"), **others})

    def builder(
        self, environment: Environment, conda: CondaPackages, *, compiler: bool = False
    ) -> AbstractContextManager[Builder]:
        return self._builder_in(self._with_store(self._sandbox(environment, conda, compiler=compiler), {}))

    def sealed_builder(
        self, environment: Environment, conda: CondaPackages
    ) -> AbstractContextManager[Builder]:
        return self._builder_in(replace(self._sandbox(environment, conda, compiler=True), flags=SEALED))

    def _install(self, environment: Environment, lock: Lock, prefix: Path) -> None:
        sandbox = self._sandbox(environment, lock.conda)
        with self.store.monitor.step(f"{'build' if self.lasting else 'install'} {environment.id}"):
            shutil.copytree(sandbox.readable[PREFIX], prefix, symlinks=True, dirs_exist_ok=True)
            (prefix / FINISHED).unlink()
            with self._builder_in(self._with_store(sandbox, {TARGET: prefix})) as builder:
                uv = Uv(builder, self, environment)
                install(uv, lock, TARGET)
                if self.lasting:
                    compile_bytecode(uv, lock, TARGET)

    def _system_key(self, environment: Environment) -> str:
        return content_key(base_key(environment), sorted(environment.apt))

    @contextmanager
    def prepare(self, environment: Environment, lock: Lock | None) -> Iterator[PreparedEnvironment]:
        assert lock
        root, fill = self._root(environment), partial(self._install, environment, lock)
        with ExitStack() as cleanup:
            if self.lasting:
                key = content_key(self._system_key(environment), lock.contents)
                prefix = built_folder(self.store, f"apptainer-env-{key}", fill)
            else:
                fill(prefix := cleanup.enter_context(self.store.scratch()))
            yield ApptainerEnvironment(
                python=f"{PREFIX}/bin/python",
                features=self.features,
                info=EnvironmentInfo(PREFIX, apt=apt_in(root)),
                monitor=self.store.monitor,
                sandbox=Sandbox(root, {PREFIX: prefix}),
            )

    def fingerprint(self, cell: Cell, lock: Lock | None) -> str:
        return content_key(super().fingerprint(cell, lock), self._system_key(cell.environment))

    def _version(self) -> str:
        done = run_process([apptainer(), "version"], self.store.monitor)
        return f"apptainer {done.require('start Apptainer').stdout.strip()}"

    def machine(self) -> MachineFacts:
        return replace(this_machine(), engine=self._version())

    def diagnose(self) -> Iterator[Diagnosis]:
        yield (answered := diagnosis("runtime", self._version))
        if answered.status == "ok":
            yield diagnosis("base", self._describe_base)
            yield from self._lacking(self.features)

    def _describe_base(self) -> str:
        """Whether a container can start depends on the site's settings, so one is started."""
        sandbox = Sandbox(self._root(Environment("base", python_request("auto", ""))), flags=SEALED)
        with self._builder_in(sandbox) as builder:
            builder.run(["true"]).require("start a container with no network")
        return f"{origin_of(sandbox.root)}, in {sandbox.root}"
