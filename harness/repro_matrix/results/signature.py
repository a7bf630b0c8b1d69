"""What identifies a failure."""

import json
import subprocess
import sys
from dataclasses import dataclass
from functools import lru_cache

from repro_matrix.results.observation import Failure, FailureKind
from repro_matrix.results.output import MISSING, shows, unwanted_text

KIND_NAMES = {None: "a failure", "output": "wrong output", "warning": "a warning"}
PATTERN_SECONDS = 2
SEARCH = """
import json, re, signal, sys
pattern, text, seconds = json.load(sys.stdin)
signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
print(json.dumps(re.search(pattern, text) is not None))
"""


class SlowPatternError(Exception):
    """A regular expression gave no answer in time, so it neither matches nor fails to match."""


@lru_cache(maxsize=64)
def _search(pattern: str, text: str) -> bool | None:
    """`re` cannot be interrupted in a thread, so it gets a process, which ends when its time is used up."""
    task = json.dumps([pattern, text, PATTERN_SECONDS]).encode()
    done = subprocess.run([sys.executable, "-I", "-S", "-c", SEARCH], input=task, capture_output=True)
    return None if done.returncode else bool(json.loads(done.stdout))


def pattern_occurs(pattern: str, text: str) -> bool:
    """Search for a valid regular expression. Raises SlowPatternError."""
    if (found := _search(pattern, text)) is None:
        raise SlowPatternError(
            f"the pattern '{pattern[:200]}' gave no answer in {PATTERN_SECONDS} s of processor time. "
            "Simplify it, or match plain text."
        )
    return found


def _squeeze(text: str) -> str:
    return " ".join(text.split())


def _is_missing_output(failure: Failure) -> bool:
    return (failure.kind, failure.type) == ("output", MISSING)


def _searched_text(failure: Failure, output: str) -> str:
    """Where the words of a failure are looked for."""
    if _is_missing_output(failure):
        return output  # what was printed instead, and not our message, which quotes the right text
    if failure.kind == "output":
        return unwanted_text(failure)
    if failure.kind in ("exception", "warning"):
        return failure.message
    # A crash has no message of its own: what native code wrote before dying stands in for one.
    return f"{failure.message}\n{output}"


def _says(failure: Failure, text: str, message: str) -> bool:
    return shows(text, message) if _is_missing_output(failure) else _squeeze(message) in _squeeze(text)


@dataclass(frozen=True)
class Signature:
    """Every field that is set must match."""

    kind: FailureKind | None = None
    type: str | None = None
    message: str | None = None
    pattern: str | None = None
    signal: str | None = None

    def matches(self, failure: Failure, output: str = "") -> bool:
        if failure.kind == "output" and not (self.kind or self.type):
            return False  # or the words of an expected exception would excuse wrong output too
        text = _searched_text(failure, output)
        return (
            self.kind in (None, failure.kind)
            and self.signal in (None, failure.signal)
            and self._matches_type(failure)
            and (self.message is None or _says(failure, text, self.message))
            and (self.pattern is None or pattern_occurs(self.pattern, text))
        )

    def _matches_type(self, failure: Failure) -> bool:
        """The class itself, not a base of it. Modules move between releases, so only the package counts."""
        if self.type is None:
            return True
        module, _, name = self.type.rpartition(".")
        same_package = module.split(".")[0] in ("", (failure.module or "").split(".")[0])
        return name == failure.type and same_package

    def __str__(self) -> str:
        parts = [
            self.type or self.signal or KIND_NAMES.get(self.kind, self.kind),
            self.message and f"with '{self.message}'",
            self.pattern and f"matching '{self.pattern}'",
        ]
        return " ".join(filter(None, parts))
