"""`repro doctor`: what this machine can run, and what stands in the way."""

import platform
import shutil
from collections.abc import Iterator
from contextlib import closing
from importlib.metadata import version

from repro_matrix.backends.base import Backend, Diagnosis, PrepareOptions, diagnosis
from repro_matrix.backends.choose import open_backend
from repro_matrix.devices.discovery import VENDORS
from repro_matrix.errors import BrokenError
from repro_matrix.packages.conda import Conda
from repro_matrix.packages.index import Index
from repro_matrix.packages.interpreter import offered
from repro_matrix.packages.network import Indexes
from repro_matrix.spec.device import DeviceKind, find_device
from repro_matrix.spec.request import python_request
from repro_matrix.store.store import Store, amount
from repro_matrix.store.upkeep import budget_of
from repro_matrix.system.machine import host_platform
from repro_matrix.workflows.options import Options


def examine(options: Options) -> Iterator[Diagnosis]:
    store = options.store
    about = f"{version('repro-matrix')}, with uv {version('uv')}, on Python {platform.python_version()}"
    yield Diagnosis("repro", "ok", about)
    yield diagnosis("store", lambda: _store(store))
    with closing(open_backend(options.runtime, store, PrepareOptions())) as backend:
        runtime, *others = backend.diagnose()
        yield from (runtime, *others)
        if runtime.status == "ok":
            yield from _devices(backend)
    # What is already built runs without either.
    yield diagnosis("index", lambda: _index(store), "warning")
    yield diagnosis("conda-forge", lambda: _pythons(store), "warning")


def _store(store: Store) -> str:
    with store.scratch():
        free = shutil.disk_usage(store.root).free
    return f"{store.root}, {amount(free)} free, with a budget of {amount(budget_of(store))}"


def _index(store: Store) -> str:
    releases = Index(Indexes.expand((), "pip's settings"), store.monitor).releases("pip")
    if not any(release.date for release in releases):
        raise BrokenError(
            "the package index lists no upload times, so only environments with `as_of: now`, "
            "or with no pin, can be locked."
        )
    return "the package index answers, with upload times"


def _pythons(store: Store) -> str:
    minors = offered(python_request("auto", ""), Conda(store, host_platform()).records("python"))
    return "Python " + ", ".join(f"3.{minor}" for minor in minors)


def _devices(backend: Backend) -> Iterator[Diagnosis]:
    yield diagnosis("cuda", lambda: _gpus(backend, "cuda"), "warning")
    yield diagnosis("rocm", lambda: _gpus(backend, "rocm"), "warning")
    yield diagnosis("emulated", lambda: _emulation(backend), "warning")


def _gpus(backend: Backend, kind: DeviceKind) -> str:
    found = ", ".join(map(str, backend.gpus(kind)))
    return found or f"no {VENDORS[kind]} GPU is visible, so {kind} cells are skipped"


def _emulation(backend: Backend) -> str:
    backend.require_device(find_device("emulated", {}))
    return "NVIDIA GPUs can be emulated here"
