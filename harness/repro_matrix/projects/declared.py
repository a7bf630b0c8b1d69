"""What a project says that it needs, read without running any of it."""

import ast
import configparser
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import shorten
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from repro_matrix.errors import ConfigError
from repro_matrix.projects import poetry
from repro_matrix.projects.listing import Listing, from_file, from_lines
from repro_matrix.projects.pyproject import declared_metadata, dependency_groups, group_names, python_range
from repro_matrix.projects.unpackaged import is_package, listed_requirements, requirements_file
from repro_matrix.spec.checkout import Checkout, read_toml
from repro_matrix.spec.limits import OverLimitError, within_limits
from repro_matrix.spec.python_text import parse_python
from repro_matrix.spec.text import MAX_SETTINGS_BYTES, ini_lines


@dataclass
class Declared:
    sources: list[str] = field(default_factory=list)
    installable: bool = False
    """Whether `project: .` brings its requirements and its extras."""
    name: str = ""
    members: list[str] = field(default_factory=list)
    """The names of its workspace's members."""
    elsewhere: list[str] = field(default_factory=list)
    """The packages that uv takes from git, a URL or a path. An index's of the same name may be another."""
    pinned: list[Requirement] = field(default_factory=list)
    """The exact versions in the requirements file of a project that is not a package."""
    python: str = ""
    requires: Listing = field(default_factory=Listing)
    extras: dict[str, Listing] = field(default_factory=dict)
    """With its dependency groups, since `project` names either alike."""
    groups: dict[str, Listing] = field(default_factory=dict)
    """Those that `project` cannot name: Poetry's, PDM's, uv's older one, and `tests_require`."""

    def take(self, path: Path, name: str, python: str, requires: Any, extras: Mapping[str, Any]) -> None:
        """What an earlier file said stands."""
        self.sources += [path.name] * (path.name not in self.sources)
        self.name = self.name or canonicalize_name(name)
        self.python = self.python or python_range(python, str(path))
        self.requires = self.requires if self.requires.requirements else _listed(requires, path)
        self.extras = {canonicalize_name(k): _listed(v, path) for k, v in extras.items()} | self.extras


def _listed(value: Any, path: Path) -> Listing:
    if isinstance(value, str) and value.startswith("file:"):
        return sum((from_file(path.parent / name.strip()) for name in value[5:].split(",")), Listing())
    return from_lines(value.splitlines() if isinstance(value, str) else value, path, str(path))


@contextmanager
def well_formed(path: Path) -> Iterator[None]:
    """These files belong to other tools, which say best what is wrong with one."""
    try:
        with within_limits(path):
            yield
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        advice = "Check its tables and lists of requirements."
        raise ConfigError(f"{path}: holds a value of the wrong kind ({error}). {advice}") from error


def read_ini(path: Path, text: str | None = None) -> dict[str, dict[str, str]]:
    parser = configparser.RawConfigParser(strict=False)
    lines = ini_lines(path, text) if path.is_file() else []
    try:
        parser.read_file(lines, path.name)
    except configparser.Error as error:
        raise ConfigError(f"{path}: not valid INI: {shorten(str(error), 300)}. Correct it.") from error
    return {name: dict(parser[name]) for name in parser.sections()}


def _in_files(directive: Mapping[str, Any]) -> str:
    files = directive.get("file", [])
    return f"file:{files if isinstance(files, str) else ','.join(files)}" if files else ""


def _pyproject(path: Path, declared: Declared) -> None:
    data = read_toml(path)
    project, tool = declared_metadata(data, str(path)), data.get("tool", {})
    dynamic = tool.get("setuptools", {}).get("dynamic", {})
    extras = {name: _in_files(files) for name, files in dynamic.get("optional-dependencies", {}).items()}
    declared.take(
        path,
        project.name,
        project.python,
        project.requires or _in_files(dynamic.get("dependencies", {})),
        extras | dict(project.extras),
    )
    groups = dependency_groups(data, group_names(data, str(path)), str(path))
    declared.extras = {name: _listed(lines, path) for name, lines in groups.items()} | declared.extras
    if own := tool.get("poetry"):
        declared.take(path, own.get("name", ""), poetry.python(own), poetry.required(own), poetry.extras(own))
        declared.groups = {name: _listed(lines, path) for name, lines in poetry.groups(own).items()}
    pdm_groups = tool.get("pdm", {}).get("dev-dependencies", {})
    for name, lines in (*pdm_groups.items(), ("dev", tool.get("uv", {}).get("dev-dependencies"))):
        if lines:
            declared.groups[canonicalize_name(name)] = _listed(lines, path)
    for name, source in tool.get("uv", {}).get("sources", {}).items():
        if any(
            {"git", "url", "path"} & set(each) for each in (source if isinstance(source, list) else [source])
        ):
            declared.elsewhere.append(canonicalize_name(name))
    unpackaged = False in (tool.get("poetry", {}).get("package-mode"), tool.get("uv", {}).get("package"))
    declared.installable = (
        bool(declared.name or data.get("project") or "build-system" in data) and not unpackaged
    )


