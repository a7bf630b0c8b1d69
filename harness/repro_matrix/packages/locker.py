"""Gives each environment its lock: from the lock file while that is in force, otherwise resolved."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from repro_matrix.errors import UnavailableError, listed
from repro_matrix.packages.builder import BuilderSource
from repro_matrix.packages.lockfile import Lock, LockFile
from repro_matrix.packages.resolver import Resolver
from repro_matrix.projects.git_files import checked_out
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.spec.selector import Facts
from repro_matrix.store.store import Store, content_key
from repro_matrix.system.machine import Platform


class LockSource(ABC):
    @abstractmethod
    def known(self, environment: Environment, platform: Platform) -> Lock | None:
        """The environment's lock, if it can be had without resolving."""

    @abstractmethod
    def obtain(self, environment: Environment, platform: Platform, source: BuilderSource) -> Lock: ...

    def facts(self, cell: Cell, platform: Platform) -> Facts:
        """What can be said of a cell without resolving anything."""
        typed = cell.typed_facts(platform)
        if lock := self.known(cell.environment, platform):
            return replace(typed, python=lock.python, packages=lock.versions(cell.environment))
        return replace(typed, partial=True)


@dataclass(frozen=True)
class FileLocks(LockSource):
    """Takes locks from a lock file. What is missing there is resolved, and written to it."""

    file: LockFile
    needs_pytest: bool
    upgrade: bool = False
    remembers_refusals: bool = True
    """Whether a recorded lack of a build stands. The file keeps its text, and not the packages to blame."""

    def known(self, environment: Environment, platform: Platform) -> Lock | None:
        found = None if self.upgrade else self.file.find(environment, platform)
        return found if isinstance(found, Lock) else None

    def obtain(self, environment: Environment, platform: Platform, source: BuilderSource) -> Lock:
        found = self.file.find(environment, platform)
        if self.upgrade or (isinstance(found, str) and not self.remembers_refusals):
            found = None
        resolver, monitor = Resolver(environment, platform, source), source.store.monitor
        if isinstance(found, Lock) and not resolver.unindexed.suits_project(found):
            monitor.note(f"The project's requirements changed, so {environment.id} is locked afresh.")
            found = None
        if isinstance(found, Lock) and (changed := resolver.unindexed.changed_paths(found)):
            found = resolver.unindexed.with_paths_as_they_are(found)
            outcome = "gets the new files" if found else "is locked afresh"
            monitor.note(f"The files of {listed(changed, 3)} changed, so {environment.id} {outcome}.")
        if found is None or (isinstance(found, Lock) and self.needs_pytest and found.tooling is None):
            with monitor.step(f"resolve {environment.id}"):
                try:
                    if not found:
                        found = replace(
                            resolver, environment=checked_out(environment, source.store)
                        ).resolve()
                    found = resolver.add_tooling(found) if self.needs_pytest else found
                except UnavailableError as reason:
                    self.file.record(environment, platform, str(reason))
                    raise
        self.file.record(environment, platform, found)
        if isinstance(found, str):
            raise UnavailableError(found)
        return found if self.needs_pytest else found.model_copy(update={"tooling": None})


@dataclass(frozen=True)
class GivenLocks(LockSource):
    """Locks that were made elsewhere, by environment id. Nothing is resolved."""

    locks: Mapping[str, Lock] = field(default_factory=dict)
    platform: Platform | None = None
    """The platform that they are for, where it may not be this one."""

    def known(self, environment: Environment, platform: Platform) -> Lock | None:
        return self.locks.get(environment.id)

    def obtain(self, environment: Environment, platform: Platform, source: BuilderSource) -> Lock:
        if self.platform not in (None, platform):
            raise UnavailableError(f"it is locked for {self.platform}, and this is {platform}")
        return self.locks[environment.id]


def stored_locks(environments: Sequence[Environment], store: Store, needs_pytest: bool) -> FileLocks:
    """For environments that belong to no matrix. Their locks are kept in the store."""
    path = store.folder("locks") / f"{content_key(sorted({e.digest for e in environments}))}.lock"
    return FileLocks(
        LockFile(path, store), needs_pytest, any(map(_floats, environments)), remembers_refusals=False
    )


def _floats(environment: Environment) -> bool:
    """Whether a new release could change its answer, so that an earlier lock must not be reused."""
    kinds = {request.kind for request in environment.requests}
    if not all(source.is_fixed for source in environment.repositories):
        return True
    addresses = [request.address for request in environment.packages if request.address]
    if not all(address.is_fixed for address in addresses):
        return True
    has_commit = bool(environment.repositories) or any(address.kind == "git" for address in addresses)
    has_own_date = "exact" in kinds or has_commit
    dated = environment.as_of not in (None, "now") or (environment.as_of is None and has_own_date)
    return (
        not dated or environment.follows_releases or "series" in kinds or environment.python.kind == "latest"
    )
