"""What hatch and nox would install to run a project's tests. Their files are read, and never run."""

import ast
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from repro_matrix.projects.declared import well_formed
from repro_matrix.projects.listing import Listing, from_lines
from repro_matrix.spec.checkout import read_toml
from repro_matrix.spec.python_text import parse_python

USUAL_NAMES = ("hatch-test", "test", "tests", "testing", "unit")
RUNS_TESTS = re.compile(r"\bpy\.?test\b")
NAMES_AN_EXTRA = ("--extra", "--extras", "-E", "--group", "--only-group", "-G", "-dG", "--with")
TAKES_A_VALUE = re.compile(r"-[cfi]|--(constraint|find-links|(extra-)?index-url|(no|only)-binary|resolution)")
Table = Mapping[str, Any]


def _inherited(envs: Table, name: str) -> dict[str, Any]:
    """A hatch environment's settings, over those of its templates."""
    chain = [name]
    for each in chain:
        own = envs.get(each, {})
        template = own.get("template", each if each == "hatch-test" or own.get("detached") else "default")
        chain += [template] * (template not in chain)
    return {key: value for each in reversed(chain) for key, value in envs.get(each, {}).items()}


def _from_hatch(path: Path) -> Listing:
    table = read_toml(path)
    envs = (table if path.name == "hatch.toml" else table.get("tool", {}).get("hatch", {})).get("envs", {})
    names = [name for name in USUAL_NAMES if name in envs]
    names += [name for name in envs if RUNS_TESTS.search(str(envs[name]))]
    if not names:
        return Listing()
    env = _inherited(envs, names[0])
    built_in = ["pytest-mock"] if names[0] == "hatch-test" else []
    lines = [*env.get("dependencies", built_in), *env.get("extra-dependencies", [])]
    extras = [*env.get("features", []), *env.get("dependency-groups", [])]
    return from_lines(lines, path, f"{path}: envs.{names[0]}") + Listing(extras=extras)


def _words(node: ast.AST, known: Mapping[str, list[str]]) -> list[str]:
    """The arguments that an expression stands for. One that only running it would tell is empty."""
    match node:
        case ast.Constant(value=str(text)):
            return [text]
        case ast.Name(id=name):
            return known.get(name, [""])
        case ast.Starred(value=value):
            return _words(value, known)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [word for item in items for word in _words(item, known)][:1000]
        case ast.Call(func=ast.Attribute(attr="dependency_groups"), args=[_, *groups]):
            return [f"--group={word}" for group in groups for word in _words(group, known)][:1000]
    return [""]


def _calls(session: ast.FunctionDef, known: Mapping[str, list[str]]) -> Iterator[tuple[str, list[str], bool]]:
    """Each method that a session calls, its arguments, and whether the call is made only sometimes."""
    branches = (node for node in ast.walk(session) if isinstance(node, ast.If))
    conditional = {inner for branch in branches for inner in ast.walk(branch)}
    for node in ast.walk(session):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            words = [word for argument in node.args for word in _words(argument, known)]
            yield node.func.attr, words, node in conditional


def _installed_by(words: list[str], *, is_conditional: bool) -> Iterator[str]:
    """The lines of a requirements file that equal these arguments of pip's."""
    for before, word in pairwise(["", *words]):
        word = word.removeprefix("-e").strip() if word.startswith("-e") else word
        if before in ("-r", "--requirement"):
            yield from [f"-r {word}"] * bool(word)
        elif not word or TAKES_A_VALUE.fullmatch(before) or before in NAMES_AN_EXTRA:
            continue
        elif word.startswith(".") or re.match(r"-r.", word) or not (is_conditional or word.startswith("-")):
            yield word  # other packages are left out of branches, whose pins may contradict each other


def _extras_in(words: list[str]) -> list[str]:
    parts = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    named = (value for flag, value in pairwise(parts) if flag in NAMES_AN_EXTRA)
    return [name for value in named for name in re.findall(r"[\w.-]+", value)]


def _from_nox(path: Path) -> Listing:
    try:
        tree = parse_python(path)
    except (SyntaxError, ValueError):  # it may be written for a newer Python than this
        return Listing()
    known: dict[str, list[str]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            known[node.targets[0].id] = _words(node.value, known)
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    for session in sorted(functions, key=lambda function: function.name not in USUAL_NAMES):
        calls = list(_calls(session, known))
        if any(method == "run" and RUNS_TESTS.search(" ".join(words)) for method, words, _ in calls):
            lines, extras = list[str](), list[str]()
            for method, words, is_conditional in calls:
                if method == "install":
                    lines += _installed_by(words, is_conditional=is_conditional)
                if method == "install" or words[:1] in (["uv"], ["pdm"], ["poetry"]):
                    extras += _extras_in(words)
            return from_lines(lines, path, f"{path}: {session.name}") + Listing(extras=extras)
    return Listing()


def read_runner(folder: Path) -> tuple[str, Listing] | None:
    """The first file that says what the tests need, by name, and what it says."""
    for name, read in (
        ("noxfile.py", _from_nox),
        ("hatch.toml", _from_hatch),
        ("pyproject.toml", _from_hatch),
    ):
        if (folder / name).is_file():
            with well_formed(folder / name):
                if (listing := read(folder / name)) != Listing():
                    return name, listing
    return None
