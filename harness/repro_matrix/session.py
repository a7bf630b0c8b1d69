"""A runtime, and the environments prepared for it. Each is prepared once, however many cells use it."""

import os
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from repro_matrix.backends.base import Location, Runtime
from repro_matrix.backends.docker.containers import DockerRuntime
from repro_matrix.backends.docker.engine import Engine, engine_is_configured, wants_engine
from repro_matrix.backends.docker.registry import image_workshop
from repro_matrix.backends.docker.volume import ScratchWorkshop, VolumeWorkshop
from repro_matrix.backends.job import Installed, run_agent
from repro_matrix.backends.local import ProcessRuntime
from repro_matrix.backends.prefixes import PrefixWorkshop
from repro_matrix.backends.verify import departures, unmet_requests, with_markers_settled
from repro_matrix.devices.setup import without_gpus
from repro_matrix.emulator.build import built_emulator
from repro_matrix.errors import BrokenError, ConfigError, ReproError, UnavailableError
from repro_matrix.execution.hardware import Hardware
from repro_matrix.packages.locker import LockSource
from repro_matrix.packages.lockfile import Lock
from repro_matrix.packages.project import with_project
from repro_matrix.packages.workshop import Place, Workshop
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.spec.device import Device
from repro_matrix.spec.selector import Facts
from repro_matrix.store.store import Store
from repro_matrix.store.upkeep import budget_of, tend
from repro_matrix.system.machine import Platform, host_platform

T = TypeVar("T")


class Session:
    """For docker and local, where environments are locked and built."""

    def __init__(
        self,
        runtime: Runtime,
        workshop: Workshop,
        store: Store,
        locks: LockSource,
        engine: Engine | None = None,
    ) -> None:
        budget_of(store)  # a slip in it is told now, and not once a cell
        self.runtime = runtime
        self.engine = engine
        self.hardware = Hardware(store, engine)
        self.store = store
        self.locks = locks
        self._workshop = workshop
        self._gates: dict[object, threading.Lock] = {}
        self._outcomes: dict[object, Any] = {}

    def _once(self, key: object, work: Callable[[], T]) -> T:
        """Failures are remembered too, or every cell would wait for the same one."""
        with self._gates.setdefault(key, threading.Lock()):
            if key not in self._outcomes:
                self.store.monitor.checkpoint()
                try:
                    self._outcomes[key] = work()
                except ReproError as error:
                    self._outcomes[key] = error
        if isinstance(outcome := self._outcomes[key], ReproError):
            raise outcome
        return outcome  # type: ignore[no-any-return]

    @property
    def platform(self) -> Platform:
        """This machine's if the engine is silent, so that the cells that it breaks can be named."""
        try:
            return self.require_runtime()
        except BrokenError:
            return host_platform()

    def require_runtime(self) -> Platform:
        return self._once("platform", lambda: self.runtime.platform)

    def _tend(self) -> None:
        self._once("tend", lambda: tend(self.store, self.engine))

    def facts(self, cell: Cell) -> Facts:
        return self.locks.facts(cell, self.platform)

    def lock(self, environment: Environment, platform: Platform | None = None) -> Lock:
        target = platform or self.require_runtime()
        self._tend()
        return self._once(
            ("lock", environment.id, target),
            lambda: self.locks.obtain(environment, target, self._workshop, self.store),
        )

    def contents(self, environment: Environment) -> tuple[str, dict[str, str]]:
        """The Python and the packages that the environment will have, known before it is built."""
        self._once(("system", environment.id), lambda: self._workshop.require_system(environment))
        lock = self.lock(environment)
        return lock.python, lock.versions(environment)

    def place(self, environment: Environment) -> Place:
        def make() -> Place:
            lock, workshop = self.lock(environment), self._workshop
            return with_project(workshop.make(environment, lock), environment, lock, workshop, self.store)

        self.contents(environment)
        return self._once(("place", environment.id), make)

    def emulator(self) -> Path:
        """The folder of the GPU emulator's libraries."""
        return built_emulator(self.store)

    def verify(self, environment: Environment, found: Installed) -> None:
        lock = self.lock(environment)
        project = self.place(environment).location.project
        if wrong := [*unmet_requests(environment, found, lock), *departures(lock, found, project)]:
            raise BrokenError(
                f"the environment is not what was asked for: {'; '.join(list(dict.fromkeys(wrong))[:5])}. "
                "If the lock was edited, run `repro lock --upgrade`; "
                f"otherwise remove {self.place(environment).removable}."
            )


