"""Gives each environment its lock: from the lock file while that is in force, otherwise resolved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from repro_matrix.errors import UnavailableError
from repro_matrix.packages.lockfile import Lock, LockFile
from repro_matrix.packages.resolver import Resolver
from repro_matrix.packages.workshop import Workshop
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.spec.selector import Facts
from repro_matrix.store.store import Store, content_key
from repro_matrix.system.machine import Platform


@dataclass(frozen=True)
class LockSource:
    """Where locks are kept, and what a command wants of them."""

    file: LockFile
    needs_pytest: bool
    upgrade: bool = False

    def known(self, environment: Environment, platform: Platform) -> Lock | None:
        found = None if self.upgrade else self.file.find(environment, platform)
        return found if isinstance(found, Lock) else None

    def facts(self, cell: Cell, platform: Platform) -> Facts:
        """What can be said of a cell without resolving anything."""
        typed = cell.typed_facts(platform)
        if lock := self.known(cell.environment, platform):
            return replace(typed, python=lock.python, packages=lock.versions(cell.environment))
        return replace(typed, partial=True)

    def obtain(self, environment: Environment, platform: Platform, workshop: Workshop, store: Store) -> Lock:
        found = None if self.upgrade else self.file.find(environment, platform)
        resolver = Resolver(environment, platform, workshop, store)
        if isinstance(found, Lock) and not resolver.suits_project(found):
            store.monitor.note(f"The project's requirements changed, so {environment.id} is locked afresh.")
            found = None
        if found is None or (isinstance(found, Lock) and self.needs_pytest and found.tooling is None):
            with store.monitor.step(f"resolve {environment.id}"):
                try:
                    found = found or resolver.resolve()
                    found = resolver.add_tooling(found) if self.needs_pytest else found
                except UnavailableError as reason:
                    found = str(reason)
        self.file.record(environment, platform, found)
        if isinstance(found, str):
            raise UnavailableError(found)
        return found if self.needs_pytest else found.model_copy(update={"tooling": None})


@dataclass(frozen=True)
class GivenLock(LockSource):
    """One lock for any environment, made by hand and not by resolving."""

    lock: Lock | None = None

    def known(self, environment: Environment, platform: Platform) -> Lock | None:
        return self.lock

    def obtain(self, environment: Environment, platform: Platform, workshop: Workshop, store: Store) -> Lock:
        assert self.lock
        return self.lock


def stored_locks(environments: Sequence[Environment], store: Store, needs_pytest: bool) -> LockSource:
    """For environments that belong to no matrix. Their locks are kept in the store."""
    path = store.folder("locks") / f"{content_key(sorted({e.digest for e in environments}))}.lock"
    return LockSource(LockFile(path, store), needs_pytest, upgrade=any(map(_floats, environments)))


def _floats(environment: Environment) -> bool:
    """Whether a new release could change its answer, so that an earlier lock must not be reused."""
    kinds = {request.kind for request in environment.requests}
    dated = environment.as_of not in (None, "now") or (environment.as_of is None and "exact" in kinds)
    return not dated or bool(kinds & {"latest", "series"}) or environment.python.kind == "latest"
