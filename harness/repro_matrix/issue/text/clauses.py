"""Cuts text into clauses, each knowing whether it says that its versions work."""

import re
from dataclasses import dataclass
from itertools import takewhile

from repro_matrix.issue.text.health import health_of
from repro_matrix.issue.text.mentions import VERSION

SENTENCE = re.compile(r"[.;!?](?:\s|$)|[。；！？]")
CONTRAST = re.compile(r"(?i)\b(?:but|while|whereas|however|(?:al)?though|pero|mais|aber|но)\b|但")
COMMA = re.compile(r",(?:\s|$)|[，、]")
TURN = re.compile(r"\band\b|(?<=\))\s|(?<=\d)\s(?=(?:not|[A-Za-z]{2,12}:)\s)|\s(?:[/|–—-]|vs)\s")
MARKS = "[✅✔✓👍❌✗✘👎]"
HAS_VERSION = re.compile(r"\d\.\d")
ONLY_VERSIONS = re.compile(rf" ?(?:(?:and |or )?(?:[A-Za-z][\w-]{{0,40}}[ =]{{1,3}})?v?{VERSION} ?){{1,3}}")
THE_PAST = re.compile(r"(?i)\b(?:before|previous(?:ly)?|used to|until|earlier|older|worked|was|should)\b")
"""In "on 2.0, which worked before", the praise is not for 2.0."""
RUNS_NOW = re.compile(
    r"(?i)\b(?:now|currently|today|(?:I|we)(?: am| are|['’]m|['’]re)? (?:using|running|on|use|run|have))\b"
)


@dataclass(frozen=True)
class Clause:
    text: str
    health: bool | None
    """Whether it says that its versions work."""


def _parts(text: str) -> list[str]:
    """A clause is cut in two where it says both things, as in "fine on 1.2 and wrong on 1.3"."""
    marks_come_first = not HAS_VERSION.search(re.split(MARKS, text)[0])
    at_marks = re.split(f"(?={MARKS})" if marks_come_first else f"(?<={MARKS})", text)
    for parts in (TURN.split(text), at_marks):
        if {True, False} <= {health_of(part) for part in parts if HAS_VERSION.search(part)}:
            return parts
    return [text]


def _brackets_apart(text: str) -> list[str]:
    """A bracket that judges a version of its own, as in "on 2.0 (1.9 was fine)", stands by itself."""
    for bracket in re.finditer(r"\([^()]{1,80}\)", text):
        if HAS_VERSION.search(bracket[0]) and health_of(bracket[0]) is not None:
            return [f"{text[: bracket.start()]} {text[bracket.end() :]}", bracket[0]]
    return [text]


def _clauses(sentence: str) -> list[Clause]:
    """One that does not say how its versions behave takes that from a neighbour, if none disagrees."""
    stretches = [
        [Clause(part, health_of(part)) for text in COMMA.split(stretch) for part in _parts(text)]
        for piece in CONTRAST.split(sentence)
        for stretch in _brackets_apart(piece)
    ]
    complains = any(c.health is False and not HAS_VERSION.search(c.text) for s in stretches for c in s)
    for clauses in stretches:
        for index, clause in enumerate(clauses):
            if clause.health is not None or RUNS_NOW.search(clause.text):
                continue
            remarks = list(
                takewhile(lambda c: not HAS_VERSION.search(c.text), clauses[index + 1 : index + 4])
            )
            if any(remark.health and not THE_PAST.search(remark.text) for remark in remarks):
                clauses[index] = Clause(clause.text, not complains)
            elif index and not remarks and ONLY_VERSIONS.fullmatch(clause.text):
                previous = clauses[index - 1]
                health = previous.health if HAS_VERSION.search(previous.text) else None
                clauses[index] = Clause(clause.text, health)
    return [clause for clauses in stretches for clause in clauses]


def clauses_of(text: str) -> list[Clause]:
    return [clause for sentence in SENTENCE.split(text) for clause in _clauses(sentence)]
