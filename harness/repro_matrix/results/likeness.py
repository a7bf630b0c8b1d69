"""Whether two failures are the same one, although its words drift between releases."""

import re
from difflib import SequenceMatcher

from repro_matrix.results.observation import Failure

ENOUGH = 0.7
"""The share of the shorter message's words that the longer must hold."""
ENOUGH_TO_CROSS_TYPES = 4
"""A class may be renamed. Then the message must be whole, and have this many words."""
NOISE = re.compile(
    r"""
    0x[0-9a-fA-F]+                            # an address
    | (?:[A-Za-z]:)?(?:[\w.~+-]*[/\\]){2,}[\w.+-]*  # a path
    | \{\{.*?\}\}                             # the name of a node in a graph
    | (?<=[a-z])[vV]\d+\b                     # an operation's version: AddV2
    | (?<![\w.])\d[\w.]*                      # a number or a version
    """,
    re.VERBOSE,
)
INCIDENTAL = re.compile(
    r"""
    \.?\ Did\ you\ (?:mean|forget\ to\ import)\b.*       # printed by Python, but not in the message
    | (?<=[a-z])_\d+\b                                  # a layer's serial number
    | (?<=[('"])(?:[A-Za-z]:|~)?[/\\][^'"()\n]{1,300}   # an enclosed path, which may hold spaces
    """,
    re.VERBOSE,
)
COUNT = re.compile(r"(?<![\w.:/-])\d{1,6}(?![\w/-]|\.\d)")
OF_THE_MOMENT = re.compile(
    r"(?i)\b(memory|allocate|errno|winerror|line|pid|process|worker|rank|port|version|seconds)\b"
)
WORDS_PER_SLIP = 10
WORD = re.compile(r"""['"`](?P<name>[A-Za-z_][\w.]*)['"`]|\w+""")


def headline(message: str) -> str:
    """The line that says what went wrong. The rest is advice, or a stack."""
    lines = [line.strip() for line in message.splitlines() if line.strip()] or [""]
    wrapped = [line for line in lines[1:] if re.match(r"[\w.]*(Error|Exception)\w*: ", line)]
    if wrapped:
        return wrapped[-1]
    return f"{lines[0]} {lines[-1]}" if lines[0].endswith(":") and len(lines) > 1 else lines[0]


def _words(message: str) -> list[str]:
    """A quoted name keeps a quote, and loses its module: those move."""
    found = WORD.finditer(NOISE.sub(" ", headline(message)[:1000]))
    return [f"'{w['name'].rpartition('.')[2].strip('_')}" if w["name"] else w[0].lower() for w in found]


def _shared(one: list[str], other: list[str]) -> float:
    if not (one and other):
        return float(one == other)
    first, second = sorted([one, other])  # the matcher's answer depends on the order
    matcher = SequenceMatcher(None, first, second, autojunk=False)
    for change, a, b, c, d in matcher.get_opcodes():
        if change == "replace" and all(any(w[0] == "'" for w in side) for side in (first[a:b], second[c:d])):
            return 0.0  # the same sentence about another name is another failure
    return sum(block.size for block in matcher.get_matching_blocks()) / min(len(one), len(other))


def same_failure(one: Failure, other: Failure) -> bool:
    """A field that either lacks matches anything, since earlier releases stored fewer."""
    if (one.kind, one.signal) != (other.kind, other.signal):
        return False
    if one.kind == "output":
        return one.assertion == other.assertion
    if one.kind not in ("exception", "warning"):
        return one.status == other.status or None in (one.status, other.status)
    if one.type == other.type == "AssertionError":  # its message holds the wrong value, which varies
        if one.assertion and other.assertion:
            return one.assertion == other.assertion
        if one.asserted_at and other.asserted_at:
            return one.asserted_at == other.asserted_at
    ours, theirs = _words(one.message), _words(other.message)
    if one.type == other.type:
        return _shared(ours, theirs) >= ENOUGH
    return min(len(ours), len(theirs)) >= ENOUGH_TO_CROSS_TYPES and _shared(ours, theirs) == 1


def repeats(reported: str, observed: str) -> bool:
    """Whether a message is the one in a report, which may have cut it short.

    Stricter than `same_failure`: the releases are meant to be the same, so no word may change.
    """
    ours, theirs = (_words(INCIDENTAL.sub("", text)) for text in (reported, observed))
    if not (ours and theirs):
        return headline(reported) == headline(observed)
    missing = 0
    for change, a, b, c, d in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
        if change == "replace" and "".join(ours[a:b]) != "".join(theirs[c:d]):
            return False
        if change == "insert" and 0 < a < len(ours) and len(ours) < WORDS_PER_SLIP * (d - c):
            return False
        missing += b - a if change == "delete" else 0
    return missing <= len(ours) // WORDS_PER_SLIP


def same_counts(reported: str, observed: str) -> bool:
    """Whether the small whole numbers agree, as far as both go. Those of a machine or a moment need not."""
    ours, theirs = (headline(INCIDENTAL.sub("", text))[:1000] for text in (reported, observed))
    if OF_THE_MOMENT.search(ours):
        return True
    return all(a == b for a, b in zip(COUNT.findall(ours), COUNT.findall(theirs), strict=False))


def stable_part(message: str) -> str:
    """The longest stretch of its headline that holds no number, address or path."""
    stretches = (part.strip(" '\"[]():") for part in NOISE.split(headline(message)[:1000]))
    return max((part for part in stretches if part in message), key=len, default="")
