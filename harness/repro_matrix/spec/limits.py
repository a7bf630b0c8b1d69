"""The limits of time and nesting that every reader of a user's file shares."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from repro_matrix.errors import ConfigError

MAX_DEPTH = 32
MAX_SECONDS = 30.0
"""Of processor time, so that a busy machine refuses no more than an idle one."""


class OverLimitError(Exception):
    """Raised where the file's name is not known. Its message completes a sentence that starts with that."""


def _out_of_time(*_: object) -> None:
    raise OverLimitError(f"takes longer to read than the limit of {MAX_SECONDS:g} s. Shorten it.")


@contextmanager
def _timer() -> Iterator[None]:
    """Only the main thread can be interrupted. A file that another includes shares that one's time."""
    if (
        threading.current_thread() is not threading.main_thread()
        or signal.getitimer(signal.ITIMER_VIRTUAL)[0]
    ):
        yield
        return
    earlier = signal.signal(signal.SIGVTALRM, _out_of_time)
    signal.setitimer(signal.ITIMER_VIRTUAL, MAX_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)


@contextmanager
def within_limits(place: object) -> Iterator[None]:
    """Refuse the input at `place` if reading it passes a limit, takes too long or recurses too deeply."""
    try:
        with _timer():
            yield
    except OverLimitError as error:
        raise ConfigError(f"{place}: {error}") from error
    except RecursionError as error:
        raise ConfigError(f"{place}: is nested more deeply than Python can read. Flatten it.") from error
