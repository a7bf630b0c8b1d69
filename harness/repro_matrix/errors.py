"""Every fatal error, with the exit status it leads to, and the words that messages share."""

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


class RequirementError(ConfigError):
    """No index has something that a project requires. `packages` names it."""


class BrokenError(ReproError):
    """An environment, an index or the engine failed. It says nothing about any check."""


class UnavailableError(ReproError):
    """This machine cannot have what a cell asks for, so the cell is skipped."""


class Interrupted(BaseException):
    """Unwinds a worker thread after Ctrl-C. Like KeyboardInterrupt, it is not an Exception."""


def shortened(items: Iterable[object], limit: int, bullet: str = "") -> list[str]:
    """The first few items as text, and then how many more there are."""
    texts = list(map(str, items))
    rest = [f"and {len(texts) - limit:,} more"] if len(texts) > limit else []
    return [bullet + text for text in (*texts[:limit], *rest)]


def listed(items: Iterable[object], limit: int) -> str:
    """As `a, b and 3 more`."""
    texts = shortened(items, limit)
    return " ".join([", ".join(texts[:limit]), *texts[limit:]])


def did_you_mean(word: str, known: Iterable[str], *, show: int = 12) -> str:
    """A sentence that offers the closest known word, or lists the choices."""
    choices = list(dict.fromkeys(known))
    if close := get_close_matches(word, choices, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {listed(choices, show)}." if choices else "There are none to choose from."


def crash_message(error: Exception) -> str:
    """What to tell the user of an exception that we did not foresee."""
    return (
        f"repro-matrix crashed: {type(error).__name__}: {error}\n"
        "This is a bug in it. Run again with --verbose, and report what that prints."
    )
