"""What identifies a failure."""

import re
from dataclasses import dataclass

from repro_matrix.results.observation import Failure, FailureKind


def _squeeze(text: str) -> str:
    return " ".join(text.split())


@dataclass(frozen=True)
class Signature:
    """Every field that is set must match."""

    kind: FailureKind | None = None
    type: str | None = None
    message: str | None = None
    pattern: str | None = None
    signal: str | None = None

    def matches(self, failure: Failure, output: str = "") -> bool:
        # A crash has no message of its own: what native code wrote before dying stands in for one.
        text = failure.message if failure.kind == "exception" else f"{failure.message}\n{output}"
        return (
            self.kind in (None, failure.kind)
            and self.signal in (None, failure.signal)
            and self._matches_type(failure)
            and (self.message is None or _squeeze(self.message) in _squeeze(text))
            and (self.pattern is None or re.search(self.pattern, text) is not None)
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
            self.type or self.signal or self.kind or "a failure",
            self.message and f"with '{self.message}'",
            self.pattern and f"matching '{self.pattern}'",
        ]
        return " ".join(filter(None, parts))
