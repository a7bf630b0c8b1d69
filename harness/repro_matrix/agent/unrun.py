"""Finds the tests of a project's suite that did not run for want of an import, and names that import.

Many suites catch the ImportError themselves, and then skip a test, leave it undefined or ignore its file.
"""

import ast
import os
import re
import sys
from typing import Any, Dict, Iterable, Iterator, List, Optional, Set

MACHINERY = re.compile(r"importlib|_pytest.outcomes")
NOT_FOUND = re.compile(r"(?:could not import|No module named) '?(\w+)")


class MissedImports:
    """The last finder on `sys.meta_path`. It finds nothing, and notes what the project's code asked for."""

    def __init__(self, folders: Iterable[str]) -> None:
        self._folders = tuple(os.path.join(folder, "") for folder in folders if folder)
        self._names: Set[str] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        frame = sys._getframe(1)
        while frame.f_back and self._is_machinery(frame.f_code.co_filename):
            frame = frame.f_back
        if path is None and frame.f_code.co_filename.startswith(self._folders):
            self._names.add(name)

    def _is_machinery(self, file: str) -> bool:
        return not file.startswith(self._folders) and bool(MACHINERY.search(file))

    def invalidate_caches(self) -> None:
        """Some libraries call this on every finder."""

    def named_in(self, text: str) -> List[str]:
        """The missing modules that a text mentions."""
        words = set(re.findall(r"\w+", text.lower())) if self._names else set()
        return sorted(name for name in self._names if name.lower() in words and not sys.modules.get(name))

    def behind(self, reason: str) -> List[str]:
        """The missing modules that a skip's reason, or an error's message, points to."""
        stated = [name for name in NOT_FOUND.findall(reason) if not sys.modules.get(name)]
        return stated[:1] or self.named_in(reason)


def _source(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _written(nodes: Iterable[ast.AST], prefix: str = "") -> Iterator[str]:
    for node in nodes:
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            if node.name.startswith("test"):
                yield prefix + node.name
        elif isinstance(node, ast.ClassDef):
            if "Test" in node.name:
                yield from _written(node.body, prefix + node.name + "::")
        elif not isinstance(node, ast.expr):
            yield from _written(ast.iter_child_nodes(node), prefix)


def written_tests(path: str) -> List[str]:
    """The test functions in a file's text, whether or not importing it would define them."""
    try:
        return sorted(set(_written(ast.parse(_source(path)).body)))
    except (SyntaxError, ValueError, RecursionError):
        return []


def _never_collected(missing: List[str], count: int) -> Dict[str, Any]:
    reason = "never collected, and could not import " + ", ".join(missing)
    return {"skipped": reason, "missing_imports": missing, "uncollected": count}


def left_undefined(module: Any, path: str, has_tests: bool, missed: MissedImports) -> Dict[str, Any]:
    """Outcomes for the tests that an imported file did not define, by what follows its name in their ids."""
    missing = missed.named_in(_source(path))
    names = written_tests(path) if missing else []
    if names and not has_tests:
        return {"": _never_collected(missing, len(names))}
    undefined = [name for name in names if not hasattr(module, name.split("::")[0])]
    return {"::" + name: _never_collected(missing, 1) for name in undefined}


def ignored_by_conftest(path: str, root: str, missed: MissedImports) -> Optional[Dict[str, Any]]:
    """The outcome for a file that pytest passed over, if a conftest.py above it lacked an import."""
    folder = os.path.dirname(path)
    while folder.startswith(root):
        text = _source(os.path.join(folder, "conftest.py"))
        missing = missed.named_in(text) if re.search("collect_ignore|ignore_collect", text) else []
        if missing and written_tests(path):
            return _never_collected(missing, len(written_tests(path)))
        folder = os.path.dirname(folder)
    return None
