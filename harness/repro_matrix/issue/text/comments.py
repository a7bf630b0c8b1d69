"""Outputs that a script gives as comments: beside a statement, under it or above it."""

import ast
import io
import re
import textwrap
import tokenize
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

from repro_matrix.issue.text.labels import Role
from repro_matrix.issue.text.remarks import annotated, looks_like_output
from repro_matrix.issue.text.sessions import SENTENCE, Output
from repro_matrix.issue.text.syntax import has_value, key_of, parse, prints
from repro_matrix.issue.text.told import told_in


def _comments(code: str) -> dict[int, tuple[str, bool]]:
    """By line number: the text, and whether the line holds nothing else."""
    found = {}
    with suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(io.StringIO(code).readline):
            if token.type == tokenize.COMMENT:
                found[token.start[0]] = (
                    re.sub(r"^#+>? ?", "", token.string),
                    token.line.lstrip().startswith("#"),
                )
    return found


def _below(number: int, lines: Sequence[str], comments: dict[int, tuple[str, bool]]) -> Iterator[str]:
    """The comments under a line. One blank line may come first."""
    number += 2 if number < len(lines) and not lines[number].strip() else 1
    while number in comments and comments[number][1]:
        yield comments[number][0]
        number += 1


def _string(node: ast.stmt) -> str:
    """Output is also pasted between triple quotes."""
    if (
        isinstance(node, ast.Expr)
        and isinstance(node.value, ast.Constant)
        and isinstance(node.value.value, str)
    ):
        return textwrap.dedent(node.value.value)
    return ""


def _is_short(text: str) -> bool:
    return bool(text) and not re.search(r"[A-Za-z]{2,} [A-Za-z]+ [A-Za-z]{2,}|^(an?|the) ", text[:300])


def _announced(node: ast.Expr, comments: dict[int, tuple[str, bool]]) -> Output | None:
    """From a comment above it, such as "returns 0 rows, should return 2 rows"."""
    text, is_alone = comments.get(node.lineno - 1, ("", False))
    without_rows = re.sub(r"(?<=\d) rows?\b", "", text) if has_value(node) else text
    told = list(told_in(without_rows, Role.UNKNOWN)) if is_alone else []
    if [each.is_wanted for each in told] not in ([False, True], [True, False]):
        return None
    got, wanted = sorted(told, key=lambda each: each.is_wanted)
    said = f"got: {got.value}\nexpected: {wanted.value}"
    return Output(key_of(node), said, is_verbatim=False, counts_rows=without_rows != text)


def _first_output(texts: Iterable[str]) -> str:
    for text in texts:
        each = annotated(text)
        if looks_like_output(each.got or each.expected) or (each.is_labelled and _is_short(each.got)):
            return text.strip("\n")
    return ""


def in_comments(code: str) -> list[Output]:
    """Outputs that are written as comments, by the statement that gives them."""
    tree, comments, lines = parse(code), _comments(code), code.split("\n")
    if isinstance(tree, str):
        return []
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.Expr) and prints(node)]
    nodes += [node for node in tree.body if isinstance(node, ast.Expr) and has_value(node)]
    strings = {above: _string(node) for above, node in pairwise(tree.body)}
    ends = {node.end_lineno for node in nodes}
    found = {}
    for node in nodes:
        if node.lineno - 2 not in ends and (output := _announced(node, comments)):
            found[node.lineno] = output
            del comments[node.lineno - 1]
    for node in nodes:
        end = node.end_lineno or node.lineno
        beside, below = comments.get(end, ("", False))[0], list(_below(end, lines, comments))
        until_prose = next((n for n, line in enumerate(below) if SENTENCE.match(line) and n), len(below))
        texts = ("\n".join([beside, *below]), "\n".join(below[:until_prose]), beside, strings.get(node, ""))
        if text := _first_output(texts):
            found.setdefault(node.lineno, Output(key_of(node), text, is_verbatim=False))
    return [found[number] for number in sorted(found)]
