"""Values that a report tells in sentences: "it returns 4", "this should be `[1, 2]`"."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from repro_matrix.issue.text.labels import Role, role_of
from repro_matrix.issue.text.mentions import quoted

MAX_WIDTH = 2000
WORDS = r"True|False|None|(?i:-?inf|nan|nat)|<NA>|null"
SCALAR = rf"-?\d{{1,30}}(?:\.\d{{0,30}}\d)?(?:e[+-]?\d{{1,3}})?|{WORDS}"
AFTER_A_SCALAR = (
    r"(?=$|[,;:!?)]|\.(?!\d)| [-–—(<]| (?:and|as|at|because|but|for|here|however|if|in|instead|not|now|on"
    r"|only|rather|since|so|though|too|under|when|whereas|which|while|with|without)\b)"
)
"""A number before any other word counts something, as in "returns 3 rows"."""
QUOTED = re.compile(r"""`{1,3}([^`\n]{1,500})`{1,3}|("[^"\n]{1,80}"|'[^'\n]{1,80}')""")
BARE_SCALAR = re.compile(rf"({SCALAR})(?:(?<=[Nn][Aa][Nn])s)?\*{{0,2}}{AFTER_A_SCALAR}")
OPENING = re.compile(rf"(?:[\w.]{{1,30}}\()?[\[({{]{{0,9}}(?<=[\[({{]) ?(?:[-\d'\"\]]|{WORDS})")
FILLER = re.compile(
    r"(?:[\s:=*]|\b(?:me|us|back|just|only|simply|always|now|still|exactly|actually|instead|an?|the|of|to|is|was"
    r"|be|been|get|getting|see|seeing|value|result|output|answer|number|string"
    r"|list|array|tensor|empty|wrong|incorrect|equal)\b){0,16}",
    re.IGNORECASE,
)
CUE = re.compile(
    r"""\b(?: (?P<wanted> expect(?:ed|s|ing)?(?:\ (?:it|this|that|them|behaviou?r|`[^`\n]{1,80}`))?
                | (?:should|ought\ to|must|supposed\ to)(?:\ have)?(?:\ be(?:en)?|\ equal)
                | (?:correct|right|true)\ (?:answer|result|value|output) | wanted
                | instead\ of | rather\ than | (?<=,\ )not | (?<=and\ )not | should\ have )
            | (?P<printed> print(?:s|ed|ing)? | outputs? | displays? | shows? )
            | (?P<seen> got | gets? | getting | return(?:s|ed|ing)? | gives? | gave | yields? | produces?
                | evaluates\ to | results?\ in | comes?\ out\ as | came\ out\ as | becomes? | obtain(?:ed)?
                | result | answer | actual | observed | (?:I|we)\ see | seeing | reports? )
            | (?P<plain> is | was | are | equals )
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)
CONTRAST = re.compile(
    r"(?i)[,;]? ?\(?(instead of|rather than|not|(but|and|when|while) (it |I )?(should|would|expect\w*))\b"
)
IS_RIGHT = re.compile(
    r"(?i),? (\(|\(?(which is|that is|as) )(the )?(what (I|we) )?(would )?(expect|correct|right|want)"
)
WISHED = re.compile(
    r"(?i)(\b(should|ought|must|supposed|expect\w*|would|used to|not|never)\b|n['’]t\b)[^,;]*$"
)
CLAUSE_BREAK = re.compile(
    r"(?i)[.!?;] |\b(?:but|however|whereas|while|yet|and (?=I|it|got))\b|, (?=got|I|actual)"
)
LOOKS_LIKE_A_VALUE = re.compile(
    rf"(?:{SCALAR})(?:[\s,]+(?:{SCALAR}))*\.?$|[\[({{<].*[\])}}>]$|b?'.*'$|b?\".*\"$"
    r"|[\w.]{1,40}\((?:[-\d\[('\"]|nan|inf|True|False).*\)$|(?:\w+\.)?(?:u?int|b?float|complex)\d+$|object$",
    re.DOTALL,
)


@dataclass(frozen=True)
class Told:
    value: str
    is_wanted: bool
    evidence: str
    is_printed: bool = False
    """The sentence says that this is printed, and not only that it is the value of something."""
    is_contrasted: bool = False
    """It is set against what was wanted."""


def looks_like_a_value(text: str) -> bool:
    return LOOKS_LIKE_A_VALUE.match(text.strip()[:MAX_WIDTH]) is not None


def _bracket_end(text: str, start: int) -> int | None:
    depth = 0
    for position, character in enumerate(text[start : start + 500], start):
        if character in "([{":
            depth += 1
        elif character in ")]}":
            depth -= 1
            if not depth:
                return position + 1
    return None


def _value_at(text: str, start: int) -> tuple[str, int]:
    """The value that follows, after such words as "the result is", and where it ends. Empty for none."""
    filler = FILLER.match(text, start)
    assert filler
    start = filler.end()
    if found := QUOTED.match(text, start) or BARE_SCALAR.match(text, start):
        value = found[found.lastindex or 0].strip()
        return (value[1:-1] if re.fullmatch(rf'"({WORDS})"', value) else value), found.end()
    end = _bracket_end(text, start) if OPENING.match(text, start) else None
    return (text[start:end], end) if end else ("", start)


def _is_code(value: str) -> bool:
    """`df.sum()` and `foo_bar` name things. They are not results."""
    is_named = re.fullmatch(r"[A-Za-z_][\w.]*(\(.*\))?|[\w.]+(Error|Exception|Warning)\b.*", value)
    return bool(is_named or re.fullmatch(r"\d+(\.\d+){2,}", value)) and not looks_like_a_value(value)


def told_in(line: str, section: Role) -> Iterator[Told]:
    """`section` is what the heading above says of it."""
    line, reached = line[:MAX_WIDTH], 0
    for cue in CUE.finditer(line):
        value, end = _value_at(line, cue.end())
        if not value or cue.start() < reached:
            continue
        before, after = CLAUSE_BREAK.split(line[: cue.start()][-200:]), line[end:][:200]
        is_contrasted = CONTRAST.match(after) is not None
        opposes = cue["wanted"] and re.match(r"(?i)instead|rather|not", cue["wanted"])
        if opposes and not reached:
            continue  # as in "I pass 3 instead of 4"
        is_printed = cue["printed"] and not re.match(r" (of|from)\b", line[cue.end() :])
        if _is_code(value) and not (is_contrasted or opposes or is_printed):
            continue
        clause = f"{before[-1]} {CLAUSE_BREAK.split(after)[0]}"
        turned = len(before) > 1 or re.search(
            r"(?i)\b(instead|actual|got\b|currently|now\b)", clause + cue[0]
        )
        is_wanted = bool(
            cue["wanted"]
            or WISHED.search(before[-1])
            or IS_RIGHT.match(after)
            or (reached and re.search(r"\b(while|whereas)\b", line[reached : cue.start()]))
            or (role_of(clause) is Role.HEALTHY and not is_contrasted)
            or (section is Role.WANTED and not turned and not is_contrasted)
        )
        if cue["plain"] and not (is_contrasted or re.search(r"(?i)\b(but|actual\w*)\b", line[: cue.start()])):
            continue
        reached = end
        evidence = quoted(line[cue.start() : end])
        yield Told(value, is_wanted, evidence, bool(is_printed), is_contrasted)
