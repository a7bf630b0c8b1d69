"""Stretches of Python in a report: fenced, indented, bare, behind prompts, or after `python -c`."""

import ast
import re
import shlex
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from repro_matrix.issue.text.report import Line, indent_of

PROMPT = re.compile(r"\s*(?:>>>|In ?\[\d*\]:)(?: |$)")
CONTINUED = re.compile(r"\s*\.\.\.:?(?: |$)")
STATEMENT = re.compile(
    r"""(?:import|from|def|class|async|for|while|with|if|assert|raise|del)\ |try:|@\w
    | [\w.\[\]'",*() :-]{1,200}?[^\s=!<>]\ ?(?:[-+*/|&@%^]|//|\*\*)?=[^=] | [\w.\[\]'":, -]{1,200}\(
    | \( | [rf]?(?:\"\"\"|\'\'\')""",
    re.VERBOSE,
)
SAME_STATEMENT = re.compile(r"(?:else|elif|except|finally)\b|[)\]}]")
UNFINISHED = re.compile(r"never closed|unterminated triple|unexpected EOF|expected an indented block")
ONE_LINER = re.compile(r"\bpython[\d.]* (?:-\w \w+ |-[a-bd-z] )*-c ([\"'].*)")
MEANT_AS_CODE = re.compile(r"[\w.]+(, \w+)* = |\w+\.[\w.]+\(|print\(|(def|class|for|while|with|if|try)\b.*:$")
REMEDY = re.compile(r"(?i)\b(fix(es|ed)?|work-?around|instead|solution|this works|is fine)\b")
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


def parse(code: str) -> ast.Module | str:
    """The tree, or why there is none."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return str(error)


def _acts(tree: ast.Module) -> bool:
    """`numpy==1.26` and `Error(fatal)` parse too, but the one is a pin and the other has no use."""
    return any(
        not isinstance(node, ast.Expr | ast.AnnAssign)
        or isinstance(node.value, ast.Call | ast.Subscript | ast.Attribute | ast.BinOp | ast.Await)
        or (isinstance(node, ast.AnnAssign) and node.value)
        for node in tree.body
    )


class _Finder:
    def __init__(self, lines: Sequence[Line], taken: set[int]) -> None:
        self._lines = lines
        self._taken = taken
        self._budget = MAX_PARSED

    def _snippet(self, code: str, positions: Sequence[int], form: str, cut_at: str = "") -> Snippet:
        above = (line.text for line in self._lines[max(0, positions[0] - 4) : positions[0]][::-1])
        is_remedy = REMEDY.search(next(filter(None, above), "")[:300]) is not None
        return Snippet(
            code.strip("\n") + "\n", positions, form, self._lines[positions[0]].by_reporter, cut_at, is_remedy
        )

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
        whole = self._parse(self._code(free)) if self._lines[positions[0]].fence and free else ""
        if isinstance(whole, ast.Module):
            yield from [self._snippet(self._code(free), free, "fenced")] * _acts(whole)
        elif any(map(PROMPT.match, texts)):
            first = next(at for at in positions if PROMPT.match(self._lines[at].text))
            yield from self._bare([at for at in positions if at < first])
            yield from self._prompted([at for at in positions if at >= first])
        else:
            yield from self._bare(positions)

    def _one_liner(self, text: str, at: int) -> Iterator[Snippet]:
        words = shlex.shlex(text, posix=True)
        words.whitespace_split, words.commenters = True, ""
        words.whitespace += "`"
        try:
            code = words.get_token() or ""
        except ValueError:
            return
        if isinstance(self._parse(code), ast.Module):
            yield self._snippet(code, [at], "a command")

    def _prompted(self, positions: Sequence[int]) -> Iterator[Snippet]:
        entries: list[list[str]] = []
        used: list[int] = []
        for at in positions:
            text = self._lines[at].text
            if found := PROMPT.match(text):
                entries.append([text[found.end() :]])
            elif used[-1] == at - 1 and (found := CONTINUED.match(text)):
                entries[-1].append(text[found.end() :])
            else:
                continue
            used.append(at)
        code = "\n".join(line for entry in entries for line in entry)
        if not isinstance(self._parse(code), ast.Module):  # a slip, or one of IPython's magics
            typed = (textwrap.dedent("\n".join(entry)) for entry in entries)
            code = "\n".join(entry for entry in typed if isinstance(self._parse(entry), ast.Module))
        if code := re.sub(r"(?m)^(exit|quit)\(\)$", "", code).strip():
            yield self._snippet(code, used, "prompts")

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
            end = self._statement_end(positions, index) if STATEMENT.match(text) else None
            if (
                end
                and run
                and indent_of(self._lines[positions[index]].text) != indent_of(self._lines[run[0]].text)
            ):
                yield self._snippet(self._code(run), run, "bare")
                run = []
            if end:
                run += positions[index:end]
            elif run and text and not text.startswith(("!", "%", "# ")):
                cut_at = text if MEANT_AS_CODE.match(text[:300]) else ""
                yield self._snippet(self._code(run), run, "bare", cut_at)
                run = []
            index = end or index + 1


def find_snippets(lines: Sequence[Line], taken: set[int]) -> list[Snippet]:
    """`taken` are the positions of lines that belong to a traceback."""
    finder = _Finder(lines, taken)
    passages = groupby(range(len(lines)), lambda at: (lines[at].post, lines[at].fence))
    return [snippet for _, positions in passages for snippet in finder.passage(list(positions))]
