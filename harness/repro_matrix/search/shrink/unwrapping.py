"""Puts the body of an `if`, a loop, a `with` or a `try` in its place."""

import ast
from collections.abc import Iterator, Sequence

from repro_matrix.search.shrink.script import Script
from repro_matrix.search.shrink.syntax import LOOPS, called_name
from repro_matrix.search.shrink.text import Edit, Text, joined


def is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"


def assignment(script: Script, target: ast.expr, value: Text | str) -> Text:
    return joined([script.text_of(target), " = ", value])


def _in_place(script: Script, owner: ast.stmt, body: Sequence[ast.stmt], first: Sequence[Text] = ()) -> Edit:
    indent = script.indent(owner)
    start, end = script.span(owner)[0], script.extent(owner)[1]
    text = joined([*first, script.moved(body, indent)], f"\n{indent}")
    if script.source.startswith("elif", start):
        inner = script.indent(body[0])
        text = joined([f"else:\n{inner}", text.reindented(indent, inner)])
    return Edit(start, end, text)


def _first_items(script: Script, loop: ast.For) -> Iterator[list[Text]]:
    """Ways to give a loop's variables their first values, the plainest first."""
    target, items = loop.target, loop.iter
    yield []
    first = []
    if called_name(items) == "enumerate" and isinstance(target, ast.Tuple) and len(target.elts) == 2:
        assert isinstance(items, ast.Call)
        first = [assignment(script, target.elts[0], "0")]
        target, items = target.elts[1], items.args[0] if items.args else items
    if isinstance(items, ast.Call) and called_name(items) == "range":
        start = script.text_of(items.args[0]) if len(items.args) > 1 else "0"
        yield [*first, assignment(script, target, start)]
    elif isinstance(items, ast.List | ast.Tuple):
        yield from ([*first, assignment(script, target, script.value_text(each))] for each in items.elts[:10])
    else:
        yield [*first, assignment(script, target, joined(["next(iter(", script.text_of(items), "))"]))]


def unwrappings(script: Script, statement: ast.stmt) -> Iterator[Edit]:
    if isinstance(statement, ast.For):
        yield from (_in_place(script, statement, statement.body, f) for f in _first_items(script, statement))
    elif isinstance(statement, ast.With | ast.AsyncWith):
        yield _in_place(script, statement, statement.body)
        if named := [
            assignment(script, item.optional_vars, script.text_of(item.context_expr))
            for item in statement.items
            if item.optional_vars
        ]:
            yield _in_place(script, statement, statement.body, named)
    elif isinstance(statement, (ast.If, ast.Try, ast.TryStar, *LOOPS)):
        yield _in_place(script, statement, statement.body)
        if statement.orelse:
            edit = _in_place(script, statement, statement.orelse)
            if script.source.startswith("elif", script.span(statement.orelse[0])[0]):
                is_elif = script.source.startswith("elif", edit.start)
                edit = Edit(edit.start, script.span(statement.orelse[0])[0] + (0 if is_elif else len("el")))
            yield edit
    elif isinstance(statement, ast.Match):
        yield from (_in_place(script, statement, case.body) for case in statement.cases)


def heads(script: Script, statement: ast.stmt) -> Iterator[Edit]:
    """Keep only the expression at the head of a statement, which may be what fails."""
    head = getattr(statement, "iter", None) or getattr(statement, "test", None)
    if isinstance(statement, ast.With):
        head = statement.items[0].context_expr
    if head and not isinstance(statement, ast.Assert):
        yield script.replacing(statement, script.value_text(head))
        if isinstance(statement, ast.For):
            yield script.replacing(statement, joined(["list(", script.text_of(head), ")"]))
