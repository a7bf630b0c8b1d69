"""Puts together what a report says that its script gave, and what it should have given."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from repro_matrix.issue.text.evidence import MAX_VALUES, Evidence
from repro_matrix.issue.text.printed import Gap, Pattern, same_value, tokens
from repro_matrix.issue.text.remarks import annotated
from repro_matrix.issue.text.script import Script
from repro_matrix.issue.text.slots import (
    Slot,
    constant_lines,
    labels_of,
    last_step,
    lay_out,
    print_calls,
    shows_a_version,
    slots_in,
)
from repro_matrix.issue.text.syntax import echoed, has_value, is_bare_value, statements
from repro_matrix.issue.text.wrong_value import WrongValue

ABOUT_SPACING = re.compile(
    r"(?i)\b(white ?space|spac(es|ing)|(mis)?align(ed|ment)|indent\w*|newlines?|commas?)\b"
)
ABOUT_FORM = re.compile(
    r"(?i)\b(d?types?|repr|format\w*|precision|digits|decimals|round\w*|int(eger)?s?|floats?|str(ing)?s?"
    r"|scalars?|lists?|tuples?|quot\w+|(upper|lower) ?case)\b"
)
BLAMES_THE_FIRST = re.compile(r"(?i)\b(first|former)\b[^.,;]{0,40}\b(wrong|incorrect|should|unexpected)")
COMES_AND_GOES = re.compile(
    r"(?i)\b(sometimes|occasional\w*|randomly|flaky|intermittent\w*|non-?determin\w+|uninitiali[sz]ed"
    r"|(each|every|between) runs?|run to run)\b"
)
SEEDED = re.compile(r"(?i)seed|random_state|rng\(\d|key\(\d")


def _holds(text: str, value: str) -> bool:
    return set(tokens(value, loosely=True)) <= set(tokens(text, loosely=True))


def _pattern(layout: Sequence[Slot | Gap], values: Mapping[int, str]) -> Pattern:
    """The output, with these values in place of what was seen, by the line of their statement."""
    return [
        part if isinstance(part, Gap) else values.get(part.node.lineno) or part.said.got or Gap.SOME
        for part in layout
    ]


def _right_values(script: Script, evidence: Evidence) -> dict[int, str]:
    """By the line of their statement."""
    wanted = slots_in(lay_out(script.code, evidence.outputs.wanted))
    seen = slots_in(lay_out(script.code, evidence.outputs.seen))
    values = {slot.node.lineno: slot.said.expected or slot.said.got for slot in wanted}
    return values | {slot.node.lineno: slot.said.expected for slot in seen if slot.said.expected}


def _is_the_complaint(slot: Slot, script: Script, evidence: Evidence) -> bool:
    """For the last output that is shown, if no remark and no sentence points at any."""
    last = last_step(script.code)
    if last and not slot.node.col_offset and last.lineno > slot.node.lineno:
        return False  # it shows only the input of what goes wrong
    if not slot.is_verbatim:  # a comment may give the value that was meant
        is_wanted = any(same_value(slot.said.got, each) for each in evidence.wanted)
        if is_wanted or evidence.told_as_seen or (slot.said.got == "True" and not slot.said.is_labelled):
            return False
    return evidence.complains or bool(evidence.wanted)


def _from_statements(script: Script, evidence: Evidence) -> WrongValue | None:
    """Where the report shows the output of single statements."""
    layout, right = list(lay_out(script.code, evidence.outputs.seen)), _right_values(script, evidence)
    shown, told = [slot for slot in slots_in(layout) if slot.said.got], evidence.told_as_seen
    differing = [slot for slot in shown if right.get(slot.node.lineno, slot.said.got) != slot.said.got]
    marked = differing or [slot for slot in shown if slot.said.is_marked]
    if not marked and told and (evidence.complains or evidence.wanted):
        marked = [slot for slot in shown if _holds(slot.said.got, told.value)]
    if not marked and not (shown and _is_the_complaint(shown[-1], script, evidence)):
        return None
    expected = [_pattern(layout, right)] if differing else []
    for slot in (marked or shown)[::-1][:MAX_VALUES]:
        others = (value for value in evidence.wanted if value != slot.said.got)
        expected += [_pattern(layout, {slot.node.lineno: value}) for value in others]
    focus = shown[0] if not marked and BLAMES_THE_FIRST.search(evidence.text) else (marked or shown)[-1]
    return WrongValue(
        _pattern(layout, {}),
        expected[:MAX_VALUES],
        focus.said.got,
        "shown under its statement",
        is_tied=True,
        is_copied=True,
        is_steady=not evidence.outputs.has_rivals,
        is_literal=focus.is_verbatim,
        is_verbatim=focus.is_verbatim,
    )


def _ends_in_output(script: Script | None) -> bool:
    """Otherwise what it prints may be only its input or its progress."""
    last = script and last_step(script.code)
    if not script or not last or print_calls([last]) or is_bare_value(last):
        return True
    steps = [node for node in statements(script.code) if not isinstance(node, ast.FunctionDef | ast.ClassDef)]
    return all(map(shows_a_version, print_calls(steps)))


def _from_text(script: Script | None, evidence: Evidence) -> WrongValue | None:
    """Where the report gives the output as a whole, or tells a value."""
    (block, is_certain), told = evidence.block_as_seen, evidence.told_as_seen
    wanted = [*evidence.wanted, *(_right_values(script, evidence).values() if script else ())]
    if block and not (told and told.is_contrasted and not _holds(block.text, told.value)):
        said = annotated(block.text)
        wanted = [value for value in (said.expected, *wanted) if value]
        is_the_complaint = wanted or said.is_marked or (evidence.complains and _ends_in_output(script))
        if said.got in wanted or not is_the_complaint:
            return None
        found = WrongValue([said.got], [], said.got, "the output that it shows", is_copied=True)
        found = replace(found, is_steady=is_certain)
    elif told and (wanted or evidence.complains):
        found = WrongValue([told.value], [], told.value, told.evidence, is_copied=told.is_printed)
        is_ours = script is not None and not re.search(r"(?i)nan|\binf\b|None|\bNA\b", script.code)
        found = replace(found, may_be_within=is_ours and told.value.lower() in ("nan", "inf"))
    elif len(wanted) == 1 and evidence.complains:
        found = WrongValue([], [], "", "only the right value is given")
    else:
        return None
    return replace(found, expected=[[value] for value in wanted[:MAX_VALUES]])


def _showing_its_result(script: Script, value: WrongValue, evidence: Evidence) -> Script:
    """A script that was pasted from a prompt or a notebook leaves it to them to show values."""
    if value.is_tied:
        slots = [
            slot for slot in slots_in(lay_out(script.code, evidence.outputs.seen)) if has_value(slot.node)
        ]
        measured = [slot.node for slot in slots if slot.counts_rows]
        return script.with_code(echoed(script.code, (slot.node for slot in slots), measured))
    last = last_step(script.code)
    is_silent = all(map(shows_a_version, print_calls(statements(script.code))))
    if last and (is_bare_value(last) or (is_silent and has_value(last))):
        return script.with_code(echoed(script.code, [last]))
    if is_silent and isinstance(last, ast.Assign) and isinstance(last.targets[0], ast.Name):
        line = f"print({last.targets[0].id})"
        return replace(script, code=f"{script.code}{line}\n", added=[*script.added, line])
    return script


def find_wrong_value(evidence: Evidence, script: Script | None) -> tuple[WrongValue | None, Script | None]:
    """With the script, which may have been made to show its result."""
    value = (_from_statements(script, evidence) if script else None) or _from_text(script, evidence)
    if not value or (not value.expected and ABOUT_SPACING.search(evidence.text)):
        return None, script
    value = replace(value, is_literal=value.is_literal or bool(ABOUT_FORM.search(evidence.text)))
    if COMES_AND_GOES.search(evidence.text):
        value = replace(value, is_steady=False)
    if not script:
        return value, None
    if value.got and {line.strip() for line in value.focus.split("\n")} <= constant_lines(script.code):
        return None, script
    shown = _showing_its_result(script, value, evidence) if script.is_reporters else script
    is_copied = value.is_copied and script.is_reporters and (value.is_tied or shown.code == script.code)
    is_steady = value.is_steady and (not script.is_random or bool(SEEDED.search(script.code)))
    return replace(value, labels=labels_of(script.code), is_copied=is_copied, is_steady=is_steady), shown
