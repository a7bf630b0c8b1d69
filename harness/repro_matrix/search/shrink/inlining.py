"""Edits that should not change what the script does, such as a function's body in place of its call."""

import ast
from collections.abc import Collection, Iterator, Mapping

from repro_matrix.search.shrink import names
from repro_matrix.search.shrink.expressions import (
    MAX_CONSTANT,
    bracketed,
    editable,
    fewer_pairs,
    in_order,
    substitution,
    with_arguments,
)
from repro_matrix.search.shrink.names import Function
from repro_matrix.search.shrink.removal import removals
from repro_matrix.search.shrink.script import Script
from repro_matrix.search.shrink.syntax import FUNCTIONS, is_literal, own_nodes
from repro_matrix.search.shrink.text import Edit, Text, edited, joined

Change = list[Edit]


def _calls(script: Script) -> Iterator[tuple[ast.stmt, ast.Call, Function]]:
    for statement in reversed(script.statements):
        for node in editable(script, statement):
            if isinstance(node, ast.Call):
                yield from ((statement, node, function) for function in names.callees(script, node))


def _bindings(script: Script, function: Function, given: Mapping[str, ast.expr]) -> list[Text]:
    """The assignments that give the parameters their values."""
    values = names.defaults(function) | dict(given)
    used = [each for each in names.parameters(function) if names.uses(function, each.arg)]
    return [
        joined([f"{each.arg} = ", script.value_text(values[each.arg])])
        for each in used
        if each.arg in values and getattr(values[each.arg], "id", "") != each.arg
    ]


def _with_result(
    script: Script, user: ast.stmt, call: ast.Call, result: ast.expr, edits: Change
) -> list[Text]:
    """The calling statement, with the function's result in place of the call."""

    def text_of(node: ast.expr) -> Text:
        start, end = script.span(node)
        return edited(script.text, [edit for edit in edits if start <= edit.start < end], start, end)

    targets = user.targets[0] if isinstance(user, ast.Assign) and user.value is call else None
    if (
        isinstance(targets, ast.Tuple)
        and isinstance(result, ast.Tuple)
        and len(targets.elts) == len(result.elts)
    ):
        pairs = zip(targets.elts, result.elts, strict=True)
        return [joined([script.text_of(target), " = ", text_of(value)]) for target, value in pairs]
    return [edited(script.text, [substitution(script, call, result, text_of(result))], *script.span(user))]


def _inlined(script: Script, user: ast.stmt, call: ast.Call, function: Function) -> Change | None:
    given, last = names.arguments(script, call, function), function.body[-1]
    exits = [node for node in ast.walk(function) if isinstance(node, ast.Return | ast.Yield | ast.YieldFrom)]
    exits = [node for node in exits if script.scope(node) is function and node is not last]
    if given is None or exits or function in script.ancestors(user) or function.name == "__init__":
        return None
    edits: Change = []
    lines: list[Text] = []
    if names.is_method(script, function) and names.parameters(function):
        is_named = isinstance(call.func, ast.Attribute) and call.func.attr == function.name
        receiver = script.text_of(getattr(call.func, "value", call.func) if is_named else call.func)
        if "(" in receiver.characters:  # it must be made only once
            variable = getattr(script.parents[function], "name", "").lower()
            lines, receiver = [joined([f"{variable} = ", receiver])], Text.new(variable)
        own = names.uses(function, names.parameters(function)[0].arg)
        edits = [script.replacing(name, receiver.characters) for name in own if _has_place(script, name)]
    indent = script.indent(user)
    body = function.body[:-1] if isinstance(last, ast.Return) else function.body
    lines += [*_bindings(script, function, given), *([script.moved(body, indent, edits)] if body else [])]
    if isinstance(last, ast.Return) and last.value:
        lines += map(Text.new, script.heading(last))
        lines += _with_result(script, user, call, last.value, edits)
    return [script.replacing(user, joined(lines or ["pass"], f"\n{indent}")), *removals(script, [function])]


