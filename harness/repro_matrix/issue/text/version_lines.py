"""Lines that only state versions. Some of them, such as `Numpy=2.0`, are valid Python too."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from repro_matrix.issue.text import names
from repro_matrix.issue.text.echoes import Echo, find_echoes
from repro_matrix.issue.text.mentions import VERSION
from repro_matrix.issue.text.report import Line

MAX_WIDTH = 400
PAIR = re.compile(
    r"(?P<word>(?![vV]\d)[A-Za-z][\w.-]{0,80}?)(?:[ _.]_{0,2}(?i:version)_{0,2})?"
    rf"(?P<sign> {{0,40}}(?:===?|[=:@]) {{0,40}}|-| {{1,40}})[\"']?[vV]?"
    rf"(?P<version>{VERSION}|(?:(?<==)|(?<== ))\d{{1,2}})[\"']?"
    r"(?: ?(?:[,;/|]|and\b) ?| +|\.?$)",
    re.ASCII,
)
REMARK = re.compile(r"\([^()]*\)|#.*|")
HEADING = re.compile(r"(?i)\b(versions?|environment|packages|dependencies|system info\w*)\W*$")
IMPORT = re.compile(
    r"\bfrom ([\w.]{1,200}) import\b|\bimport ([\w.]{1,200}(?:, ?[\w.]{1,200}){0,20})(?: as (\w+))?"
)
ONLY_SHOWS = re.compile(r"(?:>>> |In ?\[\d*\]: )?(?:import [\w., ]+|print\(.*\)|[\w.]+)")


@dataclass(frozen=True)
class Pair:
    word: str
    sign: str
    """What stands between the two, less spaces."""
    version: str


@dataclass(frozen=True)
class Statement:
    pairs: Sequence[Pair]
    remark: str
    """A comment or a bracket at the end, such as `(works)`."""


def imported_names(lines: Sequence[Line]) -> dict[str, str]:
    """The package behind each name that the report imports, or that custom gives to one."""
    found = dict(names.NICKNAMES)
    for line in lines:
        for statement in IMPORT.finditer(line.text[:MAX_WIDTH]):
            for module in (statement[1] or statement[2]).replace(",", " ").split():
                if package := names.of_module(module):
                    found[module.partition(".")[0]] = package
                    found[statement[3] or package] = package
    return found


def _statement(line: Line) -> Statement | None:
    """A line that has the shape of one, whatever its names are."""
    text = re.sub(r"[*`]", "", line.text[:MAX_WIDTH]).strip(" \t-•")
    pairs, position = [], 0
    while found := PAIR.match(text, position):
        pairs.append(Pair(found["word"], found["sign"].strip(), found["version"]))
        position = found.end()
    remark = text[position:].strip()
    return Statement(pairs, remark) if pairs and REMARK.fullmatch(remark) else None


def _is_surely_a_version(pair: Pair, packages: Collection[str], variables: Collection[str]) -> bool:
    name = names.of_word(pair.word)
    if name is None:
        return pair.word.lower() in names.SYSTEM and pair.word not in variables
    if "." not in pair.version and pair.word in variables:
        return False
    if len(pair.word) < 3:  # `tf` and `py` are common names for numbers too
        return name in packages and pair.word not in variables
    is_no_number = pair.version.count(".") == 2 and pair.sign != ""
    return is_no_number or name in packages or names.kin(name) in names.WELL_KNOWN


def find_statements(lines: Sequence[Line]) -> dict[int, Statement]:
    """By position. An unknown name counts beside a known one or under a heading, unless code uses it."""
    shaped = {at: statement for at, line in enumerate(lines) if (statement := _statement(line))}
    others = [line for at, line in enumerate(lines) if at not in shaped]
    imported = imported_names(others)
    packages = {package for name, package in imported.items() if name not in names.NICKNAMES}
    code = (line.text[:MAX_WIDTH] for line in others if re.search(r"\w[(\[]|=", line.text))
    variables = {word for text in code for word in re.findall(r"\b\w+\b(?!\.\w)", text)}
    found: dict[int, Statement] = {}
    above = ""
    for is_shaped, group in groupby(range(len(lines)), shaped.__contains__):
        run = list(group)
        if not is_shaped:
            above = next((lines[at].text[-MAX_WIDTH:] for at in reversed(run) if lines[at].text), above)
            continue
        if above.endswith(("(", "[", "{")) or (above.endswith(",") and lines[run[0]].fence):
            continue  # the arguments of a call
        pairs = (pair for at in run for pair in shaped[at].pairs)
        sure = {pair for pair in pairs if _is_surely_a_version(pair, packages, variables)}
        if sure or HEADING.search(above):
            for at in run:
                unsure = [pair for pair in shaped[at].pairs if pair not in sure]
                if all("." in pair.version and pair.word not in variables for pair in unsure):
                    found[at] = shaped[at]
    return found


def _lines_of(echo: Echo, lines: Sequence[Line]) -> Iterator[int]:
    """A line that also does something else stays, and so does an import that the next lines may need."""
    yield from echo.answering
    after = max(echo.asking + echo.answering) + 1
    is_last = after == len(lines) or not lines[after].text
    for at in echo.asking:
        text = lines[at].text[:MAX_WIDTH].partition("#")[0]
        only_shows = all(ONLY_SHOWS.fullmatch(part.strip()) for part in text.split(";"))
        may_be_needed = text.startswith(" ") or " as " in text or ("import " in text and not is_last)
        if only_shows and not may_be_needed:
            yield at


def version_lines(lines: Sequence[Line]) -> set[int]:
    """The positions of the lines that only state versions, and so are no part of a script or a result."""
    echoes = find_echoes(lines, imported_names(lines))
    return {*find_statements(lines), *(at for echo in echoes for at in _lines_of(echo, lines))}
