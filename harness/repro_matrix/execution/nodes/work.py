"""What runs on a node, with the node's own store and engine."""

import signal
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from importlib import metadata

from repro_matrix.backends.base import PrepareOptions
from repro_matrix.backends.choose import open_backend
from repro_matrix.errors import ReproError
from repro_matrix.execution.examine import Examined, examine
from repro_matrix.execution.inputs import harness_key
from repro_matrix.execution.nodes.parcel import Cargo, Parcel, unpack
from repro_matrix.monitor import Monitor
from repro_matrix.packages.locker import GivenLocks
from repro_matrix.packages.lockfile import Lock
from repro_matrix.session import Session
from repro_matrix.store.store import Store, home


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
    return f"{metadata.version('repro-matrix')} (source {harness_key()[:8]})"


def _session(terms: Terms, locks: Mapping[str, Lock], monitor: Monitor) -> Session:
    """With images, because cells are sent to the nodes that have theirs."""
    options = PrepareOptions(interpreter=terms.interpreter, as_images=True)
    return Session(open_backend(terms.runtime, Store(home(), monitor), options), GivenLocks(locks))


def survey(terms: Terms, images: list[str]) -> set[str] | str:
    """Which of these images the node holds, or why it cannot work."""
    try:
        with _session(terms, {}, Monitor()) as session:
            session.store.require_room()
            if (platform := session.require_platform()) != terms.platform:
                return f"it is {platform}, and the run is for {terms.platform}"
            return set(filter(session.backend.images.has, images)) if session.backend.images else set()
    except ReproError as error:
        return str(error)


def run_task(terms: Terms, parcel: Parcel, cargo: Cargo) -> tuple[Examined, list[str]]:
    """The answer, and the notes made on the way."""
    # Or Ray could not cancel it, on a node that was started in a shell's background and so ignores SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    monitor = _Notes()
    locks = {parcel.task.cell.environment.id: parcel.lock} if parcel.lock else {}
    with (
        _session(terms, locks, monitor) as session,
        session.store.scratch() as scratch,
        ThreadPoolExecutor(1) as pool,
    ):
        task = unpack(parcel.task, cargo, scratch)
        try:
            future = pool.submit(examine, session, task)
            # Ray cancels with a KeyboardInterrupt that is no signal, and so wakes no thread that is blocked.
            while not wait([future], timeout=0.2).done:
                pass
        except KeyboardInterrupt:
            monitor.cancel()
            raise
    return future.result(), monitor.notes
