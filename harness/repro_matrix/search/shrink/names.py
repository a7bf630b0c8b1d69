"""Which names a statement reads, binds and changes."""

import ast
import re
from collections.abc import Iterator

from repro_matrix.search.shrink.script import Script
from repro_matrix.search.shrink.syntax import DEFINITIONS, FUNCTIONS, IMPORTS, called_name, own_nodes

Function = ast.FunctionDef | ast.AsyncFunctionDef
CALL_METHODS = ("__call__", "forward", "call")
"""What runs when a model is called."""
OUTPUT_CALLS = re.compile(r"p?print|display|debug|info|warning|error")


def bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def reads(statement: ast.stmt) -> set[str]:
    nodes = list(own_nodes(statement))
    found = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store)}
    if isinstance(statement, ast.AugAssign) and isinstance(statement.target, ast.Name):
        found.add(statement.target.id)
    return found


def binds(statement: ast.stmt) -> set[str]:
    if isinstance(statement, DEFINITIONS):
        return {statement.name}
    if isinstance(statement, IMPORTS):
        return set(map(bound_by, statement.names))
    nodes = list(own_nodes(statement))
    loops = [node for node in nodes if isinstance(node, ast.comprehension)]
    inner = {name for loop in loops for name in ast.walk(loop.target)}
    names = [node for node in nodes if isinstance(node, ast.Name) and node not in inner]
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def stores(statement: ast.stmt) -> list[ast.Attribute | ast.Subscript]:
    """The attributes and items that it assigns or deletes."""
    parts = [node for node in own_nodes(statement) if isinstance(node, ast.Attribute | ast.Subscript)]
    return [part for part in parts if not isinstance(part.ctx, ast.Load)]


def is_output(statement: ast.stmt) -> bool:
    """Whether it prints or logs."""
    return isinstance(statement, ast.Expr) and bool(OUTPUT_CALLS.fullmatch(called_name(statement.value)))


def imported(script: Script) -> set[str]:
    return {name for each in script.statements if isinstance(each, IMPORTS) for name in binds(each)}


def imported_modules(script: Script) -> list[str]:
    """The full names of the modules that it imports, in order."""
    found: list[str] = []
    for statement in script.statements:
        if isinstance(statement, ast.Import):
            found += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
            found.append(statement.module)
    return list(dict.fromkeys(found))


def uses(node: ast.AST, name: str) -> list[ast.Name]:
    """Every mention of a name within the node."""
    return [each for each in ast.walk(node) if isinstance(each, ast.Name) and each.id == name]


def parameters(function: Function) -> list[ast.arg]:
    return [node for node in ast.walk(function.args) if isinstance(node, ast.arg)]


def variables(function: Function) -> set[str]:
    """Its parameters, and the names that it assigns."""
    stored = [node for node in ast.walk(function) if isinstance(getattr(node, "ctx", None), ast.Store)]
    return {*(each.arg for each in parameters(function)), *(n.id for n in stored if isinstance(n, ast.Name))}


def is_method(script: Script, function: Function) -> bool:
    """Whether its first parameter is the object or the class."""
    is_static = any(getattr(each, "id", "") == "staticmethod" for each in function.decorator_list)
    return isinstance(script.parents[function], ast.ClassDef) and not is_static


def callees(script: Script, call: ast.Call) -> Iterator[Function]:
    """The script's functions that a call may run, judged by names alone."""
    name = called_name(call)
    definitions = [each for each in script.statements if isinstance(each, DEFINITIONS)]
    is_defined = any(each.name == name for each in definitions)
    is_model = not is_defined and _is_assigned(script, call.func)
    for function in definitions:
        if not isinstance(function, FUNCTIONS):
            continue
        owner = script.parents[function]
        if not isinstance(owner, ast.ClassDef):
            if function.name == name and isinstance(call.func, ast.Name):
                yield function
        elif (
            (function.name == name and isinstance(call.func, ast.Attribute))
            or (function.name == "__init__" and owner.name == name)
            or (function.name in CALL_METHODS and is_model)
        ):
            yield function


def _is_assigned(script: Script, called: ast.expr) -> bool:
    """Whether the script itself gives that name or attribute a value."""
    for node in script.parents:
        is_store = isinstance(getattr(node, "ctx", None), ast.Store)
        if isinstance(called, ast.Name):
            if getattr(node, "arg", None) == called.id or (is_store and getattr(node, "id", "") == called.id):
                return True
        elif isinstance(called, ast.Attribute) and is_store and getattr(node, "attr", "") == called.attr:
            return True
    return False


def arguments(script: Script, call: ast.Call, function: Function) -> dict[str, ast.expr] | None:
    """What the call gives each parameter, less the object of a method. None if that is not plain to see."""
    signature = function.args
    positional = [each.arg for each in (*signature.posonlyargs, *signature.args)]
    positional = positional[1:] if is_method(script, function) else positional
    if len(call.args) > len(positional) or any(isinstance(each, ast.Starred) for each in call.args):
        return None
    given = dict(zip(positional, call.args, strict=False))
    for keyword in call.keywords:
        if keyword.arg not in (*positional, *(each.arg for each in signature.kwonlyargs)):
            return None
        given[str(keyword.arg)] = keyword.value
    return given


def defaults(function: Function) -> dict[str, ast.expr]:
    signature = function.args
    positional = [*signature.posonlyargs, *signature.args]
    pairs = [
        *zip(reversed(positional), reversed(signature.defaults), strict=False),
        *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
    ]
    return {parameter.arg: value for parameter, value in pairs if value}
