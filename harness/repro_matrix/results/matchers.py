"""The rules by which a search decides that a check shows the failure that it is after."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from repro_matrix.results.likeness import same_failure
from repro_matrix.results.observation import Failure, Observation
from repro_matrix.results.signature import Signature


class FailureMatcher(Protocol):
    def matches(self, seen: Observation) -> bool: ...


@dataclass(frozen=True)
class NoFailure:
    def matches(self, seen: Observation) -> bool:
        return seen.failure is None


@dataclass(frozen=True)
class ExpectedFailure:
    """One that a case describes under `fails`."""

    signatures: Sequence[Signature]

    def matches(self, seen: Observation) -> bool:
        return seen.failure is not None and any(s.matches(seen.failure, seen.output) for s in self.signatures)


@dataclass(frozen=True)
class FailureWithText:
    """`--match`: one that says any of these, as plain text or else as a regular expression."""

    texts: Sequence[str]

    def matches(self, seen: Observation) -> bool:
        if seen.failure is None:
            return False
        said = str(seen.failure) + ("" if seen.failure.kind == "exception" else f"\n{seen.output}")
        for text in self.texts:
            with suppress(re.error):
                if " ".join(text.split()) in " ".join(said.split()) or re.search(text, said):
                    return True
        return False


@dataclass(frozen=True)
class SameFailure:
    """One like a failure that was seen before, although its words may have changed."""

    example: Failure

    def matches(self, seen: Observation) -> bool:
        return seen.failure is not None and same_failure(self.example, seen.failure)
