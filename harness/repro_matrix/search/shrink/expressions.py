"""Makes one statement simpler: drops arguments and elements, and puts a part in place of the whole."""

import ast
import re
from collections.abc import Iterator, Sequence

from repro_matrix.search.shrink import names
from repro_matrix.search.shrink.script import Node, Script
from repro_matrix.search.shrink.syntax import DEFINITIONS, FUNCTIONS, IMPORTS, is_literal, own_nodes
from repro_matrix.search.shrink.text import Edit, Text, joined

WIDTH = 100
MAX_CONSTANT = 30
"""A constant of this many characters is short enough."""
MAX_SINGLY = 24
"""A longer list is only halved, until it is this short."""
ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.Constant, ast.JoinedStr, ast.List, ast.Dict)
BEFORE_BRACKET = re.compile(r"(?:[\s)\\]|#.*)*+\(")


def editable(script: Script, statement: ast.stmt) -> list[ast.expr]:
    """Its expressions, the outer ones first. Those in an f-string have no positions that can be trusted."""
    nodes = [] if statement in script.masked else list(own_nodes(statement))
    closed = [node for node in nodes if isinstance(node, ast.JoinedStr | ast.pattern)]
    hidden = {inner for node in closed for inner in ast.walk(node) if inner is not node}
    return [node for node in nodes if isinstance(node, ast.expr) and node not in hidden]


def is_called(script: Script, node: ast.expr) -> bool:
    return getattr(script.parents[node], "func", None) is node


def substitution(script: Script, old: ast.expr, new: ast.expr, text: Text | None = None) -> Edit:
    """Put one expression in place of another, in brackets where it needs them."""
    text, parent = text or script.text_of(new), script.parents[old]
    is_free = isinstance(parent, ast.stmt | ast.keyword | ast.List | ast.Tuple | ast.Dict)
    is_free = is_free or (isinstance(parent, ast.Call) and old is not parent.func)
    if isinstance(new, ast.Tuple) and not text.characters.startswith("("):
        is_free = isinstance(parent, ast.stmt)
    if not isinstance(new, ATOMS) and (not is_free or "\n" in text.characters):
        text = joined(["(", text, ")"])
    return script.replacing(old, text)


def shorter(items: Sequence[Text]) -> Iterator[list[Text]]:
    """The list without all, half, and each one of its items."""
    half = len(items) // 2
    if items:
        yield []
    if len(items) > 3:
        yield list(items[:half])
        yield list(items[half:])
    if 1 < len(items) <= MAX_SINGLY:
        yield from ([*items[:at], *items[at + 1 :]] for at in reversed(range(len(items))))


def bracketed(script: Script, start: int, end: int, items: Sequence[Text], last: str = "") -> Edit:
    """Put the items between the brackets at `start` and before `end`, on one line if they fit."""
    inside = joined([joined(items, ", "), last])
    line = script.source[script.line_start(start) : start]
    if "\n" in script.source[start:end] and len(line) + len(inside) > WIDTH:
        indent = "\n" + line[: len(line) - len(line.lstrip())]
        inside = joined([*(joined([indent, "    ", item, ","]) for item in items), indent])
    return Edit(start + 1, end - 1, inside)


def in_order(script: Script, nodes: Sequence[Node]) -> list[Text]:
    return [script.text_of(node) for node in sorted(nodes, key=script.span)]


def with_arguments(script: Script, call: ast.Call, items: Sequence[Text]) -> Edit:
    opening = BEFORE_BRACKET.match(script.source, script.span(call.func)[1])
    assert opening
    return bracketed(script, opening.end() - 1, script.span(call)[1], items)


def _fewer_items(script: Script, node: ast.expr) -> Iterator[Edit]:
    start, end = script.span(node)
    if isinstance(node, ast.Call):
        for items in shorter(in_order(script, [*node.args, *node.keywords])):
            yield with_arguments(script, node, items)
    elif isinstance(node, ast.Dict):
        pairs = [
            joined(
                [script.text_of(key), ": ", script.text_of(value)] if key else ["**", script.text_of(value)]
            )
            for key, value in zip(node.keys, node.values, strict=True)
        ]
        yield from (bracketed(script, start, end, items) for items in shorter(pairs))
    elif isinstance(node, ast.List | ast.Set | ast.Tuple) and _is_read(node):
        if is_literal(node) and end - start <= MAX_CONSTANT:
            return  # a shape, say, which says more as it is
        is_bare = isinstance(node, ast.Tuple) and script.source[start] + script.source[end - 1] != "()"
        for items in shorter(in_order(script, node.elts)):
            comma = "," if isinstance(node, ast.Tuple) and len(items) == 1 else ""
            if not is_bare:
                yield bracketed(script, start, end, items, comma)
            elif items:
                yield script.replacing(node, joined(items, ", "))


