"""Puts together what a report says that its script gave, and what it should have given."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from repro_matrix.issue.text.blocks import Block, role_at
from repro_matrix.issue.text.labels import Role, is_heading, role_of
from repro_matrix.issue.text.printed import Gap, Pattern, is_weak, tokens
from repro_matrix.issue.text.remarks import COMPLAINT, annotated, in_comments
from repro_matrix.issue.text.report import Line
from repro_matrix.issue.text.script import Script
from repro_matrix.issue.text.sessions import Output
from repro_matrix.issue.text.slots import (
    Slot,
    constant_lines,
    labels_of,
    lay_out,
    print_calls,
    shows_a_version,
)
from repro_matrix.issue.text.snippets import Snippet
from repro_matrix.issue.text.syntax import echoed, has_value, is_bare_value, statements
from repro_matrix.issue.text.told import Told, told_in
from repro_matrix.issue.text.wrong_value import WrongValue

MAX_ALTERNATIVES = 20
NOT_ABOUT_OUTPUT = re.compile(
    r"(?i)\b(slow\w*|faster|performance|speed|memory|leaks?|plot\w*|figure|legend|docs|documentation"
    r"|docstring|feature request)\b"
)
ABOUT_SPACING = re.compile(
    r"(?i)\b(white ?space|spac(es|ing)|(mis)?align(ed|ment)|indent\w*|newlines?|commas?)\b"
)
ABOUT_FORM = re.compile(
    r"(?i)\b(d?types?|repr|format\w*|precision|digits|decimals|round\w*|int(eger)?s?|floats?|str(ing)?s?|scalars?"
    r"|lists?|tuples?|quot\w+|(upper|lower) ?case)\b"
)


@dataclass(frozen=True)
class Evidence:
    """All that a report has to say about results."""

    lines: Sequence[Line]
    headings: Sequence[str]
    prose: Sequence[int]
    """The positions of the reporter's sentences."""
    snippets: Sequence[Snippet]
    blocks: Sequence[Block]

    @property
    def text(self) -> str:
        """Without the headings of a form, which every report has."""
        texts = (self.lines[at].text[:2000] for at in self.prose)
        return "\n".join(text for text in texts if text.startswith("# ") or not is_heading(text))

    @property
    def complains(self) -> bool:
        wishes = (at for at in self.prose if role_of(self.headings[at]) is Role.WANTED)
        has_wish = any(
            len(self.lines[at].text.split()) > 2 and not is_heading(self.lines[at].text) for at in wishes
        )
        return (has_wish or bool(COMPLAINT.search(self.text))) and not NOT_ABOUT_OUTPUT.search(self.text)

    def told(self) -> list[Told]:
        return [
            each for at in self.prose for each in told_in(self.lines[at].text, role_of(self.headings[at]))
        ]

    def outputs(self, script: Script) -> tuple[list[Output], list[Output]]:
        """Those that were seen and those that were wanted. The script's own come first."""
        seen: list[Output] = []
        wanted: list[Output] = []
        for snippet in sorted(self.snippets, key=lambda snippet: snippet not in script.snippets):
            role = role_at(self.lines, self.headings, snippet.positions[0])
            if snippet.by_reporter and not (snippet.is_remedy and role is Role.UNKNOWN and seen):
                shown = {output.statement for output in snippet.outputs}
                commented = (each for each in in_comments(snippet.code) if each.statement not in shown)
                outputs = [*snippet.outputs, *commented]
                (wanted if role in (Role.WANTED, Role.HEALTHY) else seen).extend(outputs)
        return seen, wanted


def _same(one: str, other: str) -> bool:
    return tokens(one, loosely=True) == tokens(other, loosely=True)


def _holds(text: str, value: str) -> bool:
    return set(tokens(value, loosely=True)) <= set(tokens(text, loosely=True))


def _told_as_seen(told: Sequence[Told]) -> Told | None:
    """None where the sentences give several values, and do not say which is the wrong one."""
    wanted = [each.value for each in told if each.is_wanted]
    seen = [each for each in told if not each.is_wanted and each.value not in wanted][:MAX_ALTERNATIVES]
    for group in (seen, [each for each in seen if each.is_contrasted]):
        if group and all(_same(each.value, group[0].value) for each in group):
            return max(group, key=lambda each: each.is_printed)
    return None


def _version_in(label: str) -> Version:
    return max(map(Version, re.findall(r"\d{1,6}(?:\.\d{1,6}){1,2}", label)), default=Version("0"))


def _block_as_seen(blocks: Sequence[Block]) -> tuple[Block | None, bool]:
    """And whether that is certain. Of several, it is the one called wrong, or else the newest version's."""
    seen = [block for block in blocks if block.role is Role.SEEN and annotated(block.text).got]
    for group in (seen, [block for block in seen if COMPLAINT.search(block.label)]):
        if group and all(_same(block.text, group[0].text) for block in group):
            return group[0], True
    versions = [_version_in(block.label) for block in seen]
    return (seen[versions.index(max(versions))] if len(set(versions)) > 1 else None), False


def _with(layout: Sequence[Slot | Gap], values: dict[int, str]) -> Pattern:
    """The output, with these values in place of what was seen, by the line of their statement."""
    return [
        part if isinstance(part, Gap) else values.get(part.node.lineno) or part.said.got or Gap.SOME
        for part in layout
    ]


