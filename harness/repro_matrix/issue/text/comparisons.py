"""Good and bad versions side by side, in a table or a diff."""

import re
from collections.abc import Iterator, Sequence

from repro_matrix.issue.text.health import says_it_works
from repro_matrix.issue.text.mentions import VERSION, Mention, Weight, quoted, version_of
from repro_matrix.issue.text.names import of_word
from repro_matrix.issue.text.report import Line

CHANGED_PIN = re.compile(rf" ?([-+]) ?([A-Za-z][\w.-]{{0,80}})==({VERSION})")
ONLY_A_VERSION = re.compile(rf"v?({VERSION})")


def _cells(text: str) -> list[str]:
    return [cell.strip(" *`") for cell in text[:400].strip().removeprefix("|").removesuffix("|").split("|")]


def _in_row(header: Sequence[str], row: Sequence[str]) -> Iterator[Mention]:
    """Packages run down the side and outcomes along the top, or the other way round."""
    for label, cell in zip(header, row, strict=False):
        if (found := ONLY_A_VERSION.fullmatch(cell)) and (version := version_of(found[1])):
            down_the_side = of_word(row[0])
            name = down_the_side or of_word(re.sub(r"(?i) version$", "", label))
            works = says_it_works(label if down_the_side else " ".join(row))
            if name:
                yield Mention(name, version, Weight.LISTED, quoted(" | ".join(row)), works)


def find_comparisons(lines: Sequence[Line]) -> dict[int, list[Mention]]:
    """By position."""
    found: dict[int, list[Mention]] = {}
    header: list[str] = []
    for at, line in enumerate(lines):
        if "|" not in line.text:
            header = []
        elif at and re.fullmatch(r"[ |:-]+", line.text):
            header = _cells(lines[at - 1].text)
        elif mentions := list(_in_row(header, _cells(line.text))):
            found[at] = mentions
    pins = {at: pin for at, line in enumerate(lines) if (pin := CHANGED_PIN.fullmatch(line.text))}
    arrived = {pin[2] for pin in pins.values() if pin[1] == "+"}
    for at, pin in pins.items():
        name, version = of_word(pin[2]), version_of(pin[3], whole=True)
        if name and version and pin[1] == "-" and pin[2] in arrived:
            found[at] = [Mention(name, version, Weight.LISTED, quoted(pin[0]), works=True)]
    return found
