"""An environment with every package pinned, whatever they require of each other, for `run --bisect`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from repro_matrix.packages.lockfile import Lock
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.request import Request, conda_request, package_request, python_request

Versions = Mapping[str, str | None]
"""None is absent. A package from git is `VERSION@COMMIT`."""
PLACE = "--bisect"


def commit_in(version: str | None) -> str:
    """Empty for a release."""
    return (version or "").partition("@")[2]


def at_revision(request: Request, rev: str) -> Request:
    assert request.address
    return replace(request, address=replace(request.address, rev=rev))


@dataclass(frozen=True)
class Pinner:
    environment: Environment
    lock: Lock
    installed: Versions
    """What the run had."""

    def from_git(self, name: str) -> Request | None:
        """The environment's own request for that package, if it names a repository."""
        requests = (r for r in self.environment.packages if r.address and r.address.kind == "git")
        return next((request for request in requests if request.name == name), None)

    def can_pin(self, name: str) -> bool:
        lock = self.lock
        if name == "python" or any(request.name == name for request in self.environment.conda):
            return True
        if name in lock.addressed:
            return self.from_git(name) is not None
        if name in self.installed:  # the project's own distributions are in no lock
            return name in lock.packages or name in (lock.tooling or {})
        return name not in lock.provided and all(name != project.name for project in lock.projects)

    def _request(self, name: str, version: str) -> Request:
        own, commit = self.from_git(name), commit_in(version)
        if not (own and commit):
            return package_request(name, version.partition("@")[0], PLACE)
        locked = self.lock.package_commits.get(name, "")
        return at_revision(own, locked if locked.startswith(commit) else commit)

    def pinned(self, versions: Versions) -> Environment:
        environment = self.environment
        conda = {request.name: request for request in environment.conda}
        names = [name for name in versions if name != "python" and name not in conda and self.can_pin(name)]
        packages = [self._request(name, version) for name in names if (version := versions[name])]
        files = [r for r in environment.packages if r.address and r.address.kind != "git"]
        sources = zip(environment.repositories, self.lock.commits, strict=True)
        return replace(
            environment,
            axes=(),
            python=python_request(str(versions["python"]), PLACE),
            packages=(*packages, *files),
            conda=tuple(
                conda_request(n, f"{versions.get(n) or '*'} {r.build}", PLACE) for n, r in conda.items()
            ),
            repositories=tuple(replace(source, rev=commit) for source, commit in sources),
            force=tuple(request.name for request in packages),
            as_of=environment.as_of if conda and environment.as_of in conda else "now",
        )
