"""The rules by which a search decides that a check shows the failure that it is after."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

from repro_matrix.results.likeness import same_failure
from repro_matrix.results.observation import Failure, Observation
from repro_matrix.results.signature import Signature, SlowPatternError, pattern_occurs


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
        with suppress(SlowPatternError):
            return seen.failure is not None and self.first_other(seen) is None
        return False

    def first_other(self, seen: Observation) -> Failure | None:
        """The first of a check's failures that no signature describes. Raises SlowPatternError."""
        # The output holds the first failure's words, which must not make a later crash look expected.
        failures = [(seen.failure, seen.output), *((later, "") for later in seen.later_failures)]
        for failure, output in failures:
            if failure and failure.kind == "output":
                output = seen.printed
            if failure and not any(signature.matches(failure, output) for signature in self.signatures):
                return failure
        return None


@dataclass(frozen=True)
class FailureWithText:
    """`--match`: one that says any of these, as plain text or else as a regular expression."""

    texts: Sequence[str]

    def matches(self, seen: Observation) -> bool:
        if seen.failure is None:
            return False
        said = str(seen.failure) + (
            "" if seen.failure.kind in ("exception", "warning") else f"\n{seen.output}"
        )
        for text in self.texts:
            if " ".join(text.split()) in " ".join(said.split()):
                return True
            with suppress(re.error, OverflowError, RecursionError, SlowPatternError):
                if pattern_occurs(re.compile(text).pattern, said):
                    return True
        return False


@dataclass(frozen=True)
class SameFailure:
    """One like a failure that was seen before, although its words may have changed."""

    example: Failure

    def matches(self, seen: Observation) -> bool:
        failures = (seen.failure, *seen.later_failures) if seen.failure else ()
        return any(same_failure(self.example, failure) for failure in failures)
