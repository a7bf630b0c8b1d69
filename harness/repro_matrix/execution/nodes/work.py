"""What runs on a node, with the node's own store and engine."""

import hashlib
import signal
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from importlib import metadata, resources
from pathlib import Path

from repro_matrix.backends.docker.images import Images
from repro_matrix.errors import ReproError
from repro_matrix.execution.examine import Examined, examine
from repro_matrix.execution.nodes.parcel import Cargo, Parcel, unpack
from repro_matrix.monitor import Monitor
from repro_matrix.packages.locker import GivenLock
from repro_matrix.packages.lockfile import Lock, LockFile
from repro_matrix.session import Session, open_lab
from repro_matrix.store.store import Store, home
from repro_matrix.system.owners import UNTIL_EXIT


@dataclass(frozen=True)
class Terms:
    """What a node must have in common with the driver."""

    runtime: str
    interpreter: str | None
    platform: str


class _Notes(Monitor):
    def __init__(self) -> None:
        super().__init__()
        self.notes: list[str] = []

    def note(self, text: str) -> None:
        self.notes.append(text)


def version() -> str:
    """With a hash of the source, since two commits can share a number. Every version must have this."""
    package = Path(str(resources.files("repro_matrix")))
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        if path.relative_to(package).parts[0] != "dockerfiles":  # only a wheel has them here
            digest.update(path.read_bytes())
    return f"{metadata.version('repro-matrix')} (source {digest.hexdigest()[:8]})"


def _lab(terms: Terms, lock: Lock | None, store: Store, scratch: Path) -> Session:
    locks = GivenLock(LockFile(scratch / "unused.lock", store), needs_pytest=False, lock=lock)
    return open_lab(terms.runtime, terms.interpreter, store, locks)


def survey(terms: Terms, images: list[str]) -> set[str] | str:
    """Which of these images the node holds, or why it cannot work."""
    store = Store(home(), Monitor())
    try:
        with store.scratch() as scratch:
            session = _lab(terms, None, store, scratch)
            if (platform := session.require_runtime()) != terms.platform:
                return f"it is {platform}, and the run is for {terms.platform}"
            return {tag for tag in images if session.engine and Images(session.engine).find(tag)}
    except ReproError as error:
        return str(error)


def run_task(terms: Terms, parcel: Parcel, cargo: Cargo) -> tuple[Examined, list[str]]:
    """The answer, and the notes made on the way."""
    # Or Ray could not cancel it, on a node that was started in a shell's background and so ignores SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    monitor = _Notes()
    store = Store(home(), monitor)
    # What a run holds is let go now, since Ray reuses a worker and may end it without warning.
    with UNTIL_EXIT, store.scratch() as scratch, ThreadPoolExecutor(1) as pool:
        task = unpack(parcel.task, cargo, scratch)
        try:
            future = pool.submit(examine, _lab(terms, parcel.lock, store, scratch), task)
            # Ray cancels with a KeyboardInterrupt that is no signal, and so wakes no thread that is blocked.
            while not wait([future], timeout=0.2).done:
                pass
        except KeyboardInterrupt:
            monitor.cancel()
            raise
    return future.result(), monitor.notes
