"""What all text for a terminal shares."""

import os
import re
from collections.abc import Sequence

from rich.text import Text

from repro_matrix.results.verdict import Verdict

STYLES = {Verdict.PASSED: "green", Verdict.REPRODUCED: "cyan", Verdict.SKIPPED: "dim"}
CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
"""They move the cursor, start an escape sequence, or turn the direction of the text."""


def printable(text: str) -> str:
    """A check's words must not steer the terminal."""
    if text.isprintable():
        return text
    return re.sub(rf"\x1b\[[0-9;?]*[A-Za-z]|{CONTROLS}", "", text)


def inert(text: Text) -> Text:
    """Make a copy that neither a terminal nor GitHub's runner obeys. Its length stays, so its styles fit."""
    safe = text.copy()
    safe.plain = re.sub(CONTROLS, "\ufffd", safe.plain)
    if os.environ.get("GITHUB_ACTIONS"):
        safe.plain = re.sub(r"(?m)(^[^\S\n]*:):|(#)#(?=\[)", r"\1\2 ", safe.plain)
    return safe


def style_of(verdict: Verdict) -> str:
    return STYLES.get(verdict) or ("bold red" if verdict.exit_status == 1 else "bold yellow")


def aligned(rows: Sequence[Sequence[str]]) -> list[Text]:
    """Lay rows out in columns. The first row is the heading."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return [Text(lines[0], "bold"), *map(Text, lines[1:])]
