"""What long work reports its progress to, and how it is told to stop."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from repro_matrix.errors import Interrupted

logger = logging.getLogger(__name__)


class Monitor:
    """Shows nothing; the CLI overrides the display methods. Safe to share between threads."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._stoppers: list[Callable[[], None]] = []
        self._cancelled = False

    def begin(self, total: int, unit: str) -> None:
        """There are this many things to finish."""

    def advance(self, summary: str) -> None:
        """One of them is finished."""

    def checked(self, cell: str, done: int, left: int) -> None:
        """One more of a cell's checks has ended. `left` counts only those that have been collected."""

    def note(self, text: str) -> None:
        """Something that the user should know."""

    def detail(self, text: str) -> None:
        """Why the present step takes long."""

    def status(self, text: str) -> None:
        """Where things stand. It replaces what was last said this way."""

    @contextmanager
    def step(self, text: str) -> Iterator[None]:
        self.checkpoint()
        logger.debug("%s", text)
        yield

    def running(self, cell: str) -> AbstractContextManager[None]:
        """The step in which a cell's checks run."""
        return self.step(f"run {cell}")

    def cancel(self) -> None:
        with self._guard:
            self._cancelled = True
            stoppers = list(self._stoppers)
        for stop in stoppers:
            stop()

    def checkpoint(self) -> None:
        if self._cancelled:
            raise Interrupted

    @contextmanager
    def stoppable(self, stop: Callable[[], None]) -> Iterator[None]:
        """Let `cancel` end blocking work by calling `stop`. Whatever that breaks becomes Interrupted."""
        with self._guard:
            self.checkpoint()
            self._stoppers.append(stop)
        try:
            yield
        finally:
            with self._guard:
                self._stoppers.remove(stop)
            self.checkpoint()
