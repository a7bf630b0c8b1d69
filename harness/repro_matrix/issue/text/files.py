"""The files that a report shows under their names, and those that it names and that lie beside it."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from repro_matrix.errors import ConfigError
from repro_matrix.issue.text.labels import Role, label_above, role_of
from repro_matrix.issue.text.report import Line, passages
from repro_matrix.issue.text.shell import PROMPT

MAX_FILES = 50
MAX_BESIDE = 16 * 2**20
SUFFIXES = "py|pyi|csv|tsv|txt|json|jsonl|ndjson|yaml|yml|toml|ini|cfg|conf|xml|html|md|rst|dat|sql|j2|gin"
NAME = rf"(?<![\w./\\:~-])((?:[\w.-]{{1,60}}/){{0,6}}\w[\w.-]{{0,80}}\.(?:{SUFFIXES}))(?![\w/-]|\.\w)"
IN_COMMENT = re.compile(
    rf"\s{{0,8}}#[-=#* ]{{0,80}}(?:(?i:file(?:name)?|contents? of|in):? )?{NAME}[-=#*: ]*$"
)
WRITTEN = re.compile(rf"%%(?:write)?file {NAME}$")
LISTED = re.compile(rf"(?:cat|type) {NAME}$")
HERE_DOCUMENT = re.compile(r"cat (?=.{0,200}<<-? ?['\"]?(\w+)).{0,100}?> ?" + NAME)
TELLS_OF_OUTPUT = re.compile(
    r"(?i)\b(outputs?|prints?|gives?|get|got|results?|errors?|traceback|fails?|raises?|returns?|produces?"
    r"|python[\d.]*|pytest|line \d+)\b"
)
SAVE_IT = re.compile(rf"(?i:\bsave (?:it|this|that|the above)\b.{{0,20}}? (?:as|to|in)) [`*\"]{{0,3}}{NAME}")
DATA_FENCES = ("csv", "tsv", "json", "jsonl", "yaml", "yml", "toml", "xml")
RESERVED = ("case.yaml",)


@dataclass(frozen=True)
class Listing:
    name: str
    text: str
    positions: Sequence[int]


def is_safe(name: str) -> bool:
    """Whether a file of this name stays inside a case's folder, and is not hidden there."""
    parts = name.split("/")
    return name not in RESERVED and all(re.fullmatch(r"\w[\w.-]{0,100}", part, re.ASCII) for part in parts)


def _text(lines: Sequence[Line], positions: Sequence[int]) -> str:
    text = textwrap.dedent("\n".join(lines[at].text for at in positions)).strip("\n")
    return f"{text}\n" if text else ""


def _name_in(label: str) -> str:
    """The file that a line of prose introduces: the last that it names, unless it goes on to the outcome."""
    found = list(re.finditer(NAME, label))
    if not found or TELLS_OF_OUTPUT.search(label[found[-1].end() :]):
        return ""
    before, after = label[: found[-1].start()], label[found[-1].end() :]
    if re.search(r"(?i)\b(python[\d.]*|pytest|run|running|(output|result)s? (of|from))\b", before[-60:]):
        return ""
    is_bare = len(re.findall(r"\w+", before + after)) <= 3
    is_offered = re.search(r"(?i)\b(save|create|put|call(ed)?|named|contain\w*|contents?|file)\b", label)
    return found[-1][1] if is_bare or is_offered or label.endswith(":") else ""


def _name_of_fence(lines: Sequence[Line], positions: Sequence[int]) -> str:
    if found := re.search(NAME, re.sub(r"^\w+:", "", lines[positions[0]].info)):
        return found[1]
    below = next((line for line in lines[positions[-1] + 1 : positions[-1] + 4] if line.text), None)
    saved = SAVE_IT.search(below.text[:300]) if below and not below.text.endswith(":") else None
    label = label_above(lines, positions[0])
    follows_a_fence = any(line.fence for line in lines[max(0, positions[0] - 4) : positions[0]])
    looks_back = follows_a_fence and SAVE_IT.search(label) and not label.endswith(":")
    return ("" if looks_back else _name_in(label)) or (saved[1] if saved else "")


