"""Every fatal error, with the exit status it leads to."""

from collections.abc import Iterable
from difflib import get_close_matches


class ReproError(Exception):
    """Says what happened, where, and what to do next. The CLI prints it without a traceback."""

    exit_status = 3

    def __init__(self, message: str, *, packages: Iterable[str] = ()) -> None:
        """`packages` are those that the trouble may lie with, where an environment does not resolve."""
        super().__init__(message)
        self.packages = frozenset(packages)


class ConfigError(ReproError):
    """The user's files or arguments are wrong."""

    exit_status = 2


class BrokenError(ReproError):
    """An environment, an index or the engine failed. It says nothing about any check."""


class UnavailableError(ReproError):
    """This machine cannot have what a cell asks for, so the cell is skipped."""


class Interrupted(BaseException):
    """Unwinds a worker thread after Ctrl-C. Like KeyboardInterrupt, it is not an Exception."""


def did_you_mean(word: str, known: Iterable[str], *, show: int = 12) -> str:
    """A sentence that offers the closest known word, or lists the choices."""
    choices = list(dict.fromkeys(known))
    if close := get_close_matches(word, choices, n=1):
        return f"Did you mean '{close[0]}'?"
    if not choices:
        return "There are none to choose from."
    more = f" and {len(choices) - show} more" if len(choices) > show else ""
    return f"Choose from: {', '.join(choices[:show])}{more}."


def crash_message(error: Exception) -> str:
    """What to tell the user of an exception that we did not foresee."""
    return (
        f"repro-matrix crashed: {type(error).__name__}: {error}\n"
        "This is a bug in it. Run again with --verbose, and report what that prints."
    )