def _has_place(script: Script, node: ast.expr) -> bool:
    return node in editable(script, next(script.ancestors(node)))


def _wrapped_list(owner: ast.ClassDef) -> str:
    """For a data set that only hands out `self.items[index]`: the name of that attribute."""
    methods = {getattr(each, "name", ""): each for each in owner.body}
    getter = methods.get("__getitem__")
    if methods.keys() - {"__init__", "__len__", "__getitem__"} or not isinstance(getter, FUNCTIONS):
        return ""
    result = getattr(getter.body[0], "value", None)
    return getattr(result.value, "attr", "") if isinstance(result, ast.Subscript) else ""


def _dissolved(script: Script, user: ast.stmt, call: ast.Call, constructor: Function) -> Change | None:
    """For a class that only holds values: plain variables in place of its one object's attributes."""
    owner, given = script.parents[constructor], names.arguments(script, call, constructor)
    if not (isinstance(owner, ast.ClassDef) and given is not None and names.parameters(constructor)):
        return None
    wrapped = _wrapped_list(owner)
    is_made_alone = isinstance(user, ast.Assign | ast.Expr) and user.value is call
    if not (wrapped or (is_made_alone and owner.body == [constructor])):
        return None
    objects = names.uses(constructor, names.parameters(constructor)[0].arg)
    if isinstance(user, ast.Assign) and not wrapped:
        objects += names.uses(script.tree, getattr(user.targets[0], "id", ""))
    members = [script.parents[each] for each in objects if _has_place(script, each)]
    edits = [script.replacing(each, each.attr) for each in members if isinstance(each, ast.Attribute)]
    calls_base = [each for each in constructor.body if "super" in names.reads(each)]
    indent = script.indent(user)
    body = [script.moved([each], indent, edits) for each in constructor.body if each not in calls_base]
    if wrapped:
        body.append(edited(script.text, [script.replacing(call, wrapped)], *script.span(user)))
    text = joined([*_bindings(script, constructor, given), *body] or ["pass"], f"\n{indent}")
    return [script.replacing(user, text), *removals(script, [owner]), *edits]


def inlined_calls(script: Script) -> Iterator[Change]:
    """Each also removes the function, so it holds only for one that is called once."""
    for user, call, function in _calls(script):
        inline = _dissolved if function.name == "__init__" else _inlined
        if script.starts_its_line(user) and (change := inline(script, user, call, function)):
            yield change


def _without_parameter(script: Script, function: Function, dropped: ast.arg) -> Edit | None:
    signature, values = function.args, names.defaults(function)
    if signature.posonlyargs or signature.kwonlyargs or signature.vararg or signature.kwarg:
        return None
    spans = [(script.span(each)[0], script.span(values.get(each.arg, each))[1]) for each in signature.args]
    kept = [
        script.text[slice(*span)]
        for each, span in zip(signature.args, spans, strict=True)
        if each is not dropped
    ]
    start, end = script.source.rindex("(", 0, spans[0][0]), script.source.index(")", spans[-1][1]) + 1
    return bracketed(script, start, end, kept)


def fewer_parameters(script: Script) -> Iterator[Change]:
    """Drop a parameter that is never read, and what each call gives it."""
    calls = [(call, function) for _, call, function in _calls(script)]
    for function in [each for each in script.statements if isinstance(each, FUNCTIONS)]:
        for parameter in function.args.args[int(names.is_method(script, function)) :]:
            edit = (
                None
                if names.uses(function, parameter.arg)
                else _without_parameter(script, function, parameter)
            )
            if not edit:
                continue
            change = [edit]
            for call in [call for call, callee in calls if callee is function]:
                if value := (names.arguments(script, call, function) or {}).get(parameter.arg):
                    kept: list[ast.expr | ast.keyword] = [each for each in call.args if each is not value]
                    kept += [each for each in call.keywords if each.value is not value]
                    change.append(with_arguments(script, call, in_order(script, kept)))
            yield change


