"""The statements that some others depend on, as far as the text shows."""

import ast
import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import cache

from repro_matrix.search.shrink import names
from repro_matrix.search.shrink.script import Script
from repro_matrix.search.shrink.syntax import FUNCTIONS, LOOPS, blocks, called_name, own_nodes, root_name

SETS_STATE = re.compile(r"(?i)(^|[._])(set|use|enable|disable|config|register|filter|simplefilter|environ)")
TRAINABLE = {"parameters", "named_parameters", "trainable_variables", "trainable_weights"}
NEEDS_GRADIENTS = {"grad", "step"}


class Reach(IntEnum):
    """What counts as a statement that a name's value depends on."""

    BINDINGS = 1
    CHANGES = 2
    """Also one that may change the object: `x[0] = 1`, `model.half()`, `shuffle(x)`."""
    MENTIONS = 3
    """Also any other that has it in a call, such as one that hands it to a thread."""


class _Tracer:
    def __init__(self, script: Script, reach: Reach) -> None:
        self._script, self._reach = script, reach
        self._modules = names.imported(script)
        self._reads = {each: names.reads(each) for each in script.statements}
        self._binds = {each: names.binds(each) for each in script.statements}
        self._scopes = {each: script.scope(each) for each in script.statements}
        functions = [each for each in script.statements if isinstance(each, FUNCTIONS)]
        self._variables = {each: names.variables(each) for each in functions}
        self._callees = cache(lambda call: list(names.callees(script, call)))
        self._members = cache(lambda attribute: list(self._with_attribute(attribute)))
        declarations = [each for each in script.statements if isinstance(each, ast.Global | ast.Nonlocal)]
        self._shared = {name for each in declarations for name in each.names}

    def inputs(self, statement: ast.stmt) -> Iterator[ast.stmt]:
        """The statements that this one depends on directly."""
        yield from self._script.ancestors(statement)
        yield from self._control(statement)
        for name in self._reads[statement]:
            yield from self._sources(statement, name)
        for node in own_nodes(statement):
            if isinstance(node, ast.Attribute):
                yield from self._members(node.attr)
            elif isinstance(node, ast.Call):
                for function in self._callees(node):
                    yield from self._results(function)
        if isinstance(statement, ast.ClassDef):
            yield from self._skeleton(statement)

    def callers(self, statements: Iterable[ast.stmt]) -> list[ast.stmt]:
        """The statements that name a function which holds one of these, and so on outwards."""
        found = list(statements)
        for statement in found:
            name = getattr(self._scopes[statement], "name", None)
            for each in self._script.statements if name else ():
                if each not in found and name in (*self._reads[each], *map(called_name, own_nodes(each))):
                    found.append(each)
        return found

    def _control(self, statement: ast.stmt) -> Iterator[ast.stmt]:
        """What decides whether it runs: the code that a handler guards, and each jump past it."""
        owner = next(self._script.ancestors(statement), None)
        if isinstance(owner, ast.Try) and statement not in owner.body:
            yield from owner.body
        if self._reach > Reach.BINDINGS and isinstance(statement, (*LOOPS, *FUNCTIONS)):
            kinds = (ast.Break, ast.Continue) if isinstance(statement, LOOPS) else (ast.Return,)
            jumps = [node for node in ast.walk(statement) if isinstance(node, kinds)]
            yield from (jump for jump in jumps if isinstance(statement, LOOPS) or not _gives_value(jump))

    def _skeleton(self, owner: ast.ClassDef) -> Iterator[ast.stmt]:
        """What runs although no statement names it."""
        for member in owner.body:
            if isinstance(member, FUNCTIONS) and member.name.startswith("__"):
                yield from self._results(member)
                yield from (each for each in member.body if "super" in self._reads[each])

    def _results(self, function: ast.stmt) -> Iterator[ast.stmt]:
        yield function
        for node in ast.walk(function):
            if isinstance(node, ast.Return):
                yield node
            elif isinstance(node, ast.Yield | ast.YieldFrom):
                yield next(self._script.ancestors(node))

    def _with_attribute(self, attribute: str) -> Iterator[ast.stmt]:
        """Whatever gives any object an attribute of this name."""
        for each in self._script.statements:
            if isinstance(self._script.parents[each], ast.ClassDef) and attribute in self._binds[each]:
                yield from self._results(each)
            elif self._reach > Reach.BINDINGS or isinstance(each, ast.Assign | ast.AnnAssign):
                stored = [part for part in names.stores(each) if isinstance(part, ast.Attribute)]
                is_backward = isinstance(each, ast.Expr) and called_name(each.value) == "backward"
                if attribute in (*(part.attr for part in stored), *(NEEDS_GRADIENTS if is_backward else ())):
                    yield each

    def _sources(self, user: ast.stmt, name: str) -> Iterator[ast.stmt]:
        scope, statements = self._scopes[user], self._script.statements
        is_parameter = isinstance(scope, FUNCTIONS) and any(p.arg == name for p in names.parameters(scope))
        own = [each for each in statements if self._scopes[each] is scope]
        is_local = is_parameter or any(name in self._binds[each] for each in own)
        is_shared = name in self._shared
        if is_local and not is_shared:
            others = [each for each in statements if self._scopes[each] is not scope]
            others = [each for each in others if self._sees(each, name, scope)]
            nearby = [*self._before(user, name, own), *others]
        else:
            nearby = [each for each in statements if is_shared or self._sees(each, name, None)]
        for each in nearby:
            if name in self._binds[each]:
                yield from self._results(each) if isinstance(each, FUNCTIONS) else [each]
            elif self._reach > Reach.BINDINGS and name in self._reads[each]:
                yield from self._changes(each, name, 2)

    def _sees(self, statement: ast.stmt, name: str, home: ast.AST | None) -> bool:
        """Whether the name means, in that statement, what it means in `home` or else in an outer scope."""
        scope = self._scopes[statement]
        if (
            home is not None
            and home is not self._script.tree
            and not any(each is home for each in self._script.ancestors(statement))
        ):
            return False
        if not isinstance(scope, FUNCTIONS):
            return scope is self._script.tree
        if home is None and any(isinstance(each, FUNCTIONS) for each in scope.body):
            return True
        return name not in self._variables[scope]

    def _before(self, user: ast.stmt, name: str, own: list[ast.stmt]) -> list[ast.stmt]:
        """The statements that can run between the last certain binding of the name and its use."""
        first, last = 0, own.index(user)
        for holder in (user, *self._script.ancestors(user)):
            if holder not in own:
                break
            if isinstance(holder, LOOPS):  # its later statements run before its next round
                if holder is not user and name in self._binds[holder]:
                    first = own.index(holder)
                    break
                last = max(at for at, each in enumerate(own) if each.lineno <= (holder.end_lineno or 0)) + 1
            block = self._script.block_of(holder)
            earlier = [each for each in block[: block.index(holder)] if name in self._binds[each]]
            if certain := [each for each in earlier if not any(blocks(each))]:
                first = own.index(certain[-1])
                break
        return own[first:last]

    def _changes(self, statement: ast.stmt, name: str, depth: int) -> Iterator[ast.stmt]:
        """The statement, if it may change the object of that name, and those that it does so through."""
        stored = [part for part in names.stores(statement) if root_name(part) == name]
        call = statement.value if isinstance(statement, ast.Expr) else None
        if name in self._modules:
            if stored or (isinstance(call, ast.Call) and SETS_STATE.search(ast.unparse(call.func))):
                yield statement
            return
        if names.is_output(statement) or (name in ("self", "cls") and not call):
            return
        calls = [node for node in own_nodes(statement) if isinstance(node, ast.Call)]
        inner = [each for one in calls for each in self._changes_within(one, name, depth)]
        is_foreign = isinstance(call, ast.Call) and not self._callees(call)
        is_shared = self._reach is Reach.MENTIONS and bool(calls)
        if call and called_name(call) in ("append", "extend", "add", "write") and root_name(call) != name:
            is_foreign = is_shared = False  # it is only stored away
        attributes = {node.attr for node in own_nodes(statement) if isinstance(node, ast.Attribute)}
        if stored or inner or is_foreign or attributes & TRAINABLE or is_shared:
            yield statement
            yield from inner
        if depth and (attributes & TRAINABLE or is_shared):  # an optimiser, a thread
            for holder in self._binds[statement] - {name}:
                users = [each for each in self._script.statements if holder in self._reads[each]]
                yield from (found for each in users for found in self._changes(each, holder, depth - 1))

    def _changes_within(self, call: ast.Call, name: str, depth: int) -> Iterator[ast.stmt]:
        """The statements by which a function of the script's changes an object that it is given."""
        for function in self._callees(call) if depth else ():
            given = names.arguments(self._script, call, function) or {}
            aliases = [parameter for parameter, value in given.items() if root_name(value) == name]
            body = [each for each in self._script.statements if self._scopes[each] is function]
            if isinstance(call.func, ast.Attribute) and root_name(call) == name:
                yield from (each for each in body if "self" in map(root_name, names.stores(each)))
                aliases.append("self")
            for alias in aliases:
                for each in body:
                    if alias in self._reads[each]:
                        yield from self._changes(each, alias, depth - 1)


def _gives_value(node: ast.AST) -> bool:
    return isinstance(node, ast.Return) and node.value is not None


def needed_by(
    script: Script, start: Iterable[ast.stmt], reach: Reach, *, with_callers: bool = False
) -> set[ast.stmt]:
    """These statements, and all that they depend on, directly or not.

    `with_callers` is for statements that no traceback leads to, so that any call may be what runs them.
    """
    tracer, waiting = _Tracer(script, reach), list(start)
    if with_callers:
        waiting += tracer.callers(waiting)
    found = set(waiting)
    while waiting:
        for statement in tracer.inputs(waiting.pop()):
            if statement not in found:
                found.add(statement)
                waiting.append(statement)
    return found
