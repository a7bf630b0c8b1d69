"""Output as people annotate it: behind `#` or `=>`, with "<- wrong" or "(should be 5)" beside it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from repro_matrix.issue.text.labels import Role, role_of, version_in
from repro_matrix.issue.text.printed import meaningful_lines
from repro_matrix.issue.text.sessions import SENTENCE
from repro_matrix.issue.text.told import looks_like_a_value, told_in

MAX_LINES = 400
ARROW = re.compile(r"\s{0,40}(?:>>>?|[-=]{1,2}>|→|Out ?\[\d*\]:)\s?")
LABEL = re.compile(
    r"""\s{0,40} (?:but\ )? (?:(?:it|this|I)\ )?
    (?: (?:actual|expected|current|correct|desired) (?:\ (?:output|result|value))?
      | outputs? | out | result | prints | returns | gives | got | get | expect
      | should\ (?:be|print|return|give)
    ) \b \ ? [:=]? (?:\ |$)""",
    re.IGNORECASE | re.VERBOSE,
)
REMARK = re.compile(
    r"""(?:^|\s) (?: \# | <[-=]{1,6}(?=\ |[a-z]{4}) | [←❌✗] | \?\? | !! )
    | (?: [,;] | \ -{1,2} | \ \( | \ \ | \ (?=but|instead|expected|should|wrong) ) \s?
      (?= (?:but|got|actual|instead|expected|should|wrong|incorrect|correct|bug|not|ok|fine|as|rather) \b)""",
    re.IGNORECASE | re.VERBOSE,
)
POINTS_AT_IT = re.compile(r"(?i)[?!❌✗←<]|\bbug\b")
COMPLAINT = re.compile(
    r"""(?<!nothing\ ) (?<!not\ ) \b(?: wrong\w* | incorrect\w* | unexpected\w* | (?<!as\ )expect(?:ed|ing)?
      | should(?:n['’]?t)? | ought | instead | nonsense | garbage | mismatch\w* | inconsisten\w+ | disagree\w*
      | differ(?:s|ent|ence)? | twice | duplicat\w+ | missing | lost | loses | drop(?:s|ped) | vanish\w+
      | ignore[sd] | silently | off.by.one | corrupt\w* | swapped | overflows? | surpris\w+ | weird | strange
      | bogus | erroneous\w* )\b
    | (?:\bnot|n['’]t) \ (?:be\ )? (?:equal|match|agree|right|correct|the\ same|preserve|respect|what|sort)
    | 错误 | 不对 | 不一致""",
    re.IGNORECASE | re.VERBOSE,
)


BY_VERSION = re.compile(
    r"(?i)(?:(?:on|in|with) )?(?:[a-z][\w-]{0,40}[ =]{1,2})?v?\d{1,4}\.\d{1,3}(?:\.[\dx]{1,3})?(?:: | -> )"
)


@dataclass(frozen=True)
class Annotated:
    got: str = ""
    expected: str = ""
    is_marked: bool = False
    """A remark says that it is wrong."""
    is_labelled: bool = False
    """It is called an output. Otherwise a comment may give the value that was meant."""


def _by_version(lines: Sequence[str]) -> Sequence[str]:
    """Of `1.9: 5` and `2.0: 4`, the newer is what the report is about."""
    found = [(label, line) for line in lines if (label := BY_VERSION.match(line))]
    if (
        not found
        or len(found) != len(lines)
        or not all(_is_value(line[label.end() :]) for label, line in found)
    ):
        return lines
    if not any(re.search(r"[A-Za-z]|\.\d+\.", label[0]) for label, _ in found):
        return lines  # the script itself may print `0.1: 5`
    label, line = max(found, key=lambda pair: version_in(pair[0][0]))
    return [f"got: {line[label.end() :]}"]


def annotated(text: str) -> Annotated:
    """Its lines are what was seen, until a label says that they are what was expected."""
    parts: dict[bool, list[str]] = {False: [], True: []}
    wanted, is_wanted, is_marked, is_labelled = "", False, False, False
    for whole in _by_version(text.split("\n")[:MAX_LINES]):
        line = whole
        if found := ARROW.match(line):
            line, is_labelled = line[found.end() :], True
        label = LABEL.match(line)
        if label and (not line[label.end() :].strip() or ":" in label[0] or _is_value(line[label.end() :])):
            line, is_wanted = line[label.end() :], role_of(label[0]) is Role.WANTED
            is_labelled = is_labelled or not is_wanted
        if remark := REMARK.search(line[:2000]):
            line, words = line[: remark.start()].rstrip(" ,;"), line[remark.start() :]
            is_fine = role_of(words) is Role.HEALTHY and not COMPLAINT.search(words)
            is_marked = is_marked or (
                not is_fine and bool(COMPLAINT.search(words) or POINTS_AT_IT.search(words))
            )
            for told in (
                told_in(f"it gives 0, {words.strip(' #,;(<-=')}", Role.UNKNOWN) if not is_fine else ()
            ):
                if told.is_wanted:
                    wanted = told.value
                elif is_wanted:
                    parts[False] = [told.value]
        parts[is_wanted].append(line)
    got, expected = ("\n".join(meaningful_lines("\n".join(parts[key]))) for key in (False, True))
    expected = expected or wanted
    return Annotated(got, expected, is_marked or bool(got and expected), is_labelled)


def _is_value(text: str) -> bool:
    return looks_like_a_value(REMARK.split(text[:2000])[0].rstrip(" ,;"))


def looks_like_output(text: str) -> bool:
    """A value or a table, and no sentence."""
    lines = text.split("\n")
    if len(lines) == 1 or looks_like_a_value(text):
        return looks_like_a_value(text)
    return not any(SENTENCE.match(line) for line in lines) and bool(re.search(r"\d|True|False", text))
