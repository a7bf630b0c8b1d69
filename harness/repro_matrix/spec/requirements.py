"""The one reader of pip's requirements files. Its callers decide which lines to refuse."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from repro_matrix.errors import ConfigError
from repro_matrix.spec.request import Request, line_request
from repro_matrix.spec.text import read_text


@dataclass(frozen=True)
class RequirementLine:
    text: str
    """Without its comment and its hashes."""
    place: str
    includes: Path | None = None
    """For a `-r` line: the file, whose own lines follow."""


def expanded(
    text: str, folder: Path, place: str, including: tuple[Path, ...] = ()
) -> Iterator[RequirementLine]:
    """Yield one line, unless it is blank, and then the lines that it includes."""
    text = re.sub(r"(^|\s)(#.*|--hash[= ]\S+)", "", text).strip()
    if nested := re.fullmatch(r"(?:-r|--requirement)[= ]*([^{}]+)", text):  # braces are tox's own
        yield RequirementLine(text, place, folder / nested[1])
        yield from lines_in(folder / nested[1], including)
    elif text:
        yield RequirementLine(text, place)


def lines_in(path: Path, including: tuple[Path, ...] = ()) -> Iterator[RequirementLine]:
    if path.resolve() in including:
        raise ConfigError(f"{path}: includes itself through -r. Remove one of the -r lines.")
    held = ""
    for number, physical in enumerate([*read_text(path).splitlines(), ""], 1):
        held += re.sub(r"(^|\s)#.*", "", physical).rstrip()
        if held.endswith("\\"):
            held = held[:-1]
        else:
            yield from expanded(held, path.parent, f"{path}:{number}", (*including, path.resolve()))
            held = ""


def read_requirements(path: Path) -> list[Request]:
    """Read a file that a matrix names. It may hold only packages from an index."""
    requests = []
    for line in lines_in(path):
        if re.match(r"-i|--(extra-)?index-url", line.text):
            raise ConfigError(f"{line.place}: move this index to the environment's `index` list.")
        if not line.includes:
            requests.append(line_request(line.text, line.place))
    return requests