def _setup_cfg(path: Path, declared: Declared) -> None:
    sections = read_ini(path)
    options, name = sections.get("options", {}), sections.get("metadata", {}).get("name", "")
    if options or name:
        python, requires = options.get("python_requires", ""), options.get("install_requires", "")
        declared.take(path, name, python, requires, sections.get("options.extras_require", {}))
        declared.groups.setdefault("tests-require", _listed(options.get("tests_require", ""), path))


def _literal(node: ast.expr, known: Mapping[str, Any]) -> Any:
    """None for what only running it would tell."""
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.Name(id=name):
            return known.get(name)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [text for item in items if isinstance(text := _literal(item, known), str)]
        case ast.BinOp(op=ast.Add(), left=left, right=right):
            with suppress(TypeError):
                joined = _literal(left, known) + _literal(right, known)
                if len(joined) > MAX_SETTINGS_BYTES:  # each line of `a = a + a` doubles it
                    raise OverLimitError(f"line {node.lineno} builds a value of over 1 MiB. Shorten it.")
                return joined
        case ast.Dict(keys=keys, values=values):
            pairs = zip(keys, values, strict=True)
            return {str(_literal(k, known)): _literal(v, known) or [] for k, v in pairs if k}
        case ast.Call(keywords=keywords):  # setup(...), and dict(...)
            given = {each.arg: _literal(each.value, known) or "" for each in keywords}
            spread = given.pop(None, None)
            return given | (spread if isinstance(spread, dict) else {})
    return None


def _setup_py(path: Path, declared: Declared) -> None:
    try:
        tree = parse_python(path)
    except (SyntaxError, ValueError) as error:
        raise ConfigError(f"{path}: not valid Python 3: {error}. Correct it.") from error
    known: dict[str, Any] = {}
    given: dict[str, Any] = {}
    for node in sorted(ast.walk(tree), key=lambda node: getattr(node, "lineno", 0)):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                known[name] = _literal(value, known)
            case ast.Call(func=ast.Name(id="setup") | ast.Attribute(attr="setup")):
                given |= _literal(node, known)
    name, python = (v if isinstance(v := given.get(key), str) else "" for key in ("name", "python_requires"))
    declared.take(path, name, python, given.get("install_requires", ()), given.get("extras_require") or {})
    if tests := given.get("tests_require"):
        declared.groups["tests-require"] = _listed(tests, path)
    declared.installable = True


def read_declared(folder: Path) -> Declared:
    declared = Declared()
    for name, read in (("pyproject.toml", _pyproject), ("setup.cfg", _setup_cfg), ("setup.py", _setup_py)):
        if (folder / name).is_file():
            with well_formed(folder / name):
                read(folder / name, declared)
    return declared


def _add_member(declared: Declared, member: Declared) -> None:
    declared.members.append(member.name)
    declared.python = ",".join(filter(None, [declared.python, member.python]))
    declared.requires += member.requires
    declared.elsewhere += member.elsewhere
    for own, theirs in ((declared.extras, member.extras), (declared.groups, member.groups)):
        own |= {name: own.get(name, Listing()) + listing for name, listing in theirs.items()}


def _run_from_its_root(declared: Declared, project: Checkout) -> None:
    declared.installable = True
    if not declared.requires.requirements and (file := requirements_file(project)):
        listed = listed_requirements(project)
        declared.sources.append(file)
        declared.python = declared.python or listed.python
        declared.requires = from_lines(listed.requires, project.root / file, file)
        declared.pinned = [each for each in declared.requires.requirements if "==" in str(each.specifier)]


def declared_by(project: Checkout, *, has_suite: bool) -> Declared:
    """With its workspace's members. One that is not a package counts if it has code or tests to run."""
    declared = read_declared(project.root)
    if not is_package(project):
        only_lists = requirements_file(project) in (None, "requirements.txt")
        if has_suite or project.members or not only_lists:
            _run_from_its_root(declared, project)
    for member in project.members:
        _add_member(declared, read_declared(member.root))
    requirements = declared.requires.requirements
    apart = (*declared.members, *declared.elsewhere)
    declared.requires.requirements = [each for each in requirements if each.name not in apart]
    return declared
