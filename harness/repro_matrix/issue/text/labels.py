"""The words that introduce a block, and whether they call it what was seen or what was wanted."""

import re
from collections.abc import Sequence
from enum import Enum, auto

from repro_matrix.issue.text.health import says_it_works
from repro_matrix.issue.text.report import Line

MAX_LABEL = 300
WANTED = re.compile(
    r"(?<!not )(?<!n't )(?<!not as )(?<!not what I )(?<!than )"
    r"\b(expect(s|ed|ing|ation)?|should(?! not)|ought|want(ed)?|desired|supposed to|hop(ed|ing)|intended"
    r"|(correct|right) (output|result|answer|value|thing|behaviou?r)s?"
    r"|(docs?|documentation) (says?|states?|promises?)|instead of|rather than)\b(?!['’]t)|期望|预期|期待",
    re.IGNORECASE,
)
SEEN = re.compile(
    r"\b(actual(ly)?|observed|got|(I|we) (get|see|obtain)|getting|current(ly)?|wrong|incorrect|unexpected"
    r"|what happen(s|ed)|instead(?! of)|buggy)\b|实际",
    re.IGNORECASE,
)
OUTPUT = re.compile(
    r"\b(outputs?|results?|prints?|printed|gives?|returns?|yields?|produces?|shows?|stdout)\b|输出|结果",
    re.IGNORECASE,
)
ALL_IS_WELL = re.compile(
    r"(?i)(?<!not )\b(all is (well|good)|used to)\b|(?<!not )\bas (expected|it should)\b"
)
CLAUSE_BREAK = re.compile(r"(?i)[.!?] +(?=\w)|\b(?:but|however|whereas|yet)\b")


class Role(Enum):
    SEEN = auto()
    """What the reporter got."""
    WANTED = auto()
    HEALTHY = auto()
    """What a version or a way that works gives."""
    UNKNOWN = auto()


def role_of(label: str) -> Role:
    """The last clause decides, since it leads into the block: "I expected 3, but I get:"."""
    clauses = CLAUSE_BREAK.split(label[-MAX_LABEL:])
    clause = clauses[-1]
    wanted, seen = list(WANTED.finditer(clause)), list(SEEN.finditer(clause))
    denied = re.search(r"(?i)\bnot\b|n['’]t\b", clause)
    if ALL_IS_WELL.search(clause) and not denied:
        return Role.HEALTHY
    if wanted and seen and seen[0].start() < wanted[0].start() and len(clause) - wanted[-1].end() > 30:
        return Role.SEEN  # what was wanted is mentioned in passing
    if wanted and not (seen and "," in clause[wanted[-1].end() : seen[-1].start()]):
        return Role.WANTED
    if says_it_works(clause) and not re.search(r"(?i)\b(wrong|incorrect|before|until|up to)\b", clause):
        return Role.HEALTHY
    return Role.SEEN if seen or OUTPUT.search(clause) else Role.UNKNOWN


def version_in(label: str) -> tuple[int, ...]:
    """The highest that it names, if any."""
    found = re.findall(r"\d{1,6}(?:\.\d{1,6}){1,2}", label)
    return max((tuple(map(int, version.split("."))) for version in found), default=())


def label_above(lines: Sequence[Line], at: int) -> str:
    """The last line of prose above a line or its fence. Empty if another fence lies between."""
    start = lines[at].fence_start if lines[at].fence else at
    for above in range(start - 1, max(-1, start - 6), -1):
        line = lines[above]
        if line.fence or line.post != lines[at].post:
            break
        if text := re.sub(r"</?(details|summary|p|b|code)>", "", line.text[-MAX_LABEL:]).strip():
            return text
    return ""


def is_heading(text: str) -> bool:
    """As Markdown writes one, or a few words alone on a line that say what follows."""
    text = text.strip()
    if re.match(r"#{1,6} |\*\*[^*]{1,80}\*\*:?$", text):
        return True
    is_short = re.fullmatch(r"[A-Z][A-Za-z]*( [A-Za-z]+){0,4} ?[:?]?", text) is not None
    opens = re.match(r"(?i)(expected|actual|observed|current|desired|what|outputs?|results?|got)\b", text)
    return is_short and opens is not None


def headings(lines: Sequence[Line]) -> list[str]:
    """For each line, the heading that it stands under. A title is none."""
    found, heading = [], ""
    for at, line in enumerate(lines):
        if at and line.post != lines[at - 1].post:
            heading = ""
        if not line.fence and is_heading(line.text[:MAX_LABEL]):
            heading = "" if at == 0 and line.text.startswith("# ") else line.text[:MAX_LABEL]
        found.append(heading)
    return found
