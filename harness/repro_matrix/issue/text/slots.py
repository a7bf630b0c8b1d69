"""A script's output as a report gives it, statement by statement."""

import ast
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from repro_matrix.issue.text.printed import Gap, tokens
from repro_matrix.issue.text.remarks import Annotated, annotated
from repro_matrix.issue.text.sessions import Output
from repro_matrix.issue.text.syntax import ECHO, called_name, has_value, key_of, prints, statements


@dataclass(frozen=True)
class Slot:
    """A statement whose output the report shows."""

    node: ast.stmt
    said: Annotated
    is_verbatim: bool
    counts_rows: bool


def print_calls(body: Sequence[ast.stmt]) -> list[ast.stmt]:
    """At any depth, in the order of their lines."""
    nodes = (node for top in body for node in ast.walk(top) if isinstance(node, ast.Expr) and prints(node))
    return sorted(nodes, key=lambda node: node.lineno)


def shows_a_version(node: ast.stmt) -> bool:
    return re.search(r"__version__|\bsys\.version|show_versions", ast.unparse(node)) is not None


def _arguments(node: ast.stmt) -> list[ast.expr]:
    assert isinstance(node, ast.Expr)
    assert isinstance(node.value, ast.Call)
    return node.value.args


def labels_of(code: str) -> frozenset[str]:
    """The words of the texts that it prints beside its values."""
    texts = []
    for argument in (each for call in print_calls(statements(code)) for each in _arguments(call)):
        template = getattr(getattr(argument, "func", None), "value", None) or getattr(
            argument, "left", argument
        )
        parts = template.values if isinstance(template, ast.JoinedStr) else [template]
        texts += [
            part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str)
        ]
    return frozenset(token.lower() for text in texts for token in tokens(text))


def constant_lines(code: str) -> set[str]:
    """What it prints whatever any library does."""
    calls = (_arguments(node) for node in statements(code) if prints(node))
    fixed = (call for call in calls if all(isinstance(argument, ast.Constant) for argument in call))
    texts = (" ".join(str(ast.literal_eval(argument)) for argument in call) for call in fixed)
    return {line.strip() for text in texts for line in text.splitlines()}


def _always_prints(node: ast.stmt) -> bool:
    if not prints(node) or called_name(node) == ECHO or shows_a_version(node):
        return False
    return not all(isinstance(argument, ast.Constant) for argument in _arguments(node))


def _is_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def last_step(code: str) -> ast.stmt | None:
    """Its last statement, apart from imports, strings, versions and tidying up."""
    for node in statements(code)[::-1]:
        is_string = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        is_aside = (
            is_string or _is_import(node) or isinstance(node, ast.Assert) or called_name(node) == "close"
        )
        if not (is_aside or (isinstance(node, ast.Expr) and shows_a_version(node))):
            return node
    return None


def slots_in(layout: Iterable[Slot | Gap]) -> list[Slot]:
    return [part for part in layout if isinstance(part, Slot)]


def lay_out(code: str, outputs: Iterable[Output]) -> Iterator[Slot | Gap]:
    """In the script's order. A statement that is there twice takes its outputs in turn."""
    waiting: defaultdict[str, deque[Output]] = defaultdict(deque)
    for output in outputs:
        waiting[output.statement].append(output)

    def slot(node: ast.stmt) -> Slot | None:
        if not (queue := waiting[key_of(node)]) or shows_a_version(node) or _is_import(node):
            return None
        output = queue.popleft()
        said = annotated(output.text)
        return Slot(node, said, output.is_verbatim, output.counts_rows) if said.got or said.expected else None

    prints_within = False
    for node in statements(code):
        inner = [] if prints(node) else print_calls([node])
        prints_within = prints_within or bool(inner)
        if found := slot(node):
            yield found
        elif _always_prints(node):
            yield Gap.SOME
        elif prints(node) or inner or (prints_within and has_value(node)):
            yield Gap.ANY
            for found in filter(None, map(slot, inner)):
                yield from (found, Gap.ANY)
