"""One command's back end, store and locks. Each environment is prepared once, however many cells use it."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from repro_matrix.backends.base import Backend
from repro_matrix.backends.job import Installed, installed_in
from repro_matrix.backends.prepared import PreparedEnvironment
from repro_matrix.backends.small_trial import trouble_without_libraries
from repro_matrix.backends.verify import departures, unmet_requests, with_markers_settled
from repro_matrix.emulator.build import built_emulator
from repro_matrix.errors import BrokenError, ConfigError, ReproError, UnavailableError
from repro_matrix.monitor import Monitor
from repro_matrix.packages.locker import GivenLocks, LockSource
from repro_matrix.packages.lockfile import Lock
from repro_matrix.packages.project import installed_projects
from repro_matrix.packages.small.choice import SmallLock, smaller
from repro_matrix.projects.git_files import checked_out
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.spec.device import Device
from repro_matrix.spec.selector import Facts
from repro_matrix.store.policy import Rules
from repro_matrix.store.store import content_key
from repro_matrix.store.upkeep import budget_of, keep_to_budget, remove_orphans, store_time
from repro_matrix.system.machine import Platform, host_platform

T = TypeVar("T")


class Session:
    """Use it in a `with` block. Closing it lets go of all that it holds, and keeps the disk budget."""

    def __init__(self, backend: Backend, locks: LockSource) -> None:
        self.backend = backend
        self.locks = locks
        self.store = backend.store
        self.monitor = backend.store.monitor
        self._budget = budget_of(self.store)  # a slip in it is told now, and not once a cell
        self._started: float | None = None
        self._environments = ExitStack()
        self._gates: dict[object, threading.Lock] = {}
        self._outcomes: dict[object, Any] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with closing(self.backend):
            with self.store.holds:
                self._environments.close()
            if self._started:
                keep_to_budget(
                    self.store, Rules(self._budget, fresh_since=self._started), self.backend.disk_items
                )

    @contextmanager
    def for_probe(self, locks: LockSource, monitor: Monitor, imported: Sequence[str]) -> Iterator["Session"]:
        """A session whose environments are removed with it. What it holds, this one lets go of."""
        options = replace(self.backend.options, lasting=False, imported=imported)
        backend = type(self.backend)(self.backend.name, replace(self.store, monitor=monitor), options)
        inner = Session(backend, locks)
        inner._outcomes["start"] = self._start()
        with closing(backend), inner._environments:
            yield inner

    def once(self, key: object, work: Callable[[], T]) -> T:
        """Do `work` once for `key`. A failure is remembered too, or every cell would wait for it again."""
        with self._gates.setdefault(key, threading.Lock()):
            if key not in self._outcomes:
                self.monitor.checkpoint()
                try:
                    self._outcomes[key] = work()
                except ReproError as error:
                    self._outcomes[key] = error
        if isinstance(outcome := self._outcomes[key], ReproError):
            raise outcome
        return outcome  # type: ignore[no-any-return]

    def _start(self) -> float:
        """Clear up after killed runs, before anything is built or held."""

        def start() -> float:
            self._started = store_time(self.store)
            remove_orphans(self.store, self.backend.orphans)
            return self._started

        return self.once("start", start)

    @property
    def platform(self) -> Platform:
        """This machine's if the back end does not answer, so that the cells that it breaks can be named."""
        try:
            return self.require_platform()
        except BrokenError:
            return host_platform()

    def require_platform(self) -> Platform:
        return self.once("platform", self.backend.platform)

    def require_installs(self, purpose: str) -> None:
        """Refuse a command that a back end which installs nothing cannot serve."""
        if not self.backend.features.installs:
            raise ConfigError(
                f"the {self.backend.name} runtime installs nothing, so it cannot {purpose}. "
                "Use --runtime docker or local."
            )

    def facts(self, cell: Cell) -> Facts:
        """What can be said of a cell before anything is resolved or started."""
        locks = self.locks if self.backend.features.installs else GivenLocks()
        return locks.facts(cell, self.platform)

    def lock(self, environment: Environment, platform: Platform | None = None) -> Lock:
        target = platform or self.require_platform()
        self._start()
        return self.once(
            ("lock", environment.id, target), lambda: self.locks.obtain(environment, target, self.backend)
        )

    def _lock_to_install(self, environment: Environment) -> Lock | None:
        """None if the back end installs nothing. Raises UnavailableError if it cannot serve at all."""
        self.once(("system", environment.id), lambda: self.backend.require_system(environment))
        if self.backend.features.installs:
            return self.lock(environment)
        if environment.project or environment.repositories:
            raise UnavailableError(
                f"the {self.backend.name} runtime installs nothing, so not the project; use docker or local"
            )
        if environment.resolution != "highest" or any(request.address for request in environment.packages):
            raise UnavailableError(  # what is installed has a version, and that says nothing of these
                f"the {self.backend.name} runtime installs nothing, so it cannot have a `resolution`, "
                "or a package from git, a URL or a path; use docker or local"
            )
        self._start()
        return None

    def checked_out(self, environment: Environment) -> Environment:
        """The environment with its git repositories as `project` and `siblings`, at the locked commits."""
        if not environment.repositories:
            return environment
        commits = self.lock(environment).commits
        return self.once(("files", environment.id), lambda: checked_out(environment, self.store, commits))

    def contents(self, environment: Environment) -> tuple[str, dict[str, str]]:
        """The Python and the packages that the environment will have, known before it is built."""
        if lock := self._lock_to_install(environment):
            return lock.python, lock.versions(environment)
        prepared = self.prepare(environment)
        found = self.once(("installed", environment.name), lambda: installed_in(prepared, environment))
        self.verify(environment, found)
        return found.python, found.versions(environment)

    def lock_for(self, environment: Environment, device: Device | None) -> Lock | None:
        """What is installed for this device: with no real GPU, perhaps less than the lock names."""
        lock = self._lock_to_install(environment)
        if lock and device and environment.id not in self.backend.options.images:
            return smaller(lock, environment, device, self.require_platform())
        return lock

    def prepare(self, environment: Environment, device: Device | None = None) -> PreparedEnvironment:
        """Without a device, it has all that its lock names, and so suits any."""
        small = self.lock_for(environment, device)
        if isinstance(small, SmallLock) and self._torch_loads(environment, small):
            return self._prepare(environment, small)
        return self._prepare(environment, self._lock_to_install(environment))

    def _torch_loads(self, environment: Environment, lock: SmallLock) -> bool:
        def loads() -> bool:
            prepare = partial(self._prepare, environment, lock)
            if trouble := trouble_without_libraries(self.backend, environment, lock, prepare):
                self.monitor.note(
                    f"{environment.id} gets all of NVIDIA's libraries. Without them, torch fails: {trouble}"
                )
            return not trouble

        return self.once(("loads", environment.id), loads)

    def _prepare(self, environment: Environment, lock: Lock | None) -> PreparedEnvironment:
        def prepare() -> PreparedEnvironment:
            prepared = self._environments.enter_context(self.backend.prepare(environment, lock))
            given = self.backend.options.images.get(environment.id) if self.backend.images else None
            if given and given.project:
                return replace(prepared, project=given.project)
            if lock and (whole := self.checked_out(environment)).project:
                return replace(prepared, project=installed_projects(whole, lock, self.backend))
            return prepared

        return self.once(("prepare", environment.id, isinstance(lock, SmallLock)), prepare)

    def fingerprint(self, cell: Cell) -> str:
        """Hash what the cell would run on, without building it. Every cache of results uses this."""
        lock = self.lock_for(cell.environment, cell.device)
        code = [lock and lock.commits, [source.name for source in cell.environment.repositories]]
        return content_key(self.backend.fingerprint(cell, lock), self.contents(cell.environment), code)

    def emulator(self) -> Path:
        """The folder of the GPU emulator's libraries."""
        # One from a bundle is a stranger's binary, which runs only in that bundle's image.
        given = self.backend.options.emulator if self.backend.images else None
        return given or built_emulator(self.store)

    def verify(self, environment: Environment, found: Installed, device: Device | None = None) -> None:
        """Raise unless what the agent found installed is what was asked for."""
        prepared = self.prepare(environment, device)
        if found.left_out and device and device.is_real_gpu:
            raise UnavailableError(
                f"it was built for a machine with no GPU, and lacks {', '.join(found.left_out)}. "
                "Build or export it again where there is one"
            )
        if not (lock := self._lock_to_install(environment)):
            known = self.locks.known(environment, self.platform)
            if wrong := list(unmet_requests(with_markers_settled(environment, found.python), found, known)):
                raise UnavailableError(f"{prepared.python} is not this environment: {'; '.join(wrong)}")
        elif wrong := [*unmet_requests(environment, found, lock), *departures(lock, found, prepared.project)]:
            raise BrokenError(
                f"the environment is not what was asked for: {'; '.join(list(dict.fromkeys(wrong))[:5])}. "
                "If the lock was edited, run `repro lock --upgrade`; "
                "otherwise remove what was built, with `repro gc --all`."
            )
