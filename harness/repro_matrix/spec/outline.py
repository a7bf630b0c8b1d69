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
    checks = list(case.programs)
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
    # A training script may have a `test()` too, so that name counts only in a file that does nothing.
    if all(isinstance(node, (*FUNCTIONS, ast.Import, ast.ImportFrom)) for node in tree.body):
        functions = [node for node in tree.body if isinstance(node, FUNCTIONS) and node.name in names]
        has_tests = has_tests or any(not (node.args.args or node.decorator_list) for node in functions)
    return has_tests and not names & used and all(map(_is_preamble, tree.body))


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
    if any(selects(glob, check) for check in case.programs):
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


def _plugins(path: Path) -> list[str]:
    """The modules that a file names in `pytest_plugins`."""
    settings = [node for node in _parse(path).body if isinstance(node, ast.Assign)]
    values = [node.value for node in settings if getattr(node.targets[0], "id", "") == "pytest_plugins"]
    return [str(node.value) for value in values for node in ast.walk(value) if isinstance(node, ast.Constant)]


def imported_tests(case: Case) -> list[str]:
    """The test files that another of the case's files imports. One that holds no test is a helper."""
    stems = {Path(name).stem for name in case.tests}
    imported: set[str] = set()
    for source in (case.root / name for name in case.files if stems and name.endswith(".py")):
        words = set(re.findall(r"\w+", source.read_text("utf-8", "replace")))
        if words & (stems - {source.stem}):  # few files need to be parsed
            plugins = {plugin.rpartition(".")[2] for plugin in _plugins(source)}
            imported |= (imported_names(source) | plugins) - {source.stem}
    return [name for name in case.tests if Path(name).stem in imported]


def neighbours(file: Path) -> list[Path]:
    """The modules and packages beside a lone file that it imports, directly or not."""
    found = [file]
    for source in found:
        for module in [source] if source.is_file() else source.rglob("*.py"):
            plugins = [file.parent / f"{name.replace('.', '/')}.py" for name in _plugins(module)]
            found += [path for path in plugins if path.is_file() and path not in found]
            for node in ast.walk(_parse(module)):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    origin = getattr(node, "module", None)
                    for name in [origin] if origin else [alias.name for alias in node.names]:
                        stem = file.parent / name.split(".")[0]
                        path = stem if (stem / "__init__.py").is_file() else stem.with_suffix(".py")
                        if path.exists() and path not in found:
                            found.append(path)
    return found
