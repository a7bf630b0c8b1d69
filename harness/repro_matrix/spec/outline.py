"""What a case's Python files hold, read without running them."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from repro_matrix.agent.names import may_reach, selects
from repro_matrix.spec.case import Case
from repro_matrix.spec.python_text import parse_python

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
RUNNERS = {"main", "run_tests", "TextTestRunner"}
"""The names by which scripts start pytest, unittest, and the frameworks' wrappers of it."""


def _parse(path: Path) -> ast.Module:
    """An empty module where this Python cannot read the file: the cell's Python will judge it."""
    try:
        return parse_python(path) if path.is_file() else ast.Module([], [])
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _tests(body: list[ast.stmt], prefix: str) -> Iterator[str]:
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test"):
            yield f"{prefix}::{node.name}"
        elif isinstance(node, ast.ClassDef) and (node.name.startswith("Test") or node.bases):
            yield from _tests(node.body, f"{prefix}::{node.name}")


def visible_checks(case: Case) -> list[str]:
    """The checks that can be seen from outside, without their parameters. Only pytest knows them all."""
    checks = list(case.scripts)
    for file in case.tests:
        checks += dict.fromkeys(_tests(_parse(case.folder / file).body, file)) or [file]
    return checks


def only_defines_tests(path: Path) -> bool:
    """Whether running it as a script would run none of the tests that are all it holds."""
    tree = _parse(path)
    names = {test.split("::")[1] for test in _tests(tree.body, "")}
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    unit_tests = {
        node.name
        for node in tree.body
        if isinstance(node, ast.ClassDef) and any(ast.unparse(b).endswith("TestCase") for b in node.bases)
    }
    has_tests = any(name.startswith(("test_", "Test")) or name in unit_tests for name in names)
    return has_tests and not names & used and all(map(_is_preamble, tree.body))


def uncalled_tests(path: Path) -> list[str]:
    """The tests that a script defines, and that neither it nor a test runner that it starts would run."""
    tree = _parse(path)
    used = {getattr(node, "id", None) or getattr(node, "attr", None) for node in ast.walk(tree)}
    defined = {getattr(node, "name", None) for node in tree.body}
    attributes = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    runners = RUNNERS & ((used - defined) | attributes)
    if _looks_up_its_tests(tree) or (runners and _starts_pytest(tree)):
        return []
    unused = [node for node in tree.body if getattr(node, "name", None) not in used]
    functions = [node.name for node in unused if isinstance(node, FUNCTIONS) and _is_test_function(node)]
    classes = [node for node in unused if isinstance(node, ast.ClassDef) and _is_test_class(node)]
    return functions + [node.name for node in classes if not (runners and node.bases)]


def _looks_up_its_tests(tree: ast.Module) -> bool:
    """Whether it may find them by name, as in `globals()[name]()`."""
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        name = ast.unparse(call.func)
        if name.endswith("getmembers") or (name in ("globals", "locals", "vars", "dir") and not call.args):
            return True
    return False


def _starts_pytest(tree: ast.Module) -> bool:
    nodes = list(ast.walk(tree))
    imports_main = any(isinstance(node, ast.ImportFrom) and node.module == "pytest" for node in nodes)
    return imports_main or any(
        isinstance(n, ast.Attribute) and ast.unparse(n) == "pytest.main" for n in nodes
    )


def _is_test_function(node: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    """As opposed to a training script's `test_step(model, batch)`, which asserts nothing."""
    words = {getattr(inner, "attr", None) or getattr(inner, "id", "") for inner in ast.walk(node)}
    asserts = any(isinstance(inner, ast.Assert) for inner in ast.walk(node)) or any(
        word.startswith(("assert", "pytest")) for word in words
    )
    return node.name.startswith("test_") and (asserts or not node.args.args)


def _is_test_class(node: ast.ClassDef) -> bool:
    named = node.name.startswith("Test") or any(ast.unparse(b).endswith("TestCase") for b in node.bases)
    return named and any(_tests(node.body, ""))


def _is_preamble(node: ast.stmt) -> bool:
    """Whether it only sets the scene: a definition, a seed, a line that prints a version."""
    if not isinstance(node, ast.Expr):
        definitions = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
        return isinstance(node, definitions | ast.Import | ast.ImportFrom | ast.Assign | ast.AnnAssign)
    if not isinstance(call := node.value, ast.Call):
        return isinstance(call, ast.Constant)
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
    computes = any(isinstance(inner, ast.Call) for inner in ast.walk(call) if inner is not call)
    return not computes and re.fullmatch(r"print|(\w+_)?seed|filterwarnings|simplefilter", name) is not None


@lru_cache(maxsize=4)
def _words(tree: ast.Module) -> set[str | None]:
    return {getattr(node, key, None) for node in ast.walk(tree) for key in ("name", "id", "asname")}


def cannot_define(path: Path, name: str) -> bool:
    """Whether a file certainly has nothing of this name at its top level."""
    tree = _parse(path)
    return bool(tree.body) and not _words(tree) & {name, "*", "globals", "locals", "vars", "setattr", "exec"}


def may_select(case: Case, glob: str) -> bool:
    """Whether `--check GLOB` could select anything in the case. Only a sure no is a no."""
    if any(selects(glob, script) for script in case.scripts):
        return True
    files = [case.folder / file for file in case.tests if may_reach(glob, file)]
    name = glob.split("[")[0].split("::")[-1]
    if not name.isidentifier():
        return bool(files)
    # A test may be inherited from a class in another file.
    return any(
        not cannot_define(file, name) or any(getattr(node, "bases", None) for node in ast.walk(_parse(file)))
        for file in files
    )


def imported_names(path: Path) -> set[str]:
    """Every part of every name that a file imports."""
    imports = [node for node in ast.walk(_parse(path)) if isinstance(node, ast.Import | ast.ImportFrom)]
    names = [alias.name for node in imports for alias in node.names]
    names += [getattr(node, "module", None) or "" for node in imports]
    return {part for name in names for part in name.split(".")}


def neighbours(file: Path) -> list[Path]:
    """The modules and packages beside a lone file that it imports, directly or not."""
    found = [file]
    for source in found:
        for module in [source] if source.is_file() else source.rglob("*.py"):
            for node in ast.walk(_parse(module)):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    origin = getattr(node, "module", None)
                    for name in [origin] if origin else [alias.name for alias in node.names]:
                        stem = file.parent / name.split(".")[0]
                        path = stem if (stem / "__init__.py").is_file() else stem.with_suffix(".py")
                        if path.exists() and path not in found:
                            found.append(path)
    return found
