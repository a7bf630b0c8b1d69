"""All that a report has to say about results, sorted into what was seen and what was wanted."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from more_itertools import unique_everseen

from repro_matrix.issue.text.blocks import PLACEHOLDER, Block, role_at
from repro_matrix.issue.text.comments import in_comments
from repro_matrix.issue.text.labels import Role, is_heading, role_of, version_in
from repro_matrix.issue.text.printed import same_value, tokens
from repro_matrix.issue.text.remarks import COMPLAINT, annotated
from repro_matrix.issue.text.report import Line
from repro_matrix.issue.text.sessions import Output
from repro_matrix.issue.text.snippets import Snippet
from repro_matrix.issue.text.told import Told, told_in

MAX_VALUES = 20
MAX_SNIPPETS = 200
NOT_ABOUT_OUTPUT = re.compile(
    r"(?i)\b(slow\w*|faster|performance|speed|memory|leaks?|plot\w*|figure|legend|feature request)\b"
    r"|\b(DOC|ENH|PERF|QST):|\bshould (I|we|one)\b|\bhow (do|can|to)\b"
)
RIGHT = (Role.WANTED, Role.HEALTHY)
CHECKBOX = re.compile(r"\s{0,8}[-*] \[[ xX]\]")


@dataclass(frozen=True)
class Outputs:
    """Those of single statements."""

    seen: Sequence[Output]
    wanted: Sequence[Output]
    has_rivals: bool
    """One statement is shown with several outputs, and nothing says which is the wrong one."""


def _form(text: str) -> list[str]:
    return [re.sub(r"[-\d.]+", "0", token) for token in tokens(text[:2000])]


def _rank(label: str) -> tuple[bool, tuple[int, ...]]:
    """Of several outputs, the bug's is the one that is called wrong, or else the newest version's."""
    return COMPLAINT.search(label) is not None, version_in(label)


@dataclass(frozen=True)
class Evidence:
    lines: Sequence[Line]
    headings: Sequence[str]
    prose: Sequence[int]
    """The positions of the reporter's sentences."""
    snippets: Sequence[Snippet]
    blocks: Sequence[Block]
    used: Sequence[Snippet]
    """The snippets that make up the script."""

    @cached_property
    def _own_words(self) -> dict[int, str]:
        """By position. The headings and the checkboxes of a form are in every report."""
        texts = {at: self.lines[at].text[:2000] for at in self.prose}
        is_title = {at for at, text in texts.items() if text.startswith("# ")}
        own = (
            at
            for at, text in texts.items()
            if at in is_title or not (is_heading(text) or CHECKBOX.match(text))
        )
        return {at: re.sub(r"https?://\S+", "", texts[at]) for at in own}

    @cached_property
    def text(self) -> str:
        return "\n".join(self._own_words.values())

    @cached_property
    def complains(self) -> bool:
        """Whether it says that a result is wrong, and not that the code is slow, say."""
        if NOT_ABOUT_OUTPUT.search(self.text.partition("\n")[0]):
            return False
        for at, text in self._own_words.items():
            is_wish = role_of(self.headings[at]) is Role.WANTED and not PLACEHOLDER.fullmatch(text)
            sentences = (each for each in text.split(". ") if not NOT_ABOUT_OUTPUT.search(each))
            if any(is_wish or COMPLAINT.search(each) for each in sentences):
                return True
        return False

    @cached_property
    def told(self) -> list[Told]:
        """In sentences, and in those comments that set one value against another."""
        found = [
            each for at in self.prose for each in told_in(self.lines[at].text, role_of(self.headings[at]))
        ]
        comments = (
            text for snippet in self.used for text in re.findall(r"(?m)^[ \t]{0,40}# (.*)", snippet.code)
        )
        in_each = (list(told_in(comment, Role.UNKNOWN)) for comment in comments)
        return found + [each for told in in_each if any(each.is_contrasted for each in told) for each in told]

    @cached_property
    def told_as_seen(self) -> Told | None:
        """None where the sentences give several values, and do not say which is the wrong one."""
        wanted = {each.value for each in self.told if each.is_wanted}
        seen = [each for each in self.told if not each.is_wanted and each.value not in wanted][:MAX_VALUES]
        for group in (seen, [each for each in seen if each.is_contrasted]):
            if group and all(same_value(each.value, group[0].value) for each in group):
                return max(group, key=lambda each: each.is_printed)
        return None

    @cached_property
    def block_as_seen(self) -> tuple[Block | None, bool]:
        """And whether it is certain that this is the wrong output."""
        seen = [block for block in self.blocks if block.role is Role.SEEN and annotated(block.text).got]
        if not seen:
            return None, False
        # One that has the same form may be the wrong one, although its label does not say so.
        unknown = (block for block in self.blocks if block.role is Role.UNKNOWN)
        seen += [block for block in unknown if _form(block.text) == _form(seen[0].text)]
        seen.sort(key=lambda block: block.positions[0])
        if all(same_value(block.text, seen[0].text) for block in seen):
            return seen[0], True
        *_, second, first = sorted(seen, key=lambda block: _rank(block.label))
        if _rank(first.label) != _rank(second.label):
            return first, _rank(first.label)[0] and not _rank(second.label)[0]
        starts = [snippet.positions[0] for snippet in self.used]
        is_step = any(seen[-2].positions[0] < start < seen[-1].positions[0] for start in starts)
        return (seen[-1], True) if is_step else (None, False)

    @cached_property
    def wanted(self) -> list[str]:
        """The right values, wherever they are not tied to a statement."""
        blocks = [annotated(block.text) for block in self.blocks if block.role in RIGHT]
        values = [said.expected or said.got for said in blocks]
        values += [each.value for each in self.told if each.is_wanted]
        return list(unique_everseen(filter(None, values)))[:MAX_VALUES]

    @cached_property
    def outputs(self) -> Outputs:
        """Where two snippets show one statement, the likelier to be the bug's is taken as seen."""
        own = [snippet for snippet in self.snippets[:MAX_SNIPPETS] if snippet.by_reporter]
        own.sort(key=lambda snippet: (_rank(snippet.label), snippet in self.used), reverse=True)
        seen: list[tuple[Snippet, Output]] = []
        wanted: list[Output] = []
        first: dict[str, tuple[Snippet, Output]] = {}
        has_rivals = False
        for snippet in own:
            role = role_at(self.lines, self.headings, snippet.positions[0])
            shown = {output.statement for output in snippet.outputs}
            commented = [each for each in in_comments(snippet.code) if each.statement not in shown]
            for output in [*snippet.outputs, *commented]:
                if role in RIGHT:
                    wanted.append(output)
                    continue
                rival, its = first.setdefault(output.statement, (snippet, output))
                if rival is snippet or (rival in self.used and snippet in self.used):
                    seen.append((snippet, output))
                elif _rank(rival.label)[0] and not _rank(snippet.label)[0]:
                    wanted.append(output)
                elif its.text != output.text and not snippet.is_remedy:
                    if _rank(rival.label) == _rank(snippet.label):
                        return Outputs([], [], has_rivals=True)
                    has_rivals = True
        seen.sort(key=lambda pair: pair[0].positions[0])
        return Outputs([output for _, output in seen], wanted, has_rivals)
