"""The one reader of pip's requirements files. Its callers decide which lines to refuse."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from repro_matrix.errors import ConfigError
from repro_matrix.spec.limits import MAX_DEPTH, within_limits
from repro_matrix.spec.request import Request, line_request
from repro_matrix.spec.text import read_text

MAX_LINES = 10_000
"""Requirements and options, with those of an included file counted each time that it is included."""
MAX_CHARACTERS = 10_000
"""In one line, without its comment and its hashes."""


@dataclass(frozen=True)
class RequirementLine:
    text: str
    """Without its comment and its hashes."""
    place: str
    includes: Path | None = None
    """For a `-r` line: the file, whose own lines follow."""


def _expanded(text: str, folder: Path, place: str, including: tuple[Path, ...]) -> Iterator[RequirementLine]:
    """Yield one line, unless it is blank, and then the lines that it includes."""
    text = re.sub(r"(?:^|(?<!\s)\s++)(?:#.*|--hash[= ]\S+)", "", text).strip()
    if len(text) > MAX_CHARACTERS:
        raise ConfigError(f"{place}: this line has over {MAX_CHARACTERS:,} characters. Shorten it.")
    if nested := re.fullmatch(r"(?:-r|--requirement)[= ]*+([^{}]+)", text):  # braces are tox's own
        if len(including) > MAX_DEPTH:
            raise ConfigError(f"{place}: -r is nested more than {MAX_DEPTH} levels deep. Join some files.")
        yield RequirementLine(text, place, folder / nested[1])
        yield from _in_file(folder / nested[1], including)
    elif text:
        yield RequirementLine(text, place)


def _in_file(path: Path, including: tuple[Path, ...]) -> Iterator[RequirementLine]:
    text = read_text(path)
    if path.resolve() in including:
        raise ConfigError(f"{path}: includes itself through -r. Remove one of the -r lines.")
    including = (*including, path.resolve())
    held: list[str] = []
    for number, physical in enumerate([*text.splitlines(), ""], 1):
        piece = re.sub(r"(^|\s)#.*", "", physical).rstrip()
        held.append(piece.removesuffix("\\"))
        if not piece.endswith("\\"):
            if line := "".join(held):
                yield from _expanded(line, path.parent, f"{path}:{number}", including)
            held = []


def _limited(lines: Iterable[RequirementLine], place: object) -> list[RequirementLine]:
    with within_limits(place):
        taken = list(islice(lines, MAX_LINES + 1))
    if len(taken) > MAX_LINES:
        counted = "counting a file each time that -r includes it"
        raise ConfigError(f"{place}: lists over {MAX_LINES:,} requirements, {counted}. List fewer.")
    return taken


def _kept_inside(lines: Iterable[RequirementLine], folder: Path | None) -> Iterator[RequirementLine]:
    """Each `-r` line comes before its file is opened, so a refused file is never read."""
    for line in lines:
        if folder and line.includes and not line.includes.resolve().is_relative_to(folder.resolve()):
            raise ConfigError(f"{line.place}: -r names a file outside the repository. Name another commit.")
        yield line


def lines_of(
    texts: Iterable[str], folder: Path, place: str, inside: Path | None = None
) -> list[RequirementLine]:
    """The lines that another kind of file lists, with those that they include."""
    lines = (line for text in texts for line in _expanded(text, folder, place, ()))
    return _limited(_kept_inside(lines, inside), place)


def lines_in(path: Path, inside: Path | None = None) -> list[RequirementLine]:
    """The lines of a requirements file, with those that they include. With `inside`, only from there."""
    return _limited(_kept_inside(_in_file(path, ()), inside), path)


def read_requirements(path: Path, matrix: Path | None = None) -> list[Request]:
    """Read a file that a matrix names. With `matrix` it may hold addresses, whose paths start beside that."""
    requests = []
    for line in lines_in(path):
        if re.match(r"-i|--(extra-)?index-url", line.text):
            raise ConfigError(f"{line.place}: move this index to the environment's `index` list.")
        if not line.includes:
            requests.append(line_request(line.text, line.place, matrix))
    return requests
