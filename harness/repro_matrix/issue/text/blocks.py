"""Blocks of output that stand apart from the code: in a fence, under a command, or under a heading."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from repro_matrix.issue.text.commands import Typed
from repro_matrix.issue.text.labels import Role, is_heading, label_above, role_of
from repro_matrix.issue.text.remarks import looks_like_output
from repro_matrix.issue.text.report import Line, passages
from repro_matrix.issue.text.sessions import PROMPT, SENTENCE
from repro_matrix.issue.text.shell import PROMPT as SHELL_PROMPT
from repro_matrix.issue.text.shell import under

NO_RESULT = re.compile(
    r"(?i)\b(versions?|environment|install\w*|system|conda|pip|platform|config\w*|traceback"
    r"|input|data(set)?)\b"
)
"""In a label: what follows is something else."""
MAY_HOLD_OUTPUT = re.compile(r"(?i)\b(error message|logs?|description|describe)\b")
"""In a heading of a form: people also paste their output here."""
PLACEHOLDER = re.compile(
    r"(?i)\W*(no response|n/?a|none\.|nothing\b.*|no (error|output|exception)s?\b.*|)\W*"
)


@dataclass(frozen=True)
class Block:
    text: str
    role: Role
    label: str
    positions: Sequence[int]


def _role(label: str, heading: str) -> Role:
    """A label outweighs the heading above it, unless it only says "output"."""
    role, section = role_of(label), role_of(heading)
    is_plain = not re.search(r"(?i)\b(but|however|instead|actual\w*|got|current\w*|I get)\b", label)
    return section if role is Role.UNKNOWN or (section is Role.WANTED and is_plain) else role


def role_at(lines: Sequence[Line], headings: Sequence[str], at: int) -> Role:
    return _role(label_above(lines, at), headings[at])


def _in_prose(lines: Sequence[Line], positions: Sequence[int], used: set[int]) -> Iterator[list[int]]:
    """Runs of lines that are not sentences."""
    run: list[int] = []
    for at in positions:
        text = lines[at].text[:300]
        is_prose = (
            SENTENCE.match(text) or is_heading(text) or re.search(r"[a-z]{2}[.:?]$|^\s*(</?\w+>|[-*] )", text)
        )
        if text and at not in used and not is_prose:
            run.append(at)
        elif run:
            yield run
            run = []
    if run:
        yield run


def _block(lines: Sequence[Line], positions: Sequence[int], role: Role, label: str) -> Block:
    text = textwrap.dedent("\n".join(lines[at].text for at in positions)).strip("\n")
    return Block(text.strip("`") if "\n" not in text else text, role, label, positions)


def _judged(lines: Sequence[Line], run: Sequence[int], heading: str, follows_code: bool) -> Block | None:
    """None if these lines are no output."""
    label = label_above(lines, run[0])
    block = _block(lines, run, _role(label, heading), label)
    if PLACEHOLDER.fullmatch(block.text[:300]):
        return None
    if is_heading(label) and MAY_HOLD_OUTPUT.search(label):
        return replace(block, role=Role.SEEN) if looks_like_output(block.text) else None
    is_other = NO_RESULT.search(label if is_heading(label) or len(label) < 40 else label[-25:])
    if is_other and block.role is not Role.HEALTHY and not re.search(r"\d|(?i:expect|actual)", label):
        return None
    if not (lines[run[0]].fence or lines[run[0]].text.startswith("    ") or looks_like_output(block.text)):
        return None
    if block.role is Role.UNKNOWN and follows_code and not label:
        return replace(block, role=Role.SEEN)
    return block


def find_blocks(
    lines: Sequence[Line], headings: Sequence[str], code: set[int], taken: set[int], typed: Typed | None
) -> Iterator[Block]:
    """`code` are the positions of the script and its files, and `taken` those of tracebacks and the like."""
    used = code | taken
    below = [
        at for end in (typed.positions[-1:] if typed else ()) for at in under(lines, end) if at not in used
    ]
    if any(lines[at].text for at in below):
        yield _block(lines, below, Role.SEEN, "")
    follows_code = False
    for positions in passages(lines):
        first, texts = lines[positions[0]], [lines[at].text for at in positions]
        is_program = not code.isdisjoint(positions)
        has_prompts = any(PROMPT.match(text) or SHELL_PROMPT.match(text) for text in texts)
        if first.fence:
            runs = [] if is_program or has_prompts else [[at for at in positions if at not in taken]]
        else:
            runs = [] if has_prompts and is_program else list(_in_prose(lines, positions, used))
        for run in runs if first.by_reporter else ():
            if run and (block := _judged(lines, run, headings[run[0]], follows_code)):
                yield block
        if any(texts):
            follows_code = is_program and bool(first.fence)
