"""The files of the packages that a lock has from git, a URL or a path. They are fetched again if need be."""

from datetime import datetime
from pathlib import Path

from repro_matrix.errors import BrokenError
from repro_matrix.packages.addressed_wheels import AddressedWheels, Recipe
from repro_matrix.packages.builder import BuilderSource
from repro_matrix.packages.fetching import stored_archive
from repro_matrix.packages.lockfile import Lock
from repro_matrix.packages.resolver import Resolver
from repro_matrix.projects.git_files import checked_out
from repro_matrix.spec.cell import Environment


def locked_archive(name: str, environment: Environment, lock: Lock, source: BuilderSource) -> Path:
    sha256, store = lock.packages[name].sha256[0], source.store
    if not stored_archive(sha256, store):
        whole = checked_out(environment, store, lock.commits) if environment.repositories else environment
        Resolver(whole, source.platform(), source).unindexed.fetch_locked(lock)
    if not (archive := stored_archive(sha256, store)):
        raise BrokenError(
            f"{name} is locked to files that this environment does not name. Run `repro lock --upgrade`.",
            packages=[name],
        )
    return archive


def locked_wheel(name: str, environment: Environment, lock: Lock, source: BuilderSource) -> Path:
    package, archive = lock.packages[name], locked_archive(name, environment, lock, source)
    wheels = AddressedWheels(source, environment, lock.conda, datetime.fromisoformat(lock.as_of))
    return wheels.wheel(Recipe(name, name, archive, package.subdirectory or "", package.version))
