"""Where installers run. Each back end supplies its own."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Protocol

from repro_matrix.packages.conda import CondaPackages
from repro_matrix.spec.cell import Environment
from repro_matrix.store.store import Store
from repro_matrix.system.archives import Files
from repro_matrix.system.machine import Platform
from repro_matrix.system.processes import Completed, Listener


class Builder(Protocol):
    """A place to run installers. Unlike a check, it has a network and may write to the store."""

    @property
    def python(self) -> str:
        """The Python that it installs for."""

    @property
    def scratch(self) -> str:
        """A folder that is thrown away, and is never part of an image."""

    @property
    def store(self) -> str:
        """A folder that is kept between runs."""

    def put(self, files: Files) -> None:
        """Write below `scratch`."""

    def tool(self, program: Path) -> str:
        """Where one of this machine's programs can be run from."""

    def run(
        self, command: Sequence[str], env: Mapping[str, str] | None = None, listener: Listener | None = None
    ) -> Completed: ...

    def export(self, folder: str, into: IO[bytes]) -> None:
        """Write one of its folders as a tar, whose entries start with the folder's own name."""


class BuilderSource(Protocol):
    """What resolving and installing need of a back end."""

    name: str
    store: Store

    @property
    def lasting(self) -> bool:
        """False if its environments are thrown away after one probe."""

    @property
    def trusted(self) -> bool:
        """False if a stranger chose the packages. Then their code runs only in a sealed builder."""

    def sealed_builder(
        self, environment: Environment, conda: CondaPackages
    ) -> AbstractContextManager[Builder]: ...

    def platform(self) -> Platform: ...

    def builder(
        self, environment: Environment, conda: CondaPackages, *, compiler: bool = False
    ) -> AbstractContextManager[Builder]: ...
