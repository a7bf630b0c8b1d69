"""A back end that the product has never heard of. It installs each environment in a temporary folder."""

import sys
from contextlib import contextmanager
from pathlib import Path

from repro_matrix.backends.base import Backend
from repro_matrix.backends.prepared import EnvironmentInfo
from repro_matrix.backends.process import LocalBuilder, ProcessEnvironment
from repro_matrix.packages.conda import Conda
from repro_matrix.packages.install import install
from repro_matrix.packages.uv import Uv

TESTS = Path(__file__).parents[1]
REPRO_WITH_FAKE = [
    sys.executable,
    "-c",
    f"import sys; sys.path.append({str(TESTS)!r}); from repro_matrix.backends import BACKENDS; "
    "BACKENDS['fake'] = 'support.fake_backend:FakeBackend'; import repro_matrix.__main__",
]
"""The command, with one more line in its table of back ends."""


class FakeBackend(Backend):
    @contextmanager
    def builder(self, environment, conda, *, compiler=False):
        with self.store.scratch() as prefix, self.store.scratch() as scratch:
            Conda(self.store, self.platform()).install(conda, prefix)
            yield LocalBuilder(prefix / "bin/python", scratch, self.store.folder("local"), self.store.monitor)

    @contextmanager
    def prepare(self, environment, lock):
        with self.builder(environment, lock.conda) as builder:
            prefix = str(Path(builder.python).parents[1])
            install(Uv(builder, self, environment), lock, prefix)
            yield ProcessEnvironment(
                python=builder.python,
                features=self.features,
                info=EnvironmentInfo(prefix),
                monitor=self.store.monitor,
            )
