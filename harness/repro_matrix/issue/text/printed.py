"""Whether some output shows a value that a report gives, although people shorten and retype values."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

MAX_LINES = 1000
MAX_WIDTH = 5000
FEW_TOKENS = 3
NUMBER = r"(?:(?<![\w)\]])-)?(?<![\w.])(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?(?!\w|\.\d)"
IS_NUMBER = re.compile(NUMBER)
TOKEN = re.compile(rf"\.\.\.|…|0x[0-9a-fA-F]{{6,}}|{NUMBER}|\w+|[^\s,\u2500-\u257f]")
WRAPPER = re.compile(
    r"\b(?:(?:np|numpy|tf|torch|jnp)\.)?(?:array|Array|DeviceArray|[Tt]ensor|matrix|(?:u?int|float|complex)\d+"
    r"|bool_?|str_)\(((?:[^()]|\([^()]{0,200}\)){0,5000})\)"
)
DETAILS = re.compile(r",\s{1,40}(?:dtype|shape|device|grad_fn|requires_grad|weak_type)=")
NOISE = re.compile(
    r"""\d\d:\d\d:\d\d[.,:]\d*:?\ [IWE]\ | ^\W{0,3}(?:INFO|DEBUG|WARNING)\b | \d%\| | \bit/s\b
    | ^(?:CPU\ times|Wall\ time): | \bper\ loop\b | ^Process\ finished\ with
    | ^(?:[\w.\ -]{1,40}[:=\ ]\ ?)?v?\d{1,4}\.\d{1,3}\.\d{1,3}(?![.\d])
    | (?i:\bversion\b|__version__)\W{1,4}\d""",
    re.VERBOSE,
)
"""Lines that differ from one machine, moment or release to the next, whatever the bug does."""
ELLIPSIS = "..."
LEFT_OUT = re.compile(r"(?m)^[ \t]{0,40}[\[(]?(?:\.\.\.|…)[\])]?$")
CONSTANTS = ("true", "false", "none", "nan", "nat", "inf", "null")


class Gap(Enum):
    SOME = auto()
    """At least one line, which the report does not show."""
    ANY = auto()


Pattern = Sequence[str | Gap]
"""Output as a report gives it. Each text stands for whole lines."""


def _number(token: str) -> float | None:
    return float(token) if IS_NUMBER.fullmatch(token) else None


def _unwrapped(text: str) -> str:
    """`array([1, 2], dtype=int8)` as `[1, 2]`, on as many lines."""

    def contents(found: re.Match[str]) -> str:
        kept = DETAILS.split(found[1])[0]
        return kept + "\n" * (found[1].count("\n") - kept.count("\n"))

    text = re.sub(r"<class '([\w.]{1,200})'>", r"\1", WRAPPER.sub(contents, text))
    return re.sub(r"\b(?:np|numpy|torch)\.(?=[A-Za-z])|(?<=True)_|(?<=False)_|['\"]", "", text)


def tokens(text: str, *, loosely: bool = False) -> list[str]:
    """Spacing, commas, the rules of a table and addresses make no difference."""
    found = []
    for token in TOKEN.findall(_unwrapped(text).lower() if loosely else text):
        if token.startswith("0x") and len(token) > 7:
            found.append("0x")
        else:
            found.append(ELLIPSIS if token == "…" else token)
    return found


def same_value(one: str, other: str) -> bool:
    return tokens(one, loosely=True) == tokens(other, loosely=True)


def _same_number(said: str, printed: str) -> bool:
    """The report may round what was printed, or leave out `.0`."""
    ours, theirs = _number(said), _number(printed)
    if ours is None or theirs is None:
        return False
    if printed.lstrip("-").isdigit():
        return said == printed
    mantissa = said.partition("e")[0]
    digits = len(mantissa.replace(".", "").lstrip("-0"))
    if digits >= 12 or not math.isfinite(ours) or not ours:
        return str(ours) == str(theirs)
    if digits >= 3 and "." in mantissa.rstrip("0").rstrip("."):
        return float(f"{theirs:.{digits}g}") == ours
    return math.isclose(ours, theirs, rel_tol=1e-14)


def is_weak(pattern: Pattern) -> bool:
    """So short that other output could hold it by chance."""
    return sum(len(re.findall(r"\w[\w.]*", part)) for part in pattern if isinstance(part, str)) <= FEW_TOKENS


def meaningful_lines(text: str) -> list[str]:
    lines = [line[:MAX_WIDTH].rstrip() for line in text.splitlines()]
    return [line for line in lines if TOKEN.search(line) and not NOISE.search(line[:300].strip())]


def _roughly(number: float) -> str:
    """Rounding errors and uninitialised memory differ from one machine to the next."""
    return "1e99" if 0 < number < 1e-4 or number > 1e20 else f"{number:.3g}"


def _data(text: str) -> Counter[str]:
    """Its numbers, to three digits, and its words."""
    every = tokens(text, loosely=True)
    numbers = [_roughly(abs(number)) for token in every if (number := _number(token)) is not None]
    return Counter(numbers + [token for token in every if token[0].isalpha()])


def _with_gaps(pattern: Pattern, *, everywhere: bool) -> Iterator[str | Gap]:
    """A line of three dots stands for any lines."""
    for part in pattern:
        if isinstance(part, Gap):
            yield part
            continue
        for number, piece in enumerate(LEFT_OUT.split(part)):
            if number or everywhere:
                yield Gap.ANY
            if piece.strip():
                yield piece


@dataclass(frozen=True)
class Printed:
    """The output of a run."""

    lines: Sequence[str]
    labels: frozenset[str]
    """The script's own words, which it may print before a value."""
    loosely: bool
    """Whether `array(...)`, quotes, case and rounding are passed over."""

    @cached_property
    def _rows(self) -> list[list[str]]:
        text = "\n".join(self.lines)
        return [tokens(line) for line in (_unwrapped(text).lower() if self.loosely else text).split("\n")]

    def _starts(self, row: int) -> Iterator[int]:
        """The columns at which a value may begin."""
        yield 0
        for column, token in enumerate(self._rows[row][:-1], 1):
            if token.lower() not in self.labels:
                return
            yield column

    def _end_of(self, wanted: Sequence[str], row: int, column: int) -> int | None:
        """The line after these tokens, if they begin here and end with a line."""
        rows = self._rows
        for said in wanted:
            while row < len(rows) and column == len(rows[row]):
                row, column = row + 1, 0
            if row == len(rows):
                return None
            token = rows[row][column]
            if said != token and not (self.loosely and _same_number(said, token)):
                return None
            column += 1
        if not all(token.isalpha() and token.lower() in self.labels for token in rows[row][column:]):
            return None
        row += 1
        while row < len(rows) and not rows[row]:  # what is left of a wrapper
            row += 1
        return row

    def find(self, pattern: Pattern, *, exactly: bool) -> range | None:
        """The lines that show it. `exactly` allows other lines only where the pattern has a gap."""
        count = len(self.lines)
        if not count:
            return None
        reached: dict[int, range | None] = {0: None}  # by the next line to read: the lines matched so far
        for part in _with_gaps(pattern, everywhere=not exactly):
            if isinstance(part, Gap):
                first = min(reached)
                reached = dict.fromkeys(range(first + (part is Gap.SOME), count + 1), reached[first])
            else:
                wanted, earlier, reached = tokens(part, loosely=self.loosely), reached, {}
                for row, span in earlier.items():
                    for column in self._starts(row) if row < count else ():
                        if end := self._end_of(wanted, row, column):
                            reached.setdefault(end, range(span.start if span else row, end))
            if not reached:
                return None
        return reached.get(count) if exactly else reached[min(reached)]

    def lacks_words(self, text: str) -> int:
        """How many of its words are not there. A block that has some may be a summary, and not output."""
        words = {token for token in tokens(text, loosely=True) if token.isalpha() and token not in CONSTANTS}
        return len(words - set(tokens("\n".join(self.lines), loosely=True)))

    def resembles(self, text: str) -> bool:
        """Whether its data is there in any order or form, so that nobody can say that it is absent."""
        said = _data(text)
        numbers = Counter(
            {token: count for token, count in said.items() if token[0].isdigit() or token in CONSTANTS}
        )
        return not (numbers or said) - _data("\n".join(self.lines))
