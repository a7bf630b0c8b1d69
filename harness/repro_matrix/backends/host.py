"""The `host` back end: one Python of this machine, as it is. A cell that asks for another is skipped."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path

from repro_matrix.backends.base import Backend, PrepareOptions
from repro_matrix.backends.prepared import BackendFeatures, PreparedEnvironment
from repro_matrix.backends.process import ProcessEnvironment
from repro_matrix.errors import ConfigError, UnavailableError
from repro_matrix.packages.builder import Builder
from repro_matrix.packages.conda import CondaPackages
from repro_matrix.packages.lockfile import Lock
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.store.store import Store, content_key
from repro_matrix.system.processes import run_process
from repro_matrix.system.stamps import stamps

LOOSE_FOLDERS = """\
import sys
sys.path = list(filter(None, sys.path))
import glob, json, os, site, urllib.parse
installed = (sys.prefix + os.sep, sys.base_prefix + os.sep, site.getusersitepackages())
folders = [entry for entry in sys.path if not entry.startswith(installed)]
for entry in sys.path:
    for name in glob.glob(os.path.join(glob.escape(entry), "*.dist-info", "direct_url.json")):
        with open(name, encoding="utf-8") as file:
            origin = json.load(file)
        if origin.get("dir_info", {}).get("editable"):
            folders.append(urllib.parse.unquote(urllib.parse.urlsplit(origin["url"]).path))
print(json.dumps(sorted(folders)))
"""


def _modules_below(folder: str) -> Iterator[Path]:
    """Only folders whose names can be imported are entered, which leaves out `.git` and `.venv`."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(filter(str.isidentifier, folders))
        yield from (Path(parent, name) for name in sorted(names) if name.endswith((".py", ".so")))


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
        """Checks inherit the caller's variables, and may import code that no installed version describes."""
        variables = sorted(os.environ.items())
        return content_key(super().fingerprint(cell, lock), self._python, variables, self._loose_code)

    @cached_property
    def _loose_code(self) -> str:
        """Hash the dates of the modules on PYTHONPATH and in editable installs."""
        done = run_process([self._python, "-c", LOOSE_FOLDERS], self.store.monitor, dict(os.environ))
        folders = json.loads(done.require(f"ask {self._python} for its path").stdout.splitlines()[-1])
        files = [path for folder in folders for path in _modules_below(folder)]
        return content_key(stamps(files))
