"""What `repro bisect --repo` runs at a commit: the environment with that commit in it, and the case."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Self

from packaging.utils import canonicalize_name

from repro_matrix.errors import ConfigError
from repro_matrix.frameworks import family_of
from repro_matrix.projects.git import Commit, Repository
from repro_matrix.projects.git_files import files_at
from repro_matrix.projects.pyproject import declared_metadata
from repro_matrix.search.probes import ProbeRequest
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.git_source import FOLDER_NAME, GitSource
from repro_matrix.spec.request import commit_request


def package_name(repository: Repository, commit: Commit) -> str:
    """The name that its pyproject.toml declares, or else the repository's."""
    with suppress(ConfigError):
        name = declared_metadata(files_at(repository, commit).pyproject, "--repo").name
        if re.fullmatch(FOLDER_NAME, name):
            return canonicalize_name(name)
    return canonicalize_name(repository.source.name)


@dataclass(frozen=True)
class AsPackage:
    """Each commit takes the place of a package's release."""

    source: GitSource
    environment: Environment
    name: str
    extras: tuple[str, ...] = ()
    subdirectory: str = ""

    def request(self, commit: Commit) -> ProbeRequest:
        start, own = (
            self.environment,
            commit_request(self.name, replace(self.source, rev=commit.hash), self.extras),
        )
        assert own.address
        own = replace(own, address=replace(own.address, subdirectory=self.subdirectory))
        packages, conda = (
            tuple(request for request in requests if family_of(request.name) != family_of(self.name))
            for requests in (start.packages, start.conda)
        )
        as_of = None if start.as_of == self.name else start.as_of
        force = (*start.force, own.name)  # between releases, its version may be one that no range allows
        packages = (*packages, own)
        return ProbeRequest(
            replace(start, axes=(own.name,), packages=packages, conda=conda, as_of=as_of, force=force)
        )


@dataclass(frozen=True)
class AsProject:
    """Each commit is the environment's project, or one of its siblings."""

    environment: Environment
    position: int
    """Among the environment's repositories."""

    @classmethod
    def alone(cls, environment: Environment, source: GitSource) -> Self:
        return cls(replace(environment, project=None, repositories=(source,)), 0)

    def request(self, commit: Commit) -> ProbeRequest:
        sources = list(self.environment.repositories)
        sources[self.position] = replace(sources[self.position], rev=commit.hash)
        return ProbeRequest(replace(self.environment, axes=(), repositories=tuple(sources)))


def place_in(environment: Environment, source: GitSource, name: str) -> AsPackage | AsProject:
    """A repository takes the place that it has in the environment. If it has none, it becomes the project."""
    addresses = [each.public_address for each in environment.repositories]
    if source.public_address in addresses:
        return AsProject(environment, addresses.index(source.public_address))
    project = environment.project
    if project and project.root == source.path:
        return AsProject.alone(environment, replace(source, extras=project.extras))
    if project and source.path and project.root.is_relative_to(source.path):
        own = declared_metadata(project.pyproject, project.place).name or project.root.name
        below = project.root.relative_to(source.path).as_posix()
        return AsPackage(source, replace(environment, project=None), own, project.extras, below)
    named = next((r for r in environment.requests if family_of(r.name) == family_of(name)), None)
    if named or project or addresses:
        return AsPackage(source, environment, name, named.extras if named else ())
    return AsProject.alone(environment, source)


def without_code_of(case: Case, top: Path, tracked: Collection[str]) -> Case:
    """A case takes along the modules that it imports from nearby. These would hide each commit's own.

    `top` is the repository's working tree. The checks, and the helpers in their own folder, are kept.
    """
    root, folder = (Path(os.path.realpath(path)) for path in (case.root, case.folder))
    checks = {folder / name for name in (*case.scripts, *case.tests)}
    has_own_folder = folder not in (top, top / "src")

    def is_code(path: Path) -> bool:
        if not path.is_relative_to(top) or path in checks or (has_own_folder and folder in path.parents):
            return False
        name = PurePosixPath(path.relative_to(top))
        is_module = name.suffix == ".py" or f"{name.parent}/__init__.py" in tracked
        return is_module and name.name != "conftest.py" and str(name) in tracked

    return replace(case, files=tuple(name for name in case.files if not is_code(root / name)))
