"""Parses a script that is written for another Python than the one that runs us."""

import ast
import io
import re
import tokenize
import warnings
from collections.abc import Iterator

MAX_MASKED = 200
LAYOUT = (tokenize.NL, tokenize.COMMENT, tokenize.INDENT, tokenize.DEDENT)
MASK = "__unknown__"
"""The name that stands for a statement which this Python cannot read."""
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)
LOOPS = (ast.For, ast.AsyncFor, ast.While)


def parse(source: str) -> ast.Module:
    """Raises SyntaxError."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (ValueError, MemoryError, RecursionError) as error:
        raise SyntaxError(str(error) or "it is nested too deeply") from error


def _logical_lines(source: str) -> Iterator[list[tokenize.TokenInfo]]:
    tokens: list[tokenize.TokenInfo] = []
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.NEWLINE:
            yield tokens
            tokens = []
        elif token.type not in LAYOUT:
            tokens.append(token)


def _mask(source: str, line: int) -> str:
    """Put a statement of the same extent, which reads the same names, in place of the one at that line."""
    tokens = next((each for each in _logical_lines(source) if each and each[-1].end[0] >= line), None)
    if not tokens:
        return source
    starts = [0, *(found.end() for found in re.finditer("\n", source))]
    start, end = (starts[row - 1] + column for row, column in (tokens[0].start, tokens[-1].end))
    opening, closing = "[", "]"
    if tokens[-1].string == ":":
        opening, closing = "elif[" if tokens[0].string == "elif" else "if[", "]:"
    words = [MASK, *dict.fromkeys(re.findall(r"(?<![\w.])(?!\d)\w+", source[start:end], re.ASCII))]
    words = [word for word in words if _is_name(word)]
    rows = re.sub(r"[^\n]", " ", source[start + len(opening) : end - len(closing)]).split("\n")
    for number, row in enumerate(rows):
        filled = ""
        while words and len(filled) + len(words[0]) < len(row):
            filled += words.pop(0) + ","
        rows[number] = filled.ljust(len(row))
    masked = opening + "\n".join(rows) + closing
    return source[:start] + masked + source[end:] if len(masked) == end - start else source


def _is_name(word: str) -> bool:
    try:
        return isinstance(ast.parse(word, mode="eval").body, ast.Name)
    except SyntaxError:
        return False


def readable(source: str) -> tuple[str, ast.Module]:
    """The source with each statement masked that this Python cannot read, and its tree.

    No character moves, so the tree's positions hold for the source too. Raises SyntaxError.
    """
    for _ in range(MAX_MASKED):
        try:
            return source, parse(source)
        except SyntaxError as error:
            try:
                masked = _mask(source, error.lineno) if error.lineno else source
            except tokenize.TokenError:
                masked = source
            if masked == source:
                raise
            source = masked
    return source, parse(source)


def blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    """The lists of statements that lie directly in a statement or a module, in order."""
    for field in ("body", "handlers", "cases", "orelse", "finalbody"):
        parts = getattr(node, field, [])
        if field in ("handlers", "cases"):
            yield from (part.body for part in parts)
        elif parts:
            yield parts


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """All that a statement holds, less the statements within it. Outer nodes come first."""
    waiting = [node]
    while waiting:
        current = waiting.pop()
        yield current
        children = [child for child in ast.iter_child_nodes(current) if not isinstance(child, ast.stmt)]
        waiting += reversed(children)


def called_name(node: ast.AST) -> str:
    """For a call, the last part of what it calls: `zeros` for `np.zeros(3)`. Empty for any other node."""
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))


def root_name(node: ast.AST) -> str:
    """The name that a chain of attributes, subscripts and calls starts from, if it starts from one."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Starred | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def is_literal(node: ast.AST) -> bool:
    """Whether it is made of constants alone."""
    parts = ast.Constant | ast.Tuple | ast.List | ast.Dict | ast.UnaryOp | ast.unaryop | ast.expr_context
    return all(isinstance(each, parts) for each in ast.walk(node))
