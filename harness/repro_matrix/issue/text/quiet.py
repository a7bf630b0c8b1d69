"""Symptoms that raise nothing: a wrong value, a warning, or a command that gives up with a message."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from more_itertools import unique_everseen

from repro_matrix.issue.text.blocks import role_at
from repro_matrix.issue.text.evidence import Evidence
from repro_matrix.issue.text.labels import Role
from repro_matrix.issue.text.script import Script
from repro_matrix.issue.text.symptom import Symptom, affirmed
from repro_matrix.issue.text.values import find_wrong_value
from repro_matrix.issue.text.warned import ABOUT_WARNINGS, IN_A_SENTENCE, ShownWarning
from repro_matrix.issue.text.wrong_value import WrongValue
from repro_matrix.results.observation import Failure

HIDDEN_BY_DEFAULT = ("DeprecationWarning", "PendingDeprecationWarning", "ImportWarning", "ResourceWarning")
SHOW_WARNINGS = 'import warnings; warnings.simplefilter("default")'
GIVES_UP = re.compile(r"(?i)\s{0,8}(?:[\w.-]{1,60}: )?(?:fatal )?error: \S")
DISMISSED = re.compile(
    r"(?i)\b(ignore|ignoring|never mind|apart from|aside from|besides) (the|these|those|some) warnings?\b"
    r"|\bwarnings? (is|are|seems?) (probably )?(unrelated|harmless|irrelevant|fine|expected)"
)
WRONG_VALUE = re.compile(
    r"(?i)\b(wrong|incorrect) (value|result|output|answer)"
    r"|\b(value|result|answer)s? (is|are) (wrong|incorrect)"
)
MAX_SHOWN = 80


def _short(text: str) -> str:
    line = " ".join(text[:1000].split())
    return line if len(line) <= MAX_SHOWN else f"{line[:MAX_SHOWN]}..."


def _described(value: WrongValue) -> str:
    if not value.got:
        return "a wrong value"
    wanted = [
        part
        for each in value.expected[:1]
        for part in each
        if isinstance(part, str) and part not in value.got
    ]
    return f"it prints {_short(value.focus)}" + (f" in place of {_short(wanted[-1])}" if wanted else "")


def _warnings(evidence: Evidence, shown: Sequence[ShownWarning]) -> Iterator[Symptom]:
    """Those that the report is about. Any log may hold others."""
    lines, text = evidence.lines, evidence.text
    roles = ((each, role_at(lines, evidence.headings, each.positions[0])) for each in shown)
    seen = [
        each
        for each, role in roles
        if role in (Role.SEEN, Role.UNKNOWN) and lines[each.positions[0]].by_reporter
    ]
    if not ABOUT_WARNINGS.search(text) or DISMISSED.search(text):
        return
    for each in [each for each in seen if each.category in text] or seen:
        frames = [each.frame] if each.frame else []
        yield Symptom(Failure("warning", each.message, each.category), "the warning that it shows", frames)
    if shown:
        return
    plain = [
        lines[at].text for at in evidence.prose if role_at(lines, evidence.headings, at) is not Role.WANTED
    ]
    told = [found for line in plain for found in IN_A_SENTENCE.finditer(line[:2000]) if affirmed(line, found)]
    for found in sorted(told, key=lambda found: not found["message"])[:1]:
        if found["category"] != "Warning" and not re.search(r"(?i)\b(missing|lacks?|silently)\b", text):
            yield Symptom(
                Failure("warning", (found["message"] or "").strip(' "'), found["category"]), "the text"
            )


def _giving_up(evidence: Evidence) -> Iterator[Symptom]:
    for block in evidence.blocks:
        for line in filter(GIVES_UP.match, block.text.split("\n") if block.role is Role.SEEN else ()):
            yield Symptom(Failure("exit", line.strip()[:500]), "the command's message")


def _showing_warnings(script: Script) -> Script:
    """Python hides some, which the reporter saw because of pytest or a notebook."""
    future = "".join(re.findall(r"(?m)^from __future__ .*\n", script.code))
    code = f"{future}{SHOW_WARNINGS}\n{script.code.replace(future, '', 1)}"
    return replace(script, code=code, added=[*script.added, SHOW_WARNINGS])


def find_quiet_symptoms(
    evidence: Evidence, shown: Sequence[ShownWarning], script: Script | None, has_command: bool
) -> tuple[list[Symptom], Script | None]:
    """With the script, which may have been made to show them."""
    if has_command and (errors := list(_giving_up(evidence))):
        return errors[:1], script
    value, showing = find_wrong_value(evidence, script)
    warnings = list(unique_everseen(_warnings(evidence, shown), lambda symptom: symptom.failure))[:10]
    is_about_value = value and value.got and (value.expected or WRONG_VALUE.search(evidence.text))
    if value and (is_about_value or not warnings):
        return [Symptom(Failure("output", _described(value)), value.evidence, value=value)], showing
    if script and any(symptom.failure.type in HIDDEN_BY_DEFAULT for symptom in warnings):
        script = _showing_warnings(script)
    return warnings, script
