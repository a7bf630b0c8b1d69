"""The code of an environment that is on no index: its project, and its packages from git, a URL or a path."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

from packaging.markers import Marker

from repro_matrix.packages.addressed import Addressed, Gatherer
from repro_matrix.packages.addressed_wheels import AddressedWheels
from repro_matrix.packages.builder import BuilderSource
from repro_matrix.packages.conda import CondaPackages
from repro_matrix.packages.fetching import Fetcher
from repro_matrix.packages.index import index_for
from repro_matrix.packages.lockfile import Lock, ProjectLock
from repro_matrix.packages.project import built_project
from repro_matrix.packages.tags import Target
from repro_matrix.projects.requirements import Needs, needs_of
from repro_matrix.spec.address import Chooser
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.checkout import Checkout
from repro_matrix.spec.request import Request, satisfies
from repro_matrix.system.machine import Platform


def _markers(python: str, target: Target) -> dict[str, str]:
    system = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"}
    versions = {"python_version": f"3.{target.minor}", "python_full_version": python}
    return system | versions | {"platform_machine": target.machine}


def applies(request: Request, python: str, target: Target) -> bool:
    return not request.marker or Marker(request.marker).evaluate(_markers(python, target))


def addressed_in(requests: Sequence[Request], all_needs: Sequence[Needs]) -> list[Request]:
    """The requests from addresses. The environment's own come before its project's."""
    return [*(r for r in requests if r.address), *(r for needs in all_needs for r in needs.addressed)]


@dataclass
class Unindexed:
    environment: Environment
    platform: Platform
    source: BuilderSource
    bare_python: Callable[[Target], CondaPackages]
    """Gives a Python that runs here, for a lock that is made for another platform."""

    @cached_property
    def _fetcher(self) -> Fetcher:
        return Fetcher(index_for(self.environment, self.source.store), self.source.store, self.source.trusted)

    @property
    def _without(self) -> tuple[str, ...]:
        return self.environment.repositories[0].without if self.environment.repositories else ()

    def _target(self, conda: CondaPackages) -> Target:
        return Target(int(conda["python"].version.split(".")[1]), self.platform)

    def _native(self, conda: CondaPackages) -> CondaPackages:
        return conda if self.platform == self.source.platform() else self.bare_python(self._target(conda))

    def checkouts_of(self, requests: Sequence[Request]) -> dict[Request, Checkout]:
        """The files of the packages that come from a repository or a folder."""
        fetched = {request: self._fetcher.fetch(request) for request in requests if request.address}
        return {request: each.checkout for request, each in fetched.items() if each.checkout}

    def project_needs(self, conda: CondaPackages) -> list[Needs]:
        environment = self.environment

        def build(project: Checkout) -> Path:
            return built_project(project, environment, self._native(conda), self.source)

        chooser: Chooser = "local" if all(each.path for each in environment.repositories) else "remote"
        markers = _markers(conda["python"].version, self._target(conda))
        return needs_of(
            environment.checkouts, markers, build, self._without, chooser if self.source.trusted else None
        )

    def locked_projects(self, all_needs: Sequence[Needs]) -> list[ProjectLock]:
        """A requirement from an address is recorded by a hash of that, so that a change to it is seen."""
        return [
            ProjectLock(
                name=needs.name or None,
                requires=[
                    *needs.requires,
                    *(f"{r.name} @ {r.address.key}" for r in needs.addressed if r.address),
                ],
                commit=project.commit or None,
            )
            for needs, project in zip(all_needs, self.environment.checkouts, strict=True)
        ]

    def suits_project(self, lock: Lock) -> bool:
        """Whether the project, if there is one, still requires what it did."""
        if self.environment.repositories:  # a commit never changes
            return len(lock.commits) == len(self.environment.repositories)
        if not (needs := self.project_needs(lock.conda)):
            return True
        return lock.projects == self.locked_projects(needs) and satisfies(lock.python, needs[0].python)

    def gather(
        self, conda: CondaPackages, all_needs: Sequence[Needs], when: datetime, fetcher: Fetcher | None = None
    ) -> list[Addressed]:
        """Fetch and build every package from an address. `when` is the date of the build tools."""
        python, target = conda["python"].version, self._target(conda)
        requests = [request for request in self.environment.requests if applies(request, python, target)]
        if not (wanted := addressed_in(requests, all_needs)):
            return []
        wheels = AddressedWheels(self.source, self.environment, self._native(conda), when)
        taken = [*self._without, *(request.name for request in requests if not request.address)]
        taken += [name for needs in all_needs for name in (needs.name, *needs.members) if name]
        gatherer = Gatherer(wheels, fetcher or self._fetcher, target, _markers(python, target))
        return list(gatherer.gather(wanted, taken).values())

    def fetch_locked(self, lock: Lock) -> None:
        """Bring what the lock has from addresses into the store."""
        fetcher = replace(self._fetcher, locked={each.origin: each for each in lock.addressed.values()})
        self.gather(lock.conda, self.project_needs(lock.conda), datetime.fromisoformat(lock.as_of), fetcher)

    def changed_paths(self, lock: Lock) -> list[str]:
        """The packages from a path whose files are not those that were locked."""
        locked = {each.origin: name for name, each in lock.addressed.items() if each.via == "path"}
        all_needs = self.project_needs(lock.conda) if locked else []
        return [
            name
            for request in addressed_in(self.environment.packages, all_needs)
            if request.address
            and (name := locked.get(request.address.key))
            and self._fetcher.fetch(request).sha256 not in lock.packages[name].sha256
        ]

    def with_paths_as_they_are(self, lock: Lock) -> Lock | None:
        """The lock with the new hashes of its paths. None if their versions or requirements changed."""
        held = {each.origin: each for each in lock.addressed.values() if each.via != "path"}
        when, fetcher = datetime.fromisoformat(lock.as_of), replace(self._fetcher, locked=held)
        gathered = self.gather(lock.conda, self.project_needs(lock.conda), when, fetcher)
        edited = {each.request.name: each.package for each in gathered if each.package.via == "path"}
        for name, package in edited.items():
            if name not in lock.packages or package.metadata != lock.packages[name].metadata:
                return None
        return lock.model_copy(update={"packages": lock.packages | edited})