def _from_statements(script: Script, evidence: Evidence, wanted: Sequence[str]) -> WrongValue | None:
    """Where the report shows the output of single statements."""
    seen, right = evidence.outputs(script)
    layout = list(lay_out(script.code, seen))
    slots = [part for part in layout if isinstance(part, Slot)]
    if not (shown := [slot for slot in slots if slot.said.got and not _is_import(slot.node)]):
        return None
    values = {
        part.node.lineno: part.said.expected or part.said.got
        for part in lay_out(script.code, right)
        if isinstance(part, Slot)
    }
    values |= {slot.node.lineno: slot.said.expected for slot in slots if slot.said.expected}
    differing = [slot for slot in shown if values.get(slot.node.lineno, slot.said.got) != slot.said.got]
    marked = differing or [slot for slot in shown if slot.said.is_marked]
    focus, told = (marked or shown)[-1], _told_as_seen(evidence.told())
    naming = [slot for slot in shown if told and _holds(slot.said.got, told.value)]
    if not marked:
        focus = (naming or shown)[-1]
        last = next((node for node in statements(script.code)[::-1] if not _is_aside(node)), focus.node)
        is_result = (
            bool(naming)
            or focus.node.lineno >= last.lineno
            or bool(print_calls([last]) and last.lineno < focus.node.lineno)
        )
        is_seen = (
            focus.is_verbatim or focus.said.is_labelled or naming or not is_weak([focus.said.got]) or wanted
        )
        is_wish = (
            not focus.is_verbatim
            and not naming
            and (told or any(_same(focus.said.got, each) for each in wanted))
        )
        if not is_result or not is_seen or is_wish or not (evidence.complains or wanted):
            return None
    expected = [_with(layout, values)] if differing else []
    for slot in marked or naming or shown[::-1]:
        others = (each for each in wanted if each != slot.said.got)
        expected += [_with(layout, {slot.node.lineno: each}) for each in others]
    keys = [output.statement for output in seen]
    has_rivals = not marked and len(set(seen)) > len(slots) and len(set(keys)) < len(keys)
    return WrongValue(
        _with(layout, {}),
        expected[:MAX_ALTERNATIVES],
        focus.said.got,
        "shown under its statement",
        is_tied=True,
        is_copied=True,
        is_steady=not has_rivals,
        is_literal=focus.is_verbatim,
    )


def _is_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _is_aside(node: ast.stmt) -> bool:
    return _is_import(node) or shows_a_version(node)


def _from_text(evidence: Evidence, wanted: Sequence[str]) -> WrongValue | None:
    """Where the report gives the output as a whole, or tells a value."""
    (block, is_only), told = _block_as_seen(evidence.blocks), _told_as_seen(evidence.told())
    if block and not (told and not _holds(block.text, told.value) and told.is_contrasted):
        said = annotated(block.text)
        wanted = [each for each in (said.expected, *wanted) if each]
        found = WrongValue(
            [said.got], [], said.got, "the output that it shows", is_copied=True, is_steady=is_only
        )
        if said.got in wanted or not (wanted or said.is_marked or evidence.complains):
            return None
    elif told and (wanted or evidence.complains):
        found = WrongValue([told.value], [], told.value, told.evidence, is_copied=told.is_printed)
    elif wanted and evidence.complains:
        found = WrongValue([], [], "", "only the right value is given")
    else:
        return None
    return replace(found, expected=[[each] for each in wanted[:MAX_ALTERNATIVES]])


def _showing_its_result(script: Script, value: WrongValue, evidence: Evidence) -> Script:
    """A script that was pasted from a prompt or a notebook leaves it to them to show values."""
    body = statements(script.code)
    if value.is_tied:
        seen, _ = evidence.outputs(script)
        nodes = [part.node for part in lay_out(script.code, seen) if isinstance(part, Slot)]
        return script.with_code(echoed(script.code, filter(has_value, nodes)))
    last = next((node for node in body[::-1] if not _is_aside(node)), None)
    is_silent = all(map(shows_a_version, print_calls(body)))
    if last and (is_bare_value(last) or (is_silent and has_value(last))):
        return script.with_code(echoed(script.code, [last]))
    if is_silent and isinstance(last, ast.Assign) and isinstance(last.targets[0], ast.Name):
        line = f"print({last.targets[0].id})"
        return replace(script, code=f"{script.code}{line}\n", added=[*script.added, line])
    return script


def find_wrong_value(evidence: Evidence, script: Script | None) -> tuple[WrongValue | None, Script | None]:
    """With the script, which may have been made to show its result."""
    blocks = [annotated(block.text) for block in evidence.blocks if block.role is not Role.SEEN]
    wanted = [said.expected or said.got for said in blocks]
    wanted += [each.value for each in evidence.told() if each.is_wanted]
    wanted = list(dict.fromkeys(filter(None, wanted)))
    value = (_from_statements(script, evidence, wanted) if script else None) or _from_text(evidence, wanted)
    if not value or (not value.expected and ABOUT_SPACING.search(evidence.text)):
        return None, script
    value = replace(value, is_literal=value.is_literal or bool(ABOUT_FORM.search(evidence.text)))
    if not script:
        return value, None
    if value.got and {line.strip() for line in value.focus.split("\n")} <= constant_lines(script.code):
        return None, script
    shown = _showing_its_result(script, value, evidence) if script.is_reporters else script
    is_copied = value.is_copied and script.is_reporters and (value.is_tied or shown.code == script.code)
    is_steady = not script.is_random or bool(re.search(r"(?i)seed|random_state|rng\(\d|key\(\d", script.code))
    return replace(
        value, labels=labels_of(script.code), is_copied=is_copied, is_steady=value.is_steady and is_steady
    ), shown
