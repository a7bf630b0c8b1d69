"""Has a script report the values of its expressions, and writes such a value in place of its computation."""

import ast
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from repro_matrix.agent.watch import WATCH
from repro_matrix.search.shrink import names
from repro_matrix.search.shrink.expressions import editable
from repro_matrix.search.shrink.script import Script
from repro_matrix.search.shrink.syntax import DEFINITIONS, FUNCTIONS, called_name, is_literal, root_name
from repro_matrix.search.shrink.text import Edit, edited

Watched = Mapping[str, Mapping[str, Any]]
"""By key: what `agent/watch.py` says of an expression's last value."""
# A process that imports the script anew, as a spawned worker does, has no watcher.
WATCHER = f"getattr(__import__('builtins'), {WATCH!r}, lambda _, value: value)"
COMPUTED = (ast.Call, ast.Attribute, ast.Subscript, ast.BinOp, ast.IfExp, ast.ListComp)
DEFAULT_TYPES = {"numpy": "float64", "torch": "torch.float32"}


def watching(script: Script, expressions: Mapping[str, ast.expr]) -> str:
    """The source, in which each of these expressions reports its value. No line moves."""
    spans = sorted((*script.span(node), key) for key, node in expressions.items())
    closing = [Edit(end, end, "))") for _, end, _ in spans]
    spans.sort(key=lambda span: (span[0], -span[1]))
    opening = [
        Edit(start, start, f" {WATCHER}({key!r}, ("[_skip(script, start) :]) for start, _, key in spans
    ]
    return edited(script.text, [*closing, *opening]).characters


def _skip(script: Script, start: int) -> int:
    """A space must part the watcher from a keyword, as in `in(x)`, and must not change an indentation."""
    return 0 if script.source[start - 1 : start].isalpha() else 1


def key_of(script: Script, node: ast.expr) -> str:
    """It stays the same while other statements are edited."""
    return f"{script.text.origins[script.span(node)[0]]}:{script.text_of(node).characters}"


def replaceable(script: Script) -> list[ast.expr]:
    """The expressions that a value could be written for, in the order of the text."""
    found: list[ast.expr] = []
    for statement in script.statements:
        for node in [] if isinstance(statement, DEFINITIONS) else editable(script, statement):
            parent = script.parents[node]
            is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
            is_special = node in (getattr(parent, "func", None), getattr(parent, "annotation", None))
            if isinstance(node, COMPUTED) and is_read and not is_special and not isinstance(parent, ast.Expr):
                found.append(node)
    return found


def _holds_settings(script: Script, value: ast.expr) -> bool:
    """Whether it is parsed arguments, a table of constants, or an object of a class that has no methods."""
    if not isinstance(value, ast.Call):
        return isinstance(value, ast.Dict) and is_literal(value)
    if called_name(value) == "parse_args":
        return True
    classes = [each for each in script.statements if isinstance(each, ast.ClassDef)]
    plain = [each.name for each in classes if not any(isinstance(m, FUNCTIONS) for m in each.body)]
    given = [*value.args, *(keyword.value for keyword in value.keywords)]
    return called_name(value) in ("dict", "Namespace", "SimpleNamespace", *plain) and all(
        map(is_literal, given)
    )


def settings(script: Script) -> list[ast.expr]:
    """The look-ups of a setting, such as `args.epochs` and `config["lr"]`."""
    holders: set[str] = set()
    for statement in script.statements:
        if isinstance(statement, ast.Assign) and _holds_settings(script, statement.value):
            holders |= names.binds(statement)
    holders -= {root_name(part) for statement in script.statements for part in names.stores(statement)}
    lookups = [node for node in replaceable(script) if isinstance(node, ast.Attribute | ast.Subscript)]
    return [node for node in lookups if root_name(node) in holders and not _has_call(node)]


def _has_call(node: ast.expr) -> bool:
    return any(isinstance(each, ast.Call) for each in ast.walk(node))


def _alias(script: Script, module: str) -> str | None:
    imports = [each for each in script.statements if isinstance(each, ast.Import)]
    return next((names.bound_by(a) for each in imports for a in each.names if a.name == module), None)


def _arrays(script: Script, array: Mapping[str, Any]) -> Iterator[str]:
    library, dtype = array["library"], array["dtype"]
    if not (module := _alias(script, library)):
        return
    arguments = [str(tuple(array["shape"]))]
    if dtype != DEFAULT_TYPES.get(library):
        is_named = dtype.startswith(f"{library}.")
        arguments.append(f"dtype={module + dtype.removeprefix(library) if is_named else json.dumps(dtype)}")
    if array["device"] != "cpu":
        arguments.append(f"device={json.dumps(array['device'])}")
    if array["requires_grad"]:
        arguments.append("requires_grad=True")
    yield from (f"{module}.{fill}({', '.join(arguments)})" for fill in ("zeros", "ones"))


def _unpacked(script: Script, node: ast.expr, items: Sequence[Mapping[str, Any]]) -> Iterator[Edit]:
    """For `images, labels = batch`: an assignment for each of those names that is read."""
    statement = script.parents[node]
    if not (isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Tuple)):
        return
    read = {name for each in script.statements for name in names.reads(each)}
    pairs = zip(map(ast.unparse, statement.targets[0].elts), items, strict=False)
    texts = {
        target: item.get("literal") or ("array" in item and next(_arrays(script, item["array"]), ""))
        for target, item in pairs
        if target in read
    }
    if texts and all(texts.values()):
        lines = (f"{target} = {text}" for target, text in texts.items())
        yield script.replacing(statement, f"\n{script.indent(statement)}".join(lines))


def literals(script: Script, node: ast.expr, watched: Watched) -> Iterator[Edit]:
    """Write the expression's value in its place, or else another of the same shape or class."""
    value = watched.get(key_of(script, node), {})
    if text := value.get("literal"):
        is_operand = isinstance(script.parents[node], ast.Attribute | ast.BinOp)
        yield script.replacing(node, f"({text})" if is_operand and text[0] in "-0123456789" else text)
    elif value.get("array"):
        yield from (script.replacing(node, text) for text in _arrays(script, value["array"]))
    elif value.get("items"):
        yield from _unpacked(script, node, value["items"])
    elif value.get("class"):
        made = [call for call in replaceable(script) if called_name(call) == value["class"]]
        yield from (script.replacing(node, script.text_of(call).characters) for call in made)