class HostLab(Session):
    """One interpreter, as it is. A cell that asks for anything else is skipped."""

    def __init__(self, interpreter: str, store: Store, locks: LockSource) -> None:
        super().__init__(ProcessRuntime("host", store.monitor), PrefixWorkshop(store), store, locks)
        self._interpreter = interpreter

    def facts(self, cell: Cell) -> Facts:
        return replace(cell.typed_facts(self.platform), partial=True)

    def _survey(self, environment: Environment) -> Installed:
        setup = replace(without_gpus(Device("cpu", "cpu"), ()), probe="")
        with closing(run_agent(self.runtime, Location(self._interpreter), environment, setup, ())) as events:
            for event in events:
                return Installed.from_event(event)
        raise BrokenError(f"{self._interpreter} did not run the agent. It must be a Python, 3.6 or newer.")

    def contents(self, environment: Environment) -> tuple[str, dict[str, str]]:
        if environment.project:
            raise UnavailableError(
                "the host runtime installs nothing, so not the project; use docker or local"
            )
        self._tend()
        self._workshop.require_system(environment)
        found = self._once(("survey", environment.name), lambda: self._survey(environment))
        self.verify(environment, found)
        return found.python, found.versions(environment)

    def place(self, environment: Environment) -> Place:
        self.contents(environment)
        return Place(Location(self._interpreter))

    def verify(self, environment: Environment, found: Installed) -> None:
        lock = self.locks.known(environment, self.platform)
        if wrong := list(unmet_requests(with_markers_settled(environment, found.python), found, lock)):
            raise UnavailableError(f"{self._interpreter} is not this environment: {'; '.join(wrong)}")


def open_lab(runtime: str, interpreter: str | None, store: Store, locks: LockSource) -> Session:
    if interpreter and runtime not in ("auto", "host"):
        raise ConfigError(f"--interpreter is for --runtime host, not {runtime}. Drop one of the two.")
    if interpreter or runtime == "host":
        found = shutil.which(os.path.expanduser(interpreter)) if interpreter else shutil.which("python3")
        if not found:
            raise ConfigError(
                f"--interpreter {interpreter or 'python3'}: no such program. Give the path of a Python."
            )
        return HostLab(os.path.abspath(found), store, locks)
    if wants_engine(runtime):
        engine = Engine(store.monitor)
        return Session(DockerRuntime(engine), image_workshop(engine, store), store, locks, engine)
    if runtime == "auto":
        store.monitor.note(
            "No Docker engine is configured, so checks run as plain processes (--runtime local)."
        )
    return Session(ProcessRuntime("local", store.monitor), PrefixWorkshop(store), store, locks)


def runtime_for_strangers(runtime: str, store: Store) -> str:
    """Someone else's code leaves the container only when the user names `local`."""
    if runtime == "host":
        raise ConfigError("the host runtime installs nothing, and this needs to. Use docker or local.")
    if runtime == "local":
        store.monitor.note("--runtime local: this code can reach your files and the network.")
        return "local"
    if runtime == "auto" and not engine_is_configured():
        raise BrokenError(
            "this is someone else's code, which runs only in a container, and no Docker engine is "
            "configured. Set one up; or, if you trust the code with your files, pass --runtime local."
        )
    return "docker"


@contextmanager
def throwaway_lab(
    runtime: str, store: Store, locks: LockSource, imported: Sequence[str]
) -> Iterator[Session]:
    """For docker or local. Its environments are removed with it. `imported` are files worth compiling."""
    with ExitStack() as cleanup:
        if runtime == "docker":
            engine = Engine(store.monitor)
            cleanup.callback(engine.api.close)
            workshop = VolumeWorkshop(engine, store, cleanup, imported)
            yield Session(DockerRuntime(engine), workshop, store, locks, engine)
        else:
            yield Session(
                ProcessRuntime("local", store.monitor), ScratchWorkshop(store, cleanup), store, locks
            )