def _is_read(node: ast.expr) -> bool:
    return isinstance(getattr(node, "ctx", ast.Load()), ast.Load)


def _is_module_path(script: Script, node: ast.expr) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name) and node.id in names.imported(script)


def _parts(script: Script, node: ast.expr) -> list[ast.expr]:
    """The parts that could stand for the whole."""
    if isinstance(node, ast.Call):
        receiver = [node.func.value] if isinstance(node.func, ast.Attribute) else []
        receiver = [each for each in receiver if not _is_module_path(script, each)]
        return [*receiver, *(each for each in node.args if not isinstance(each, ast.Starred))]
    if isinstance(node, ast.Attribute | ast.Subscript):
        return [] if is_called(script, node) or _is_module_path(script, node.value) else [node.value]
    if isinstance(node, ast.ListComp | ast.GeneratorExp | ast.SetComp):
        return [node.generators[0].iter, node.elt]
    if isinstance(node, ast.BinOp | ast.BoolOp | ast.UnaryOp | ast.Compare | ast.IfExp | ast.Await):
        return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    if isinstance(node, ast.Tuple | ast.List) and isinstance(script.parents[node], ast.Expr):
        return list(node.elts)
    return []


def fewer_pairs(script: Script, statement: ast.stmt) -> Iterator[tuple[set[str], Edit]]:
    """For `a, b = x, y`: the edits that drop one pair, each with the names that it no longer binds."""
    if not (isinstance(statement, ast.Assign) and len(statement.targets) == 1):
        return
    left, right = statement.targets[0], statement.value
    if isinstance(left, ast.Tuple) and isinstance(right, ast.Tuple) and len(left.elts) == len(right.elts) > 1:
        for at, target in enumerate(left.elts):
            sides = [[*side.elts[:at], *side.elts[at + 1 :]] for side in (left, right)]
            text = joined((joined(map(script.text_of, side), ", ") for side in sides), " = ")
            lost = {node.id for node in ast.walk(target) if isinstance(node, ast.Name)}
            yield lost, script.replacing(statement, text)


def fewer_imports(script: Script, statement: ast.stmt) -> Iterator[Edit]:
    if not isinstance(statement, IMPORTS) or len(statement.names) == 1:
        return
    start = script.span(statement)[0]
    opening = script.text[start : script.source.index("import", start) + len("import")]
    if isinstance(statement, ast.ImportFrom):
        opening = Text.new(f"from {'.' * statement.level}{statement.module or ''} import", opening.origins[0])
    for items in shorter(in_order(script, statement.names)):
        if items:
            yield script.replacing(statement, joined([opening, " ", joined(items, ", ")]))


def _plainer_definition(script: Script, statement: ast.stmt) -> Iterator[Edit]:
    if not isinstance(statement, DEFINITIONS):
        return
    for decorator in statement.decorator_list:
        start, end = script.span(decorator)
        yield Edit(script.line_start(start), script.source.index("\n", end) + 1)
    if isinstance(statement, ast.ClassDef) and statement.bases:
        start, end = script.span(statement.bases[0])[0], script.span(statement.bases[-1])[1]
        yield Edit(script.source.rindex("(", 0, start), script.source.index(")", end) + 1)
    if isinstance(statement, FUNCTIONS):
        for parameter in names.parameters(statement):
            if parameter.annotation:
                yield script.replacing(parameter, parameter.arg)
        if statement.returns:
            start, end = script.span(statement.returns)
            yield Edit(script.source.rindex(")", 0, script.source.rindex("->", 0, start)) + 1, end)


def simplifications(script: Script, statement: ast.stmt) -> Iterator[Edit]:
    """The edits of one statement, the largest first."""
    nodes = editable(script, statement)
    value = getattr(statement, "value", None)
    is_named = isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name)
    if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign) and value in nodes and not is_named:
        yield script.replacing(statement, script.text_of(value))
    if is_named and value in nodes:
        inputs = [node for node in nodes if isinstance(node, ast.Name) and _is_read(node)]
        inputs = [node for node in inputs if not (_is_module_path(script, node) or is_called(script, node))]
        yield from (substitution(script, value, node) for node in inputs[:MAX_SINGLY])
    yield from (edit for _, edit in fewer_pairs(script, statement))
    yield from _plainer_definition(script, statement)
    for node in filter(_is_read, nodes):
        yield from (substitution(script, node, part) for part in _parts(script, node))
        yield from _fewer_items(script, node)
        if isinstance(node, ast.JoinedStr):
            for field in [each for each in node.values if isinstance(each, ast.FormattedValue)]:
                yield script.replacing(node, ast.unparse(field.value))
