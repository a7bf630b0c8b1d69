"""The warnings that a report shows, as Python prints them or as a sentence quotes them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from repro_matrix.issue.text.report import Line, indent_of
from repro_matrix.issue.text.tracebacks import Frame

MAX_WIDTH = 2000
CATEGORY = r"(?P<category>(?:[A-Z]\w{0,60})?Warning)"
PRINTED = re.compile(
    rf"[\s#>`]{{0,40}}(?:(?P<path>\S.{{0,400}}?):(?P<line>\d{{1,7}}): )?"
    rf"(?:[\w.]{{1,80}}\.)?{CATEGORY}:(?: |$)"
)
IN_A_SENTENCE = re.compile(
    rf"\b{CATEGORY}\b`?"
    r"(?:: (?P<message>(?:(?!\"(?:[.,]|\s*$))[^`”\n]){1,300}))?"
)
ABOUT_WARNINGS = re.compile(r"(?i)warn|deprecat|nois[ey]|complain|spam|(?<!error )\bmessages?\b|警告")


@dataclass(frozen=True)
class ShownWarning:
    category: str
    message: str
    frame: Frame | None
    positions: Sequence[int]


def find_warnings(lines: Sequence[Line], taken: set[int]) -> Iterator[ShownWarning]:
    """`taken` are the positions of tracebacks, whose warnings were raised."""
    for at, line in enumerate(lines):
        found = at not in taken and "Warning:" in line.text and PRINTED.match(line.text[:MAX_WIDTH])
        if not found or (found["category"] == "Warning" and not found["path"]):
            continue
        message, positions = line.text[found.end() : MAX_WIDTH].strip(" `"), [at]
        below = [each.text for each in lines[at + 1 : at + 3]]
        if not message and below:
            message, positions, below = below[0].lstrip("# "), [at, at + 1], below[1:]
        source = ""
        if found["path"] and below and (indent_of(below[0]) > indent_of(line.text) or "warn(" in below[0]):
            source = below[0].lstrip("# ")
            positions.append(positions[-1] + 1)
        path = re.sub(r"\\+", "/", found["path"] or "")
        frame = Frame(path, int(found["line"]), "", source) if path else None
        yield ShownWarning(found["category"], message, frame, positions)
