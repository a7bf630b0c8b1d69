"""What resolving and installing need from a runtime: builders that hold a given Python."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Protocol

from repro_matrix.backends.base import Location
from repro_matrix.packages.conda import CondaPackages
from repro_matrix.packages.index import Index
from repro_matrix.packages.interpreter import release_date
from repro_matrix.packages.lockfile import Lock
from repro_matrix.packages.network import Indexes
from repro_matrix.packages.sources import Sources
from repro_matrix.packages.uv import Uv
from repro_matrix.spec.cell import Environment
from repro_matrix.store.store import Store, content_key
from repro_matrix.system.machine import Platform
from repro_matrix.system.processes import Completed

TOOLING = "repro-tooling"
"""The folder, in the Python's prefix, that holds pytest. Only pytest checks have it on their path."""


@dataclass(frozen=True)
class Place:
    """A finished environment."""

    location: Location
    prefix: str = ""
    image: str | None = None
    base: str | None = None
    """The base image's digest."""
    apt: Mapping[str, str] = field(default_factory=dict)

    @property
    def removable(self) -> str:
        return f"the image {self.image}" if self.image else f"the folder {self.prefix}"


class Workshop(Protocol):
    """Images for docker; folders in the store for local."""

    @property
    def platform(self) -> Platform: ...

    def require_system(self, environment: Environment) -> None:
        """Raise UnavailableError if its `apt` or `base` cannot be had."""

    def bench(
        self, environment: Environment, conda: CondaPackages, index: Index, *, compiler: bool = False
    ) -> AbstractContextManager[Uv]: ...

    def make(self, environment: Environment, lock: Lock) -> Place:
        """Build it, unless that has been done. Then this needs no network."""


def index_for(environment: Environment, store: Store) -> Index:
    return Index(Indexes.expand(environment.index, environment.place), store.monitor)


def tools_date(minor: int, when: datetime) -> datetime:
    """pip and setuptools must be of the period, but no older than the Python that runs them."""
    return max(when, release_date(minor) + timedelta(days=90))


@contextmanager
def sources_for(
    workshop: Workshop,
    environment: Environment,
    conda: CondaPackages,
    index: Index,
    store: Store,
    when: datetime,
) -> Iterator[Sources]:
    minor = int(conda["python"].version.split(".")[1])
    key = content_key(workshop.platform, environment.base, environment.apt, conda)
    with Sources(
        store, lambda: workshop.bench(environment, conda, index, compiler=True), tools_date(minor, when), key
    ) as sources:
        yield sources


def apt_versions(run: Callable[[Sequence[str]], Completed], packages: Sequence[str]) -> dict[str, str]:
    """The versions of those that are installed, or that an installed package provides."""
    if not packages:
        return {}
    listing = run(
        ["dpkg-query", "--show", "--showformat=${db:Status-Status}\t${Version}\t${Package},${Provides}\n"]
    )
    rows = [line.split("\t") for line in listing.stdout.splitlines() if line.startswith("installed\t")]
    found = {
        name.split()[0]: version for _, version, names in rows for name in names.split(",") if name.strip()
    }
    return {
        name: found[name] for name in (package.partition("=")[0] for package in packages) if name in found
    }
