"""The `host` back end: one Python of this machine, as it is. A cell that asks for another is skipped."""

import os
import shutil
from contextlib import AbstractContextManager, nullcontext

from repro_matrix.backends.base import Backend, PrepareOptions
from repro_matrix.backends.prepared import BackendFeatures, PreparedEnvironment
from repro_matrix.backends.process import ProcessEnvironment
from repro_matrix.errors import ConfigError, UnavailableError
from repro_matrix.packages.builder import Builder
from repro_matrix.packages.conda import CondaPackages
from repro_matrix.packages.lockfile import Lock
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.store.store import Store, content_key


class HostBackend(Backend):
    features = BackendFeatures(installs=False, keeps_variables=True)

    def __init__(self, name: str, store: Store, options: PrepareOptions) -> None:
        super().__init__(name, store, options)
        typed = options.interpreter or "python3"
        if not (found := shutil.which(os.path.expanduser(typed))):
            raise ConfigError(f"--interpreter {typed}: no such program. Give the path of a Python.")
        self._python = os.path.abspath(found)

    def builder(
        self, environment: Environment, conda: CondaPackages, *, compiler: bool = False
    ) -> AbstractContextManager[Builder]:
        raise UnavailableError(f"the {self.name} runtime installs nothing")

    def prepare(
        self, environment: Environment, lock: Lock | None
    ) -> AbstractContextManager[PreparedEnvironment]:
        return nullcontext(
            ProcessEnvironment(python=self._python, features=self.features, monitor=self.store.monitor)
        )

    def fingerprint(self, cell: Cell, lock: Lock | None) -> str:
        return content_key(super().fingerprint(cell, lock), self._python)
