"""Stretches of Python in a report: fenced, indented, bare, behind prompts, or after `python -c`."""

import ast
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from repro_matrix.issue.text.labels import label_above
from repro_matrix.issue.text.report import Line, indent_of, passages
from repro_matrix.issue.text.sessions import OUT, PROMPT, Output, read_session
from repro_matrix.issue.text.shell import installed_before, under
from repro_matrix.issue.text.syntax import is_literal, key_of, parse, prints, statements

STATEMENT = re.compile(
    r"""(?:import|from|def|class|async|for|while|with|if|assert|raise|del)\ |try:|@\w
    | [\w.\[\]'",*() :-]{0,200}?[^\s=!<>]\ ?(?:[-+*/|&@%^]|//|\*\*)?=[^=] | [\w.\[\]'":, -]{1,200}\(
    | \( | [rf]?(?:\"\"\"|\'\'\')""",
    re.VERBOSE,
)
NUMBERED_PROMPT = re.compile(r"\s*(?:In|Out) ?\[[\d *]*\]:")
"""To Python, `In [1]: x = 2` is an assignment with an annotation."""
SAME_STATEMENT = re.compile(r"(?:else|elif|except|finally)\b|[)\]}]")
UNFINISHED = re.compile(r"never closed|unterminated triple|unexpected EOF|expected an indented block")
ONE_LINER = re.compile(r"\bpython[\d.]* (?:-\w \w+ |-[a-bd-z] )*-c ([\"'].*)")
MEANT_AS_CODE = re.compile(
    r"[\w.]+(, \w+)* = |\w+\.[\w.]+\(|(print|display)\(|print [\w'\"]|(def|class|for|while|with|if|try)\b.*:$"
)
REMEDY = re.compile(r"(?i)\b(fix(es|ed)?|work-?around|instead|solution|this works|is fine)\b")
NAMES_OUTPUT = re.compile(
    r"(?i)^[#* ]{0,9}(expected|actual)\b[\w *:]{0,20}$|\b(outputs?|results?|prints|gives|get|got)[ *:]{0,4}$"
)
MAX_PARSED = 4 * 2**20
"""Characters, over all attempts: text that only looks like code is tried again from each line."""


@dataclass(frozen=True)
class Snippet:
    code: str
    positions: Sequence[int]
    form: str
    by_reporter: bool
    cut_at: str = ""
    """The line after it, if that looks like code and does not parse."""
    is_remedy: bool = False
    """It is introduced as a fix or a workaround."""
    outputs: Sequence[Output] = ()
    """What stands under its statements, other than comments."""
    label: str = ""
    """The line of prose that introduces it."""

    @property
    def is_only_values(self) -> bool:
        """Whether it may be output, such as `array([1, 2])`, that happens to parse."""
        return all(isinstance(node, ast.Expr) and not prints(node) for node in statements(self.code))

    @property
    def is_called_output(self) -> bool:
        """Whether it only holds values, such as `loss = 0.3`, and the words above call it output."""
        if self.form == "prompts" or self.outputs or not NAMES_OUTPUT.search(self.label):
            return False
        body = statements(self.code)
        is_labelled = all(isinstance(node, ast.Assign) and is_literal(node.value) for node in body)
        return is_labelled or self.is_only_values


def _acts(tree: ast.Module) -> bool:
    """`numpy==1.26` and `Error(fatal)` parse too, but the one is a pin and the other has no use."""
    return any(
        not isinstance(node, ast.Expr | ast.AnnAssign)
        or isinstance(node.value, ast.Call | ast.Subscript | ast.Attribute | ast.BinOp | ast.Await)
        or (isinstance(node, ast.AnnAssign) and node.value)
        for node in tree.body
    )


def _only_marks_output(texts: Sequence[str]) -> bool:
    """Some people put `>>>` before what a script printed."""
    marked = (text[found.end() :] for text in texts if (found := PROMPT.match(text)))
    return all(re.match(r"[-\d\[({'\"]|(array|tensor)\(|(True|False|None|nan)\b", text) for text in marked)


