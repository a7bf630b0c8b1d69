"""What every back end offers. CONTRIBUTING.md says how to add one."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import ClassVar, Literal

from repro_matrix.agent.names import glob_matches
from repro_matrix.backends.apt import apt_versions_here
from repro_matrix.backends.images import ImageStore, ImageToLoad
from repro_matrix.backends.prepared import BackendFeatures, PreparedEnvironment
from repro_matrix.devices.discovery import Gpu, fitting_gpus, gpus_here
from repro_matrix.errors import ReproError, UnavailableError
from repro_matrix.packages.builder import Builder
from repro_matrix.packages.conda import CondaPackages
from repro_matrix.packages.lockfile import Lock
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.spec.device import Device, DeviceKind
from repro_matrix.store.policy import Item
from repro_matrix.store.store import Store, content_key
from repro_matrix.system.machine import MachineFacts, Platform, host_platform, this_machine


@dataclass(frozen=True)
class PrepareOptions:
    """How a command wants its environments."""

    lasting: bool = True
    """If false, each is a folder that is removed after one probe, and never an image."""
    as_images: bool = False
    """If true, a back end that has images makes one of each. Otherwise it uses only those that exist."""
    trusted: bool = True
    """If false, they come from a stranger's report or bundle. Its sources are built in a sealed builder,
    and it may not choose an image to fetch."""
    interpreter: str | None = None
    """The Python of a back end that installs nothing."""
    imported: Sequence[str] = ()
    """The files that earlier probes imported, which are worth compiling."""
    images: Mapping[str, ImageToLoad] = field(default_factory=dict)
    """By environment id: an image to run in place of building one."""
    emulator: Path | None = None
    """A built GPU emulator to use in place of ours."""
    as_x86: bool = False
    """Whether an Arm machine is to emulate an x86-64 processor."""


Status = Literal["ok", "warning", "problem"]


@dataclass(frozen=True)
class Diagnosis:
    name: str
    status: Status
    detail: str


def diagnosis(name: str, probe: Callable[[], str], otherwise: Status = "problem") -> Diagnosis:
    """Call `probe`. What it returns is the detail, and an error that it raises is the trouble."""
    try:
        return Diagnosis(name, "ok", probe())
    except ReproError as error:
        return Diagnosis(name, otherwise, str(error))


class Backend(ABC):
    """A subclass writes `builder` and `prepare`. The other methods assume that checks run on this machine."""

    features: ClassVar[BackendFeatures] = BackendFeatures()
    images: ImageStore | None = None

    def __init__(self, name: str, store: Store, options: PrepareOptions) -> None:
        self.name = name
        self.store = store
        self.options = options
        self._gpus = cache(self.gpus)

    @classmethod
    def is_configured(cls) -> bool:
        """Whether `--runtime auto` may choose it."""
        return True

    @property
    def lasting(self) -> bool:
        return self.options.lasting

    @property
    def trusted(self) -> bool:
        return self.options.trusted

    def sealed_builder(
        self, environment: Environment, conda: CondaPackages
    ) -> AbstractContextManager[Builder]:
        """Open a builder with a compiler for a stranger's code. A container has no network and no store."""
        return self.builder(environment, conda, compiler=True)

    @abstractmethod
    def builder(
        self, environment: Environment, conda: CondaPackages, *, compiler: bool = False
    ) -> AbstractContextManager[Builder]:
        """Open a place to run installers, which holds these conda packages and so a Python."""

    @abstractmethod
    def prepare(
        self, environment: Environment, lock: Lock | None
    ) -> AbstractContextManager[PreparedEnvironment]:
        """Build the environment, unless that has been done. There is a lock if the back end installs."""

    def require_system(self, environment: Environment) -> None:
        """Raise UnavailableError if the environment's `apt` or `base` cannot be had."""
        if environment.base:
            raise UnavailableError(
                f"it needs the image {environment.base}, and the {self.name} runtime has no images"
            )
        found, missing = apt_versions_here(environment, self.store.monitor), []
        for package in environment.apt:
            name, _, version = package.partition("=")
            if name not in found or not glob_matches(version or "*", found[name]):
                missing.append(package)
        if missing:
            raise UnavailableError(
                f"this machine lacks the apt packages {' '.join(missing)}; install them, or use Docker"
            )

    def platform(self) -> Platform:
        return host_platform()

    def may_emulate_x86(self) -> bool:
        """Whether it is on Arm, and can be opened again `as_x86` for what has no build for Arm."""
        return False

    def require_processor(self) -> None:
        """Raise UnavailableError if programs for its platform cannot run."""
        return

    def machine(self) -> MachineFacts:
        return this_machine()

    def gpus(self, kind: DeviceKind) -> Sequence[Gpu]:
        return gpus_here(kind, self.store.monitor)

    def require_device(self, device: Device) -> list[Gpu]:
        """Return the real GPUs that would do for this device, if it needs any. Raises UnavailableError."""
        is_linux = self.features.hides_files or sys.platform == "linux"
        if device.emulated and not (is_linux and self.platform() == "linux-x86_64"):
            raise UnavailableError("GPUs can be emulated only on x86-64 Linux")
        return fitting_gpus(device, self._gpus(device.kind)) if device.is_real_gpu else []

    def fingerprint(self, cell: Cell, lock: Lock | None) -> str:
        """Hash all that this back end gives the cell. A result is reused only while this stays the same."""
        gpus = [gpu.name for gpu in self.require_device(cell.device)]
        return content_key(self.name, self.platform(), asdict(cell.device), gpus, lock and lock.contents)

    def orphans(self) -> Iterable[Item]:
        """What killed runs left outside the store's folder."""
        return ()

    def disk_items(self, orphans: Sequence[str] = ()) -> Iterable[Item]:
        """What it keeps outside the store's folder. What only the named `orphans` use is not in use."""
        return ()

    def diagnose(self) -> Iterable[Diagnosis]:
        """Its lines of `repro doctor`. The first says whether it works at all."""
        yield Diagnosis("runtime", "ok", f"{self.name}: checks run as plain processes, with no container")
        yield from self._lacking(self.features)

    @staticmethod
    def _lacking(features: BackendFeatures, remedy: str = "") -> Iterable[Diagnosis]:
        if features.caveats:
            yield Diagnosis("lacks", "warning", "; ".join(features.caveats) + remedy)

    def close(self) -> None:  # noqa: B027 (most back ends have nothing to close)
        """End its connections."""