def _in_fence(lines: Sequence[Line], positions: Sequence[int]) -> Iterator[tuple[str, list[int]]]:
    """One fence may hold several files, each after a comment, a `cat` or a notebook's `%%writefile`."""
    name, terminator = _name_of_fence(lines, positions), ""
    body: list[int] = []
    is_empty = True
    for at in positions:
        text = lines[at].text[:400]
        prompt = PROMPT.match(text)
        typed = text[prompt.end() if prompt else 0 :]
        comment = IN_COMMENT.match(text)
        if terminator:
            if text.strip() == terminator:
                yield name, body
                name, body, terminator = "", [], ""
            else:
                body.append(at)
        elif prompt or HERE_DOCUMENT.match(typed) or WRITTEN.match(text) or (comment and (is_empty or name)):
            if not is_empty:
                yield name, body
            document, found = (
                HERE_DOCUMENT.match(typed),
                LISTED.match(typed) or WRITTEN.match(text) or comment,
            )
            name = document[2] if document else found[1] if found else ""
            body, terminator, is_empty = [], document[1] if document else "", not name
        else:
            body.append(at)
            is_empty = is_empty and not text
    yield name, body


def _indented(lines: Sequence[Line], positions: Sequence[int]) -> Iterator[tuple[str, list[int]]]:
    """Outside a fence, a file is the indented block under its name."""
    name = ""
    body: list[int] = []
    for at in positions:
        text = lines[at].text
        if text.startswith(("    ", "\t")) or (body and not text):
            body.append(at)
        elif text:
            if body:
                yield name, body
            name, body = _name_in(text[-300:]), []
    if body:
        yield name, body


def _unnamed_data(lines: Sequence[Line], positions: Sequence[int], named: Sequence[str]) -> str:
    """A fence of data is the file of its kind that the report names, if there is only one."""
    label, kind = label_above(lines, positions[0]), lines[positions[0]].info
    if kind not in DATA_FENCES:
        commas = {lines[at].text.count(",") for at in positions if lines[at].text}
        is_table = len(commas) == 1 and commas != {0} and not any("(" in lines[at].text for at in positions)
        kind = "csv" if is_table and re.search(r"(?i)\b(data|csv|file|input)\b", label) else ""
    fitting = [name for name in named if kind and name.endswith(f".{kind}")]
    return fitting[0] if len(fitting) == 1 and role_of(label) is Role.UNKNOWN else ""


def find_listings(lines: Sequence[Line], taken: set[int]) -> dict[str, Listing]:
    """The reporter's first version of each file. `taken` are the positions of tracebacks."""
    found: dict[str, Listing] = {}
    named = list({name for line in lines for name in re.findall(NAME, line.text[:400])})[:MAX_FILES]
    for positions in passages(lines):
        first = lines[positions[0]]
        files = list((_in_fence if first.fence else _indented)(lines, positions))
        if first.fence and files == [("", positions)]:
            files = [(_unnamed_data(lines, positions, named), positions)]
        for name, body in files:
            name, kept = name.removeprefix("./"), [at for at in body if at not in taken]
            text = _text(lines, kept)
            is_whole = bool(text) or name.endswith("__init__.py")
            if is_whole and first.by_reporter and is_safe(name) and len(found) < MAX_FILES:
                is_clash = any(f"{a}/".startswith(f"{b}/") for n in found for a, b in ((n, name), (name, n)))
                if not is_clash:
                    found[name] = Listing(name, text, kept)
    return found


def read_beside(folder: Path | None, name: str) -> bytes | None:
    """A plain file in the report's own folder. A stranger's text chooses the name, so no link is followed."""
    if folder is None or "/" in name or not is_safe(name):
        return None
    path = folder / name
    try:
        if path.is_symlink() or not path.is_file():
            return None
        with path.open("rb") as file:
            data = file.read(MAX_BESIDE + 1)
    except OSError as error:
        raise ConfigError(f"{path}: the report names it, but it cannot be read: {error.strerror}.") from error
    if len(data) > MAX_BESIDE:
        raise ConfigError(
            f"{path}: a file beside a report may hold {MAX_BESIDE >> 20} MiB, and this has more. "
            "Cut it down, or move it away."
        )
    return data
