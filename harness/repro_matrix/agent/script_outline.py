"""Which of a script's functions are tests. Whether they run is not guessed here, but observed."""

import ast
import re
from typing import Any, Dict, Iterator, List, Set

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
FIXTURES = re.compile(
    r"tmp_?(path|dir)(_factory)?|cap(sys|fd)(binary)?|caplog|monkeypatch|recwarn|request|pytestconfig"
    r"|record_property|subtests"
)
TEST_DECORATORS = {"mark", "skip", "skipIf", "skipUnless", "patch", "given", "settings", "example", "no_grad"}
GIVE_ARGUMENTS = {"parametrize", "patch", "given"}


def _words(*nodes: ast.AST) -> Set[str]:
    """The names and attributes that the code mentions."""
    inner = [each for node in nodes for each in ast.walk(node)]
    return {getattr(each, "id", None) or getattr(each, "attr", "") for each in inner}


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """All that a function holds, less the functions within it."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, (*FUNCTIONS, ast.Lambda)):
            yield child
            yield from _own_nodes(child)


def _gives_a_value(function: Any) -> bool:
    return any(
        isinstance(node, (ast.Yield, ast.YieldFrom)) or (isinstance(node, ast.Return) and node.value)
        for node in _own_nodes(function)
    )


def _asserts(function: Any) -> bool:
    named = any(word.startswith(("assert", "pytest")) for word in _words(function))
    return named or any(isinstance(node, ast.Assert) for node in ast.walk(function))


def _used_otherwise(tree: ast.Module, own: Set[str]) -> Set[str]:
    """The names that are given to a library, as in `jit(test_fn)`, or that are meant to raise."""
    found = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and not _words(node.func) & {*own, "submit", "append", "print"}:
            given = [*node.args, *(keyword.value for keyword in node.keywords if keyword.arg != "target")]
            found |= {argument.id for argument in given if isinstance(argument, ast.Name)}
        elif isinstance(node, ast.With) and any("raises" in word.lower() for word in _words(*node.items)):
            found |= _words(*node.body)
    return found


def _pytest_could_call(function: Any, fixtures: Set[str], is_method: bool = False) -> bool:
    if not function.name.startswith("test") or _gives_a_value(function):
        return False
    arguments = function.args.args[int(is_method) : len(function.args.args) - len(function.args.defaults)]
    unknown = [each for each in arguments if each.arg not in fixtures and not FIXTURES.fullmatch(each.arg)]
    return not unknown or bool(_words(*function.decorator_list) & GIVE_ARGUMENTS)


def _test_functions(tree: ast.Module, fixtures: Set[str]) -> Iterator[Any]:
    functions = [node for node in tree.body if isinstance(node, FUNCTIONS)]
    own = {function.name for function in functions}
    program = [node for node in tree.body if getattr(node, "name", "main") == "main"]
    # Beside a `train_model()` that the script calls, a `test_model()` that asserts nothing is only a step.
    has_other_work = any(not name.startswith(("test", "main")) for name in own & _words(*program))
    used_otherwise = _used_otherwise(tree, own)
    for function in functions:
        is_plain = all(_words(decorator) & TEST_DECORATORS for decorator in function.decorator_list)
        is_free = is_plain and function.name not in used_otherwise
        if is_free and _pytest_could_call(function, fixtures) and (_asserts(function) or not has_other_work):
            yield function


def _methods(owner: ast.ClassDef) -> Dict[str, Any]:
    return {node.name: node for node in owner.body if isinstance(node, FUNCTIONS)}


def _test_methods(tree: ast.Module, fixtures: Set[str]) -> Dict[str, Any]:
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    plain, unit_tests, found = {"", "object"}, set(), {}
    for owner in classes:
        bases, methods = _words(*owner.bases), _methods(owner)
        tests: List[str] = []
        if any(base.endswith("TestCase") or base in unit_tests for base in bases):
            unit_tests.add(owner.name)
            tests = [name for name in methods if name.startswith("test")]
        elif bases <= plain and "__init__" not in methods:
            plain.add(owner.name)
            if owner.name.startswith("Test"):
                tests = [name for name in methods if _pytest_could_call(methods[name], fixtures, True)]
        heirs = [other for other in classes if owner.name in _words(*other.bases)]
        for name in tests:
            is_overridden = heirs and all(name in _methods(heir) for heir in heirs)
            if not is_overridden and "property" not in _words(*methods[name].decorator_list):
                found["{}.{}".format(owner.name, name)] = methods[name]
    return found


def find_tests(tree: ast.Module) -> Dict[str, Any]:
    """The definitions of a script's tests, by names such as `test_a` and `TestB.test_b`."""
    functions = [node for node in tree.body if isinstance(node, FUNCTIONS)]
    fixtures = {node.name for node in functions if "fixture" in _words(*node.decorator_list)}
    tests = {node.name: node for node in _test_functions(tree, fixtures) if node.name not in fixtures}
    return dict(tests, **_test_methods(tree, fixtures))


def wrap_body(function: Any, manager: str) -> None:
    """Put a function's body in a `with` statement. No frame is added, and no line moves."""
    wrapper: Any = ast.parse("with {}: pass".format(manager)).body[0]
    for node in ast.walk(wrapper):
        ast.copy_location(node, function)
    start = 0 if ast.get_docstring(function) is None else 1
    wrapper.body = function.body[start:] or wrapper.body
    function.body[start:] = [wrapper]
