"""A report's Python as a tree: which statements print, and how one is made to show its value."""

import ast
import re
import warnings
from collections.abc import Container, Iterable

ECHO = "displayhook"
"""What Python's own prompt calls with the value of an expression. It prints nothing for None."""
PRINTERS = ("print", "display", "pprint", ECHO)


def parse(code: str) -> ast.Module | str:
    """The tree, or why there is none."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return str(error)


def statements(code: str) -> list[ast.stmt]:
    """Those at the top level. None where the code does not parse."""
    tree = parse(code)
    return tree.body if isinstance(tree, ast.Module) else []


def called_name(node: ast.AST) -> str:
    """The last part of the name that a statement calls, if it is only a call."""
    call = node.value if isinstance(node, ast.Expr) else None
    if not isinstance(call, ast.Call):
        return ""
    return str(getattr(call.func, "id", None) or getattr(call.func, "attr", ""))


def prints(node: ast.AST) -> bool:
    return called_name(node) in PRINTERS


def key_of(node: ast.stmt) -> str:
    """The same for one statement however it is spaced, and for `x` and `print(x)`."""
    call = node.value if isinstance(node, ast.Expr) else None
    if isinstance(call, ast.Call) and prints(node) and len(call.args) == 1:
        return ast.unparse(call.args[0])
    return ast.unparse(call or node)


def has_value(node: ast.stmt) -> bool:
    """Whether a prompt could show something for it that a script would not."""
    if not isinstance(node, ast.Expr) or isinstance(node.value, ast.Constant) or prints(node):
        return False
    return not called_name(node).startswith("assert")


def is_literal(node: ast.expr) -> bool:
    """Whether it names nothing, as `-1` and `[1, 2]` do."""
    return not any(isinstance(inner, ast.Name) for inner in ast.walk(node))


def is_bare_value(node: ast.stmt) -> bool:
    """An expression that is there only to be shown, since it calls nothing at its top."""
    return isinstance(node, ast.Expr) and has_value(node) and not isinstance(node.value, ast.Call)


def echoed(code: str, nodes: Iterable[ast.stmt], measured: Container[ast.stmt] = ()) -> str:
    """The code with these statements made to show their values, or their lengths. No line moves."""
    lines = [line.encode() for line in code.split("\n")]  # the tree counts columns in bytes
    for node in sorted(nodes, key=lambda node: (node.lineno, node.col_offset), reverse=True):
        assert isinstance(node, ast.Expr)
        assert node.end_lineno
        opening, closing = (b"((", b"))") if isinstance(node.value, ast.Tuple) else (b"(", b")")
        if node in measured:
            opening, closing = b"(len" + opening, closing + b")"
        last, end = lines[node.end_lineno - 1], node.end_col_offset
        lines[node.end_lineno - 1] = last[:end] + closing + last[end:]
        first, start = lines[node.lineno - 1], node.col_offset
        lines[node.lineno - 1] = first[:start] + ECHO.encode() + opening + first[start:]
    return b"\n".join(lines).decode()


def without_echo(line: str) -> str:
    """A line as the reporter typed it."""
    before, opening, rest = line.partition(f"{ECHO}(")
    if not opening:
        return line
    code, mark, comment = rest.partition("  #")
    if code.count(")") > code.count("("):
        code = re.sub(r"\)$", "", code.rstrip())
    return before + code + mark + comment
