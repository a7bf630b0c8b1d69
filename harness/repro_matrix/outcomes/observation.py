"""What happened to one check in one cell: raw facts, no opinion."""

from dataclasses import dataclass
from typing import Literal

FailureKind = Literal["exception", "signal", "timeout", "oom", "exit"]


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    message: str
    type: str | None = None
    module: str | None = None
    signal: str | None = None
    status: int | None = None

    def __str__(self) -> str:
        label = self.type or self.signal or {"oom": "out of memory", "timeout": "timeout"}.get(self.kind)
        return ": ".join(filter(None, [label, self.message.strip()]))


@dataclass(frozen=True)
class Observation:
    """With no `failure`, `skipped` or `problem`, the check passed."""

    case: str
    check: str
    failure: Failure | None = None
    skipped: str | None = None
    """Why it did not run, or skipped itself."""
    problem: str | None = None
    """What went wrong around the check, so that nothing was learnt about it."""
    xfail: bool = False
    """pytest expected a failure. With no `failure`, a strict xfail passed."""
    notes: tuple[str, ...] = ()
    output: str = ""
    seconds: float = 0.0
