"""Where a bundle runs: in environments built from its locks, or in its own images. Nothing is resolved."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from repro_matrix.backends.base import Location
from repro_matrix.backends.docker.containers import DockerRuntime
from repro_matrix.backends.docker.engine import Engine
from repro_matrix.backends.docker.image_store import LABEL, ImageWorkshop
from repro_matrix.backends.docker.images import Contents
from repro_matrix.backends.layout import PREFIX
from repro_matrix.emulator.build import built_emulator
from repro_matrix.errors import BrokenError, ConfigError, UnavailableError
from repro_matrix.exports.bundle.archive import Bundle
from repro_matrix.exports.bundle.manifest import ASK_AGAIN, SavedEnvironment
from repro_matrix.exports.bundle.restore import Given
from repro_matrix.packages.locker import LockSource
from repro_matrix.packages.lockfile import Lock, LockFile
from repro_matrix.packages.workshop import Place, Workshop
from repro_matrix.session import Session, open_lab
from repro_matrix.spec.cell import Environment
from repro_matrix.store.store import Store
from repro_matrix.system.machine import Platform
from repro_matrix.system.owners import me

KIND = f"{LABEL}.kind"


@dataclass(frozen=True)
class _BundledLocks(LockSource):
    saved: Mapping[str, SavedEnvironment] = field(default_factory=dict)
    platform: Platform | None = None

    def known(self, environment: Environment, platform: Platform) -> Lock:
        return self.saved[environment.id].lock

    def obtain(self, environment: Environment, platform: Platform, workshop: Workshop, store: Store) -> Lock:
        if platform != self.platform:
            raise UnavailableError(f"the bundle is locked for {self.platform}, and this is {platform}")
        return self.known(environment, platform)


class _FromLocks(ImageWorkshop):
    def require_system(self, environment: Environment) -> None:
        """A base runs as root in a builder, which can write to the store. So the user must have chosen it."""
        if environment.base:
            image = self._images.find(environment.base)
            if image is None or image.labels.get(KIND) == "bundle":
                raise UnavailableError(
                    f"it is built on {environment.base}, and a bundle may not fetch an image. "
                    "Pull it if you trust it, or ask for a bundle made with --offline"
                )


class _FromImages(ImageWorkshop):
    """Each image lasts for one replay, under a name that no other run looks for."""

    def __init__(
        self, engine: Engine, store: Store, bundle: Bundle, locks: _BundledLocks, cleanup: ExitStack
    ) -> None:
        super().__init__(engine, store)
        self._bundle = bundle
        self._saved = locks.saved
        self._cleanup = cleanup

    def make(self, environment: Environment, lock: Lock) -> Place:
        saved, tag = self._saved[environment.id], f"{LABEL}/bundle:{me()}-{uuid.uuid4().hex[:8]}"
        assert saved.image
        self._cleanup.callback(self._images.remove, tag)
        contents = Contents(saved.image.layers, saved.image.env)
        try:
            with self._monitor.step(f"load the image of {environment.id}"):
                self._images.assemble(contents, self._bundle.layers(saved.image), tag, {KIND: "bundle"})
        except BrokenError as error:
            if "diffID" in str(error) or "diff id" in str(error):
                raise ConfigError(
                    f"{environment.place}.image: a layer does not match its hash. {ASK_AGAIN}"
                ) from error
            raise
        return Place(Location(f"{PREFIX}/bin/python", tag), PREFIX, tag, saved.found.base, saved.found.apt)


class _OfflineLab(Session):
    """Its store is thrown away, with whatever the bundle's image and emulator said of themselves."""

    def __init__(
        self, engine: Engine, workshop: Workshop, locks: LockSource, unpacked: Path, lasting: Store
    ) -> None:
        store = Store(unpacked / "store", lasting.monitor)
        super().__init__(DockerRuntime(engine), workshop, store, locks, engine)
        self._bundled = unpacked / "emulator"
        self._lasting = lasting

    def emulator(self) -> Path:
        return self._bundled if self._bundled.exists() else built_emulator(self._lasting)


@contextmanager
def bundle_lab(
    runtime: str, store: Store, bundle: Bundle, given: Sequence[Given], unpacked: Path
) -> Iterator[Session]:
    """`runtime` is docker or local."""
    locks = _BundledLocks(
        LockFile(unpacked / "never-written.lock", store),
        needs_pytest=True,
        saved={each.cell.environment.id: each.environment for each in given},
        platform=bundle.manifest.machine.architecture,
    )
    if runtime != "docker":
        yield open_lab(runtime, None, store, locks)
        return
    engine = Engine(store.monitor)
    with ExitStack() as cleanup:
        if bundle.manifest.offline:
            workshop = _FromImages(engine, store, bundle, locks, cleanup)
            yield _OfflineLab(engine, workshop, locks, unpacked, store)
        else:
            yield Session(DockerRuntime(engine), _FromLocks(engine, store), store, locks, engine)
