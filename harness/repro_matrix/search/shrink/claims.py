"""A failure that the script raises itself, by an `assert` say, is a claim about values.

Take away the code that computes them, and it fails just the same, and means nothing. So that code is kept.
"""

import ast
import re
from collections.abc import Iterable, Iterator

from repro_matrix.results.observation import Failure
from repro_matrix.search.shrink import names
from repro_matrix.search.shrink.expressions import editable
from repro_matrix.search.shrink.place import Place
from repro_matrix.search.shrink.script import Script
from repro_matrix.search.shrink.syntax import called_name, own_nodes, root_name
from repro_matrix.search.shrink.unwrapping import is_main_guard

CHECKS = re.compile(r"(?i)_?assert\w*|fail|gradcheck|raises")
ABSENCES = ("KeyError", "FileNotFoundError", "StopIteration", "UnboundLocalError", "ZeroDivisionError")
EXITS = ("exit", "_exit", "quit", "SystemExit")


def _checks(statement: ast.stmt) -> bool:
    calls = map(called_name, own_nodes(statement))
    return isinstance(statement, ast.Assert) or any(map(CHECKS.fullmatch, calls))


def _exits(statement: ast.stmt) -> bool:
    return any(called_name(node) in EXITS for node in own_nodes(statement))


def claims(script: Script, failure: Failure, place: Place) -> list[ast.stmt]:
    """The statements that declare the failure. There are none where a library or Python raised it."""
    failing = script.made_from(place.innermost)
    if failure.kind == "exit":  # which has no traceback
        return [each for each in script.statements if _exits(each) or _checks(each)]
    if failure.kind == "output":
        return [each for each in script.statements if names.is_output(each)]
    if failure.kind == "timeout":
        return failing
    is_own = failure.asserted and (place.beyond is None or place.is_in_neighbour)
    return failing if is_own or (failure.kind == "exception" and any(map(_checks, failing))) else []


def is_absence(failure: Failure) -> bool:
    """Whether something is missing, as it also would be if the code that makes it were taken away."""
    if failure.kind != "exception" or failure.asserted:
        return False
    return (
        failure.type in ABSENCES or "NoneType" in failure.message or "index out of range" in failure.message
    )


def _operands(script: Script, condition: ast.expr) -> Iterator[ast.expr]:
    """The values that a condition examines: `a` and `b` in `not np.allclose(a, b)`."""
    if isinstance(condition, ast.BoolOp | ast.UnaryOp):
        for part in ast.iter_child_nodes(condition):
            yield from _operands(script, part) if isinstance(part, ast.expr) else ()
    elif isinstance(condition, ast.Compare):
        yield from (condition.left, *condition.comparators)
    elif isinstance(condition, ast.Call):
        receiver = getattr(condition.func, "value", None)
        is_library = isinstance(receiver, ast.Name | ast.Attribute) and (
            root_name(receiver) in (*names.imported(script), "self")
        )
        if receiver and not is_library:
            yield from _operands(script, receiver)
        for argument in condition.args:
            if isinstance(argument, ast.Compare):
                yield from _operands(script, argument)
            elif not isinstance(argument, ast.Starred | ast.GeneratorExp):
                yield argument
    else:
        yield condition


def _condition(statement: ast.stmt) -> ast.expr | None:
    return getattr(statement, "test", None) or getattr(statement, "value", None)


def deciding(script: Script, claimed: Iterable[ast.stmt], kept: Iterable[ast.stmt]) -> list[ast.stmt]:
    """The claims, each `if` around them, and the kept statements that work out a condition for those."""
    claimed = list(claimed)
    around = [above for each in claimed for above in script.ancestors(each) if isinstance(above, ast.If)]
    found = [*claimed, *(each for each in around if not is_main_guard(each))]
    conditions = [condition for each in found if (condition := _condition(each))]
    flags = {node.id for each in conditions for node in _operands(script, each) if isinstance(node, ast.Name)}
    for statement in kept:
        if isinstance(statement, ast.Assign) and names.binds(statement) & flags:
            compares = any(isinstance(node, ast.Compare) for node in own_nodes(statement))
            if compares or re.search("close|equal", called_name(statement.value)):
                found.append(statement)
    return found


def examined(script: Script, origins: frozenset[int]) -> dict[str, ast.expr]:
    """The values that the statements of these origins examine, by keys that outlast an edit."""
    found: dict[str, ast.expr] = {}
    for statement in script.made_from(origins):
        if condition := _condition(statement):
            visible = editable(script, statement)
            operands = [node for node in _operands(script, condition) if node in visible]
            origin = min(script.origins(statement) & origins)
            found |= {f"{origin}:{number}": node for number, node in enumerate(operands)}
    return found
