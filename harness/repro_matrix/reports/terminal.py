"""What all text for a terminal shares."""

import re
from collections.abc import Sequence

from rich.text import Text

from repro_matrix.results.verdict import Verdict

STYLES = {Verdict.PASSED: "green", Verdict.REPRODUCED: "cyan", Verdict.SKIPPED: "dim"}


def printable(text: str) -> str:
    """A check's words must not steer the terminal."""
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def style_of(verdict: Verdict) -> str:
    return STYLES.get(verdict) or ("bold red" if verdict.exit_status == 1 else "bold yellow")


def aligned(rows: Sequence[Sequence[str]]) -> list[Text]:
    """Lay rows out in columns. The first row is the heading."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return [Text(lines[0], "bold"), *map(Text, lines[1:])]
