"""`repro doctor`: what this machine can run, and what stands in the way."""

import platform
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from typing import Literal

from repro_matrix.backends.docker.bootstrap import debian_mirror
from repro_matrix.backends.docker.builder import docker_builder
from repro_matrix.backends.docker.engine import Engine, wants_engine
from repro_matrix.backends.docker.image_store import BOOTSTRAPPED_BASE, may_pull
from repro_matrix.backends.docker.images import Images
from repro_matrix.backends.layout import DEFAULT_BASE
from repro_matrix.errors import BrokenError, ReproError
from repro_matrix.execution.hardware import VENDORS, Hardware
from repro_matrix.packages.conda import Conda
from repro_matrix.packages.index import Index
from repro_matrix.packages.interpreter import offered
from repro_matrix.packages.network import Indexes
from repro_matrix.packages.uv import free_space
from repro_matrix.spec.device import DeviceKind, find_device
from repro_matrix.spec.request import python_request
from repro_matrix.store.store import Store, amount, require_room
from repro_matrix.store.upkeep import budget_of
from repro_matrix.system.machine import host_platform
from repro_matrix.workflows.options import Options

Status = Literal["ok", "warning", "problem"]


@dataclass(frozen=True)
class Diagnosis:
    name: str
    status: Status
    detail: str


def _look(name: str, probe: Callable[[], str], otherwise: Status = "problem") -> Diagnosis:
    try:
        return Diagnosis(name, "ok", probe())
    except ReproError as error:
        return Diagnosis(name, otherwise, str(error))


def examine(options: Options) -> Iterator[Diagnosis]:
    store = options.store
    about = f"{version('repro-matrix')}, with uv {version('uv')}, on Python {platform.python_version()}"
    yield Diagnosis("repro", "ok", about)
    yield _look("store", lambda: _store(store))
    if wants_engine(options.runtime):
        engine = Engine(options.monitor)
        yield (answered := _look("runtime", lambda: _engine(engine)))
        if answered.status == "ok":
            yield _look("base", lambda: _base(engine))
            yield from _devices(Hardware(store, engine))
            if not engine.info.get("MemoryLimit", True):
                yield Diagnosis(
                    "limits", "warning", "this engine cannot limit memory. Enable its memory cgroup."
                )
    else:
        name = "local" if options.runtime == "auto" else options.runtime
        yield Diagnosis("runtime", "ok", f"{name}: checks run as plain processes, with no container")
        yield from _devices(Hardware(store))
    # What is already built runs without either.
    yield _look("index", lambda: _index(store), "warning")
    yield _look("conda-forge", lambda: _pythons(store), "warning")


def _store(store: Store) -> str:
    with store.scratch():
        free = shutil.disk_usage(store.root).free
    return f"{store.root}, {amount(free)} free, with a budget of {amount(budget_of(store))}"


def _engine(engine: Engine) -> str:
    info = engine.info
    size = f"{info['NCPU']} cores, {info['MemTotal'] / 2**30:.0f} GiB"
    return f"docker {info['ServerVersion']} on {info['Architecture']}, {size}, {info['Driver']}"


def _base(engine: Engine) -> str:
    if present := next(filter(Images(engine).find, (DEFAULT_BASE, BOOTSTRAPPED_BASE)), None):
        with docker_builder(engine, present) as builder:
            require_room(free_space(builder), "on the engine's disk")
        return present
    if may_pull():
        return f"{DEFAULT_BASE} will be pulled, or made from Debian's packages if no registry answers"
    debian_mirror(engine.monitor)
    return "will be made from Debian's packages, since REPRO_PULL is 'never'"


def _index(store: Store) -> str:
    releases = Index(Indexes.expand((), "pip's settings"), store.monitor).releases("pip")
    if not any(release.date for release in releases):
        raise BrokenError(
            "the package index lists no upload times, so all that is not pinned resolves as of now."
        )
    return "the package index answers, with upload times"


def _pythons(store: Store) -> str:
    minors = offered(python_request("auto", ""), Conda(store, host_platform()).records("python"))
    return "Python " + ", ".join(f"3.{minor}" for minor in minors)


def _devices(hardware: Hardware) -> Iterator[Diagnosis]:
    yield _look("cuda", lambda: _gpus(hardware, "cuda"), "warning")
    yield _look("rocm", lambda: _gpus(hardware, "rocm"), "warning")
    yield _look("emulated", lambda: _emulation(hardware), "warning")


def _gpus(hardware: Hardware, kind: DeviceKind) -> str:
    found = ", ".join(map(str, hardware.gpus(kind)))
    return found or f"no {VENDORS[kind]} GPU is visible, so {kind} cells are skipped"


def _emulation(hardware: Hardware) -> str:
    hardware.require(find_device("emulated", {}))
    return "NVIDIA GPUs can be emulated here"