class _Finder:
    def __init__(self, lines: Sequence[Line], taken: set[int]) -> None:
        self._lines = lines
        self._taken = taken
        self._budget = MAX_PARSED

    def _snippet(self, code: str, positions: Sequence[int], form: str, cut_at: str = "") -> Snippet:
        above = (line.text for line in self._lines[max(0, positions[0] - 4) : positions[0]][::-1])
        is_remedy = REMEDY.search(next(filter(None, above), "")[:300]) is not None
        by_reporter, label = self._lines[positions[0]].by_reporter, label_above(self._lines, positions[0])
        return Snippet(code.strip("\n") + "\n", positions, form, by_reporter, cut_at, is_remedy, label=label)

    def _code(self, positions: Sequence[int]) -> str:
        """Lines of a string that start further left keep their place."""
        texts = [self._lines[at].text for at in positions]
        margin = next((text[: indent_of(text)] for text in texts if text), "")
        return "\n".join(text.removeprefix(margin) for text in texts)

    def _parse(self, code: str) -> ast.Module | str:
        self._budget -= len(code) + 100
        return parse(code) if self._budget > 0 else "too much"

    def passage(self, positions: Sequence[int]) -> Iterator[Snippet]:
        texts = [self._lines[at].text for at in positions]
        for at, text in zip(positions, texts, strict=True):
            if found := ONE_LINER.search(text[:2000]):
                yield from self._one_liner(found[1], at)
        free = [at for at in positions if at not in self._taken]
        may_be_whole = self._lines[positions[0]].fence and free and not any(map(NUMBERED_PROMPT.match, texts))
        whole = self._parse(self._code(free)) if may_be_whole else ""
        if isinstance(whole, ast.Module):
            yield from [self._snippet(self._code(free), free, "fenced")] * _acts(whole)
        elif any(map(PROMPT.match, texts)) and not _only_marks_output(texts):
            first = next(at for at in positions if PROMPT.match(self._lines[at].text))
            yield from self._bare([at for at in positions if at < first])
            yield from self._prompted([at for at in positions if at >= first])
        else:
            yield from self._with_outputs(list(self._bare(positions)), positions)

    def _with_outputs(self, snippets: Sequence[Snippet], positions: Sequence[int]) -> Iterator[Snippet]:
        """In a fence, the lines between two stretches of code may be what the first one printed."""
        ends = [*(snippet.positions[0] for snippet in snippets[1:]), positions[-1] + 1]
        for snippet, end in zip(snippets, ends, strict=False):
            below = [at for at in range(snippet.positions[-1] + 1, end) if at not in self._taken]
            text, tree = "\n".join(self._lines[at].text for at in below).strip("\n"), parse(snippet.code)
            if (
                text
                and self._lines[positions[0]].fence
                and isinstance(tree, ast.Module)
                and not snippet.cut_at
            ):
                yield replace(snippet, outputs=[Output(key_of(tree.body[-1]), text, is_verbatim=False)])
            else:
                yield snippet

    def _one_liner(self, text: str, at: int) -> Iterator[Snippet]:
        words = shlex.shlex(text, posix=True)
        words.whitespace_split, words.commenters = True, ""
        words.whitespace += "`"
        try:
            code = words.get_token() or ""
        except ValueError:
            return
        if isinstance(self._parse(code), ast.Module):
            snippet, body = self._snippet(code, [at], "a command"), statements(code)
            shown = "\n".join(
                self._lines[n].text for n in under(self._lines, at) if n not in self._taken
            ).strip()
            outputs = [Output(key_of(body[-1]), shown)] if shown and body else []
            yield replace(snippet, outputs=outputs, label=installed_before(self._lines, at) or snippet.label)

    def _prompted(self, positions: Sequence[int]) -> Iterator[Snippet]:
        session = read_session(self._lines, positions, self._taken)
        if session.code or session.cut_at:
            snippet = self._snippet(session.code, session.positions, "prompts", session.cut_at)
            yield replace(snippet, outputs=session.outputs)

    def _statement_end(self, positions: Sequence[int], start: int) -> int | None:
        """The index after the statement that begins at this one, if one does."""
        texts, opening = self._lines, self._lines[positions[start]].text
        for end in range(start + 1, len(positions) + 1):
            following = texts[positions[end]].text if end < len(positions) else None
            last = following is None or positions[end] in self._taken
            self._budget -= 1
            if self._budget < 0:
                return None
            if following is not None and not last:
                deeper = indent_of(following) > indent_of(opening)
                if not following or deeper or SAME_STATEMENT.match(following.lstrip()):
                    continue
            code = self._code(positions[start:end])
            tree = self._parse(code)
            if isinstance(tree, ast.Module):
                return end if _acts(tree) else None
            decorating = code.rstrip().rpartition("\n")[2].startswith("@")
            if last or not (decorating or UNFINISHED.search(tree)):
                return None
        return None

    def _bare(self, positions: Sequence[int]) -> Iterator[Snippet]:
        run: list[int] = []
        index = 0
        while index <= len(positions):
            at = positions[index] if index < len(positions) else None
            text = "-" if at is None or at in self._taken else self._lines[at].text.strip()
            end = (
                self._statement_end(positions, index)
                if STATEMENT.match(text) and not OUT.match(text)
                else None
            )
            if (
                end
                and run
                and indent_of(self._lines[positions[index]].text) != indent_of(self._lines[run[0]].text)
            ):
                yield self._snippet(self._code(run), run, "bare")
                run = []
            if end:
                run += positions[index:end]
            elif run and at is not None and self._lines[at].fence and text.startswith("#"):
                run.append(at)
            elif run and text and not text.startswith(("!", "%", "# ")):
                cut_at = text if MEANT_AS_CODE.match(text[:300]) else ""
                yield self._snippet(self._code(run), run, "bare", cut_at)
                run = []
            index = end or index + 1


def find_snippets(lines: Sequence[Line], taken: set[int]) -> list[Snippet]:
    """`taken` are the positions of lines that belong to a traceback."""
    finder = _Finder(lines, taken)
    return [snippet for positions in passages(lines) for snippet in finder.passage(positions)]
