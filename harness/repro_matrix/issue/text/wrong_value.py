"""A wrong value that a report describes, and what a run's output says about it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from repro_matrix.issue.text.printed import (
    MAX_LINES,
    MAX_WIDTH,
    Gap,
    Pattern,
    Printed,
    is_weak,
    meaningful_lines,
    tokens,
)

LABELLED_AS_WANTED = re.compile(r"(?i)\W{0,4}(expected|should|want(ed)?|correct|reference|desired)\b")
LONE_NUMBER = re.compile(r"(?i)-?(\d[\d.]*(e[+-]?\d+)?|nan|inf)")


class Shows(Enum):
    GOT = auto()
    """What the reporter got, and not what they expected."""
    OTHER = auto()
    """What they expected; or, where they do not spell that out, certainly not what they got."""
    UNCLEAR = auto()


@dataclass(frozen=True)
class WrongValue:
    got: Pattern
    """Empty where the report only says what it expected."""
    expected: Sequence[Pattern]
    """Each would be the right output."""
    focus: str
    """The part of `got` that the complaint is about."""
    evidence: str
    labels: frozenset[str] = frozenset()
    """The words that the script prints beside its values."""
    is_tied: bool = False
    """The report says which statement printed each part."""
    is_copied: bool = False
    """It is what this very script printed, and not a value that the reporter found some other way."""
    is_steady: bool = True
    """The script prints the same each time, and the report gives no rival output for it."""
    is_literal: bool = False
    """Its form may be the bug, so `1` is not `1.0` and `[1]` is not `array([1])`."""
    is_verbatim: bool = False
    """It stands under a prompt, so none of its words are the reporter's."""
    may_be_within: bool = False
    """It is a NaN or an infinity that the script does not make itself, so one among other values counts."""

    def _lines(self, output: str) -> list[str]:
        lines = meaningful_lines(output)[-MAX_LINES:]
        if any(LABELLED_AS_WANTED.match(line) for part in self.got for line in str(part).splitlines()):
            return lines
        return [line for line in lines if not LABELLED_AS_WANTED.match(line)] if not self.is_tied else lines

    def _compare(self, printed: Printed, exactly: bool) -> tuple[range | None, bool]:
        """Where it shows what they got, and whether it shows what they expected."""
        lead = [Gap.ANY] if self.is_tied else []
        got = printed.find([*lead, *self.got], exactly=exactly) if self.got else None
        return got, any(printed.find([*lead, *each], exactly=exactly) for each in self.expected)

    def _suffices(self, printed: Printed, exactly: bool) -> bool:
        """Whether finding what they got proves anything, when nothing else tells right from wrong."""
        if self.expected:
            return True
        if printed.loosely and self.is_literal:
            return False
        if exactly:
            return True
        # Lines after it may be the very ones that the reporter misses.
        is_last = printed.find([Gap.ANY, self.focus], exactly=True) is not None
        is_followed = self.got[-1] != self.focus
        return not is_weak(self.got) and (is_last or is_followed) if self.is_tied else is_last

    def judge(self, output: str) -> tuple[Shows, str]:
        """With the lines that show what the reporter got."""
        lines = self._lines(output)
        for exactly in (True, False):
            strict, loose = (Printed(lines, self.labels, loosely) for loosely in (False, True))
            for printed in (strict, loose):
                got, is_expected = self._compare(printed, exactly)
                if got and is_expected:
                    return Shows.UNCLEAR, ""
                if got and self._suffices(printed, exactly):
                    if not exactly and self._compare(loose, exactly)[1]:
                        return Shows.UNCLEAR, ""
                    return Shows.GOT, _as_printed(self._excerpt(lines, got), output)
                if is_expected:
                    is_elsewhere = (
                        not exactly and not self.is_tied and not (self.got and self._is_absent(loose))
                    )
                    return (Shows.UNCLEAR if is_elsewhere else Shows.OTHER), ""
        holding = [
            line for line in lines if self.may_be_within and self.focus.lower() in tokens(line.lower())
        ]
        if holding:
            return Shows.GOT, holding[-1]
        return (Shows.OTHER if self._is_ruled_out(loose) else Shows.UNCLEAR), ""

    def _is_ruled_out(self, printed: Printed) -> bool:
        """Where the report does not spell out the right value: whether this is surely not the wrong one."""
        lines = printed.lines
        if self.expected or not (lines and self.got and self.is_steady and self._is_absent(printed)):
            return False
        if self.is_copied:
            allowed = 0 if "\n" in self.focus else 1
            return self.is_verbatim or printed.lacks_words(self.focus) <= allowed
        return len(lines) == 1 and all(map(LONE_NUMBER.fullmatch, (self.focus, lines[0])))

    def _is_absent(self, printed: Printed) -> bool:
        if self.is_tied and self.got[-1] == self.focus and is_weak([self.focus]):
            printed = replace(printed, lines=printed.lines[-self.focus.count("\n") - 1 :])
        return not printed.resembles("\n".join(self.focus for part in self.got if part == self.focus))

    def _excerpt(self, lines: Sequence[str], span: range) -> Sequence[str]:
        """A short value that an earlier line shows rightly is told apart by that line."""
        start = span.start
        while start and lines[span.start] in lines[:start] and len(span) == 1:
            start -= 1
        return lines[start : span.stop]


def _as_printed(lines: Sequence[str], output: str) -> str:
    """With the lines between them that were passed over, such as the rules of a table."""
    every = [line[:MAX_WIDTH].rstrip() for line in output.splitlines()]
    end = len(every) - every[::-1].index(lines[-1])
    start, missing = end, list(lines)
    while missing and start:
        start -= 1
        if every[start] == missing[-1]:
            missing.pop()
    return "\n".join(every[start:end])
