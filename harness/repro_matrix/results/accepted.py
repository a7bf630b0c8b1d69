"""The signature of a failure that `repro accept` recorded: all of it but what differs between two runs."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from repro_matrix.results.likeness import headline
from repro_matrix.results.observation import Failure
from repro_matrix.results.signature import Signature

NUMBER = "<number>"
KEPT_AT_EACH_END = 500
PATH_START = r"(?<![\w/.:-])(?:/[^\s/'\"]++)*"
MASKS = [
    (re.compile(pattern), mask)
    for pattern, mask in [
        (r"\x1b\[[0-9;?]*[A-Za-z]", ""),
        (r"(?<![\w-])[\w-]++\.\.\.[\w-]+", "<cut>"),  # pytest shortens a value, perhaps within an address
        (PATH_START + r"/lib/python[\d.]+t?/(?:site-packages/)?", "<python>/"),
        (PATH_START + r"/bin/(?=python)", "<python>/"),
        (PATH_START + r"/repro-\w{8}/(?:case/[^/\n]+/|tmp/pytest-of-\S+?/pytest-\d+/)?", "<folder>/"),
        (r"\btmp[a-z0-9_]{8}\b", "<temporary>"),
        (r"\b0x[0-9a-fA-F]{5,}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "<id>"),
        (r"\b(?=[0-9a-f]{12})[0-9a-f]+\b", NUMBER),  # a hash may consist of digits alone
        (r"\b\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?(?:\.\d+)?)?|\b\d\d:\d\d:\d\d(?:\.\d+)?", "<time>"),
        (r"(?<![\w.])-?(?:\d+(?:\.\d+)+(?:e[-+]?\d+)?|\d+e[-+]\d+|\d{5,})", NUMBER),
        (
            r"(?i)(\b(?:line|pid|process|thread|port)[ =:]{1,2}|\.(?:py|pyx|c|cc|cpp|cu|h):)\d+",
            rf"\1{NUMBER}",
        ),
    ]
]
"""Small whole numbers stay, since they are sizes, indexes and status codes that tell failures apart."""
LONG_FRACTION = re.compile(rf"(?<![\w.])-?\d+\.{NUMBER}(?:[-+]\d+)?")
"""What the masks leave of a fraction whose digits look like a hash."""
QUANTITY = re.compile(r"(?<![\w.])-?(?:\d++\.\d++(?:e[-+]?\d++)?+(?!\.\d)|\d++e[-+]\d++|\d{5,11}\b)")
"""A masked number that is not a version or a hash."""
DIFFERENCE = re.compile(
    r"(?im)^ *(?:(?:max |greatest )?absolute difference[a-z ]*|actual): (-?\d+\.?\d*(?:e[-+]\d+)?)"
)
"""What NumPy, torch and `pytest.approx` print below the first line."""
MAX_NUMBERS = 20


def steady_message(failure: Failure) -> str:
    """Its message on one line, with a placeholder for each part that a second run may print otherwise."""
    if failure.kind in ("timeout", "oom"):
        return ""  # it only quotes the limit
    # What pytest adds below a failed assertion depends on its settings, and on where it runs.
    text = headline(failure.message) if failure.type == "AssertionError" else failure.message
    for pattern, mask in MASKS:
        text = pattern.sub(mask, text)
    text = LONG_FRACTION.sub(NUMBER, " ".join(text.split()))
    if len(text) > 2 * KEPT_AT_EACH_END:
        return f"{text[:KEPT_AT_EACH_END]} [...] {text[-KEPT_AT_EACH_END:]}"
    return text


def asserted_numbers(failure: Failure | None) -> tuple[float, ...]:
    """The quantities in a failed assertion, which say how wrong the result was."""
    if failure is None or failure.type != "AssertionError":
        return ()
    compared = [line for line in failure.message.splitlines()[1:] if line.startswith("assert ")]
    text = " ".join([headline(failure.message), *compared[:1]])  # the first line may be the test's own words
    for pattern, mask in MASKS:
        if mask != NUMBER:
            text = pattern.sub(mask, text)
    found = [*DIFFERENCE.findall(failure.message), *QUANTITY.findall(text)]
    return tuple(map(float, found[:MAX_NUMBERS]))


def _are_near(some: Sequence[float], others: Sequence[float]) -> bool:
    """Whether each number is within a factor of two of its counterpart."""
    if len(some) != len(others):
        return False
    return all(math.isclose(a, b, rel_tol=0.5) for a, b in zip(some, others, strict=True))


def _says_the_same(accepted: str, seen: str) -> bool:
    """A placeholder for a number, which a user may also type, stands for a small one too."""
    parts = map(re.escape, LONG_FRACTION.sub(NUMBER, " ".join(accepted.split())).split(NUMBER))
    return re.fullmatch(rf"(?:{NUMBER}|-?\d++)".join(parts), seen) is not None


@dataclass(frozen=True)
class AcceptedFailure(Signature):
    """Stricter than a case's `fails`, since nobody chose its words: the whole message must be the same."""

    status: int | None = None
    assertion: str | None = None
    numbers: tuple[float, ...] | None = None

    @classmethod
    def of(cls, failure: Failure, *, with_numbers: bool = True) -> "AcceptedFailure":
        numbers = asserted_numbers(failure) if with_numbers else ()
        package = (failure.module or "builtins").split(".")[0]
        name = failure.type if package == "builtins" else f"{package}.{failure.type}"
        return cls(
            kind=failure.kind,
            type=name,
            message=steady_message(failure),
            signal=failure.signal,
            status=failure.status,
            assertion=failure.assertion,
            numbers=numbers or None,
        )

    def matches(self, failure: Failure, output: str = "") -> bool:
        seen = AcceptedFailure.of(failure)
        return (
            (self.kind, self.type, self.signal, self.status)
            == (seen.kind, seen.type, seen.signal, seen.status)
            and self.assertion in (None, seen.assertion)
            and (self.message is None or _says_the_same(self.message, seen.message or ""))
            and (self.numbers is None or _are_near(self.numbers, seen.numbers or ()))
        )

    def __str__(self) -> str:
        words = f" with `{self.message[:200]}`" if self.message else ""
        if self.numbers:
            words += f" and `numbers` near {list(self.numbers)}"
        return f"the accepted {self.type or self.signal or self.kind}{words}"
