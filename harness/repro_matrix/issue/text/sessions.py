"""A session at Python's or IPython's prompt, as a script and what each entry showed."""

import ast
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from repro_matrix.issue.text.report import Line
from repro_matrix.issue.text.syntax import echoed, has_value, key_of, parse, statements

PROMPT = re.compile(r"\s*(?:>>>|In ?\[[\d *]*\]:)(?: |$)")
CONTINUED = re.compile(r"\s*\.{3,5}:?(?: |$)")
OUT = re.compile(r"^\s*Out ?\[\d*\]: ?")
MAGIC = re.compile(r"(?P<indent>\s*)(?:(?P<name>%{1,2}[A-Za-z]\w*)|!(?!=))\s*(?P<rest>.*)")
RUNS_ITS_PYTHON = ("%time", "%timeit", "%prun", "%%time", "%%timeit", "%%capture", "%%prun")
SHOWS_A_VALUE = re.compile(r"repr|displayhook|formatters|pretty")
SENTENCE = re.compile(r"(?:[A-Za-z'’]+[,:]? +){4}|#{1,6} |\*\*|[A-Z][a-z]+( [a-z]+)*:$")


@dataclass(frozen=True)
class Output:
    """What a report shows as the result of one statement."""

    statement: str
    """As `key_of` gives it."""
    text: str
    is_verbatim: bool = True
    """It was copied from a prompt, and not typed from memory."""
    counts_rows: bool = False
    """It is the length of the statement's value, and not the value."""


@dataclass(frozen=True)
class Session:
    code: str
    positions: Sequence[int]
    outputs: Sequence[Output]
    cut_at: str = ""
    """An entry that was left out because it does not parse here, although it did for the reporter."""


@dataclass
class _Entry:
    typed: list[str]
    positions: list[int]
    below: list[int] = field(default_factory=list)


def _entries(lines: Sequence[Line], positions: Sequence[int]) -> list[_Entry]:
    entries: list[_Entry] = []
    for at in positions:
        text = lines[at].text
        if found := PROMPT.match(text):
            entries.append(_Entry([text[found.end() :]], [at]))
        elif entries[-1].positions[-1] == at - 1 and (found := CONTINUED.match(text)):
            entries[-1].typed.append(text[found.end() :])
            entries[-1].positions.append(at)
        else:
            entries[-1].below.append(at)
    return entries


def _without_magics(typed: Sequence[str]) -> Iterator[str]:
    """IPython's own commands go, except for what they do to the Python."""
    for line in typed:
        magic = MAGIC.match(line)
        if not magic:
            yield "" if re.fullmatch(r"[\w.]+\?\??", line) else line
            continue
        name, indent, rest = magic["name"] or "!", magic["indent"], magic["rest"]
        setting = re.fullmatch(r"(\w+)[= ](.*)", rest)
        if name in RUNS_ITS_PYTHON and not name.startswith("%%"):
            yield indent + re.sub(r"^(-[nr] ?\d+ +|-[oq] +)*", "", rest)
        elif name == "%env" and setting:
            yield f"{indent}os.environ[{setting[1]!r}] = {setting[2].strip()!r}"
        elif name.startswith("%%") and name not in RUNS_ITS_PYTHON:
            return  # the rest of the cell is in another language, or is a file
        elif indent:
            yield f"{indent}pass"


def _python_of(entry: _Entry) -> str | None:
    """None for a slip."""
    code = textwrap.dedent("\n".join(entry.typed))
    if isinstance(parse(code), str):
        code = textwrap.dedent("\n".join(_without_magics(entry.typed)))
    return None if isinstance(parse(code), str) else code


def _shown(lines: Sequence[Line], entry: _Entry, taken: set[int]) -> str:
    """Outside a fence, the reporter's own words may follow."""
    texts: list[str] = []
    for at in entry.below:
        text = lines[at].text
        if not lines[at].fence and (SENTENCE.match(text[:200]) or (texts and not text)):
            break
        if at not in taken and (text or texts):
            texts.append(OUT.sub("", text))
    return "\n".join(texts).strip("\n")


def _is_echoed(node: ast.stmt, shown: str, traceback: str, is_last: bool) -> bool:
    """A call with nothing under it gave None, or its value does not matter."""
    if not (isinstance(node, ast.Expr) and has_value(node)):
        return False
    if traceback and not shown:
        return SHOWS_A_VALUE.search(traceback) is not None
    return bool(shown) or is_last


def _merged(entries: Sequence[_Entry]) -> Iterator[tuple[_Entry, str]]:
    """Each with its Python. People also put `>>>` before every line of one statement."""
    index = 0
    while index < len(entries):
        entry, end = entries[index], index + 1
        code = _python_of(entry)
        while end < min(len(entries), index + 50) and not any(entries[end - 1].below[1:]):
            following = entries[end]
            goes_on = re.match(r"\s+\S|(else|elif|except|finally)\b", following.typed[0])
            if code is not None and not (goes_on and entry.typed[0].rstrip().endswith(":")):
                break
            entry = _Entry(
                entry.typed + following.typed, entry.positions + following.positions, following.below
            )
            code, end = _python_of(entry), end + 1
        if code is None:
            index += 1
        else:
            yield entry, code
            index = end


def _first_unread(lines: Sequence[Line], entries: Sequence[_Entry], read: set[int]) -> str:
    """An entry under which the report shows a syntax error was a slip, and is not missed."""
    for entry in entries:
        below = "\n".join(lines[at].text for at in entry.below)
        if entry.positions[0] not in read and not re.search(r"(Syntax|Indentation)Error", below):
            return entry.typed[0].strip()
    return ""


def read_session(lines: Sequence[Line], positions: Sequence[int], taken: set[int]) -> Session:
    """The first position holds a prompt. `taken` are the positions of tracebacks and warnings."""
    entries = _entries(lines, positions)
    merged = list(_merged(entries))
    cut_at = _first_unread(lines, entries, {at for entry, _ in merged for at in entry.positions})
    typed = [(entry, code) for entry, code in merged if not re.fullmatch(r"(exit|quit)(\(\))?", code)]
    last = next((entry for entry, code in typed[::-1] if code.strip()), None)
    parts, outputs = [], []
    for entry, code in typed:
        body, shown = statements(code), _shown(lines, entry, taken)
        traceback = "\n".join(lines[at].text for at in entry.below if at in taken)
        is_silenced = code.rstrip().endswith(";")
        if body and not is_silenced and _is_echoed(body[-1], shown, traceback, entry is last and not taken):
            parts.append(echoed(code, body[-1:]))
        else:
            parts.append(code)
        if body and shown:
            remark = code.split("\n")[(body[-1].end_lineno or 1) - 1].encode()[body[-1].end_col_offset :]
            outputs.append(Output(key_of(body[-1]), shown + remark.decode().lstrip(";")))
    code_positions = [at for entry in entries for at in entry.positions]
    return Session("\n".join(parts).strip(), code_positions, outputs, cut_at)