def _is_plain_constant(script: Script, statement: ast.Assign) -> bool:
    """Whether it is short and cannot change, and has no comment that says why it is what it is."""
    is_fixed = not any(isinstance(node, ast.List | ast.Dict) for node in ast.walk(statement.value))
    is_short = len(script.text_of(statement.value)) <= MAX_CONSTANT
    has_comment = script.extent(statement)[1] != script.span(statement)[1]
    return is_literal(statement.value) and is_fixed and is_short and not has_comment


def inlined_names(script: Script, claimed: Collection[int]) -> Iterator[Change]:
    """Remove `a = b` and `a = 3`, and write the value where the name was. A claim keeps its names."""
    named = {name for statement in script.made_from(claimed) for name in names.reads(statement)}
    read = {name for statement in script.statements for name in names.reads(statement)}
    for statement in script.statements:
        if not isinstance(statement, ast.Assign) or isinstance(script.parents[statement], ast.ClassDef):
            continue
        yield from ([edit] for lost, edit in fewer_pairs(script, statement) if lost and not lost & read)
        target, value = statement.targets[0], statement.value
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple) and is_literal(value):
            pairs = list(zip(target.elts, value.elts, strict=False))
        elif isinstance(value, ast.Name) or (
            _is_plain_constant(script, statement) and not names.binds(statement) & named
        ):
            pairs = [(target, value)]
        else:
            continue
        if len(statement.targets) == 1 and all(isinstance(name, ast.Name) for name, _ in pairs):
            yield from _replaced_names(script, statement, {ast.unparse(name): new for name, new in pairs})


def _items(value: ast.expr) -> dict[str, ast.expr]:
    """The items of a dictionary, list or tuple that is written out, by the source of their keys."""
    if isinstance(value, ast.Dict):
        return {ast.unparse(key): item for key, item in zip(value.keys, value.values, strict=True) if key}
    return {str(at): item for at, item in enumerate(getattr(value, "elts", ()))}


def inlined_items(script: Script) -> Iterator[Change]:
    """Remove `table = {"a": x}` if it is only looked up, and write `x` for `table["a"]`."""
    for statement in script.statements:
        for node in editable(script, statement):
            if isinstance(node, ast.Subscript) and (item := _items(node.value).get(ast.unparse(node.slice))):
                yield [substitution(script, node, item)]
        if not (isinstance(statement, ast.Assign) and isinstance(target := statement.targets[0], ast.Name)):
            continue
        items, edits = _items(statement.value), []
        mentions = [each for each in names.uses(script.scope(statement), target.id) if each is not target]
        for lookup in [script.parents[each] for each in mentions] if items else ():
            if isinstance(lookup, ast.Subscript) and isinstance(lookup.ctx, ast.Load):
                key = ast.unparse(lookup.slice)
                if key in items and _has_place(script, lookup):
                    edits.append(substitution(script, lookup, items[key]))
                    if not is_literal(items[key]):  # it must not be computed twice
                        del items[key]
        if edits and len(edits) == len(mentions):
            yield [*edits, *removals(script, [statement])]


def _replaced_names(script: Script, statement: ast.stmt, values: Mapping[str, ast.expr]) -> Iterator[Change]:
    scope, edits = script.scope(statement), []
    for name, value in values.items():
        if getattr(value, "id", "") == name:
            continue
        mentions = [each for each in names.uses(scope, name) if each not in own_nodes(statement)]
        mentions = [each for each in mentions if not _is_hidden(script, each, scope)]
        is_rebound = any(not isinstance(each.ctx, ast.Load) for each in mentions)
        if not all(_has_place(script, each) for each in mentions) or (is_rebound and is_literal(value)):
            return
        edits += [substitution(script, each, value) for each in mentions]
    yield [*edits, *removals(script, [statement])]


def _is_hidden(script: Script, name: ast.Name, home: ast.AST) -> bool:
    """Whether a function within `home` has a variable of its own with that name."""
    scope = script.scope(name)
    return scope is not home and isinstance(scope, FUNCTIONS) and name.id in names.variables(scope)
