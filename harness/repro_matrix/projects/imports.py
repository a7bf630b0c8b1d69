"""The modules from elsewhere that a project's files import as they load. Nothing is run."""

import ast
import posixpath
from collections.abc import Iterable, Iterator

from repro_matrix.errors import ConfigError
from repro_matrix.spec.checkout import Checkout
from repro_matrix.spec.limits import within_limits
from repro_matrix.spec.python_text import parse_python

MAX_FILES = 300


def _imported(project: Checkout, file: str) -> Iterator[tuple[str, int]]:
    """Each module that the file always imports, with the number of dots before its name."""
    try:
        with within_limits(file):
            statements = parse_python(project.root / file).body
    except (ConfigError, SyntaxError, ValueError):
        return
    for statement in statements:
        if isinstance(statement, ast.Import):
            yield from ((alias.name, 0) for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            start = f"{statement.module}." if statement.module else ""
            yield from ((start + alias.name, statement.level) for alias in statement.names)


def _files_of(module: str, folder: str) -> Iterator[str]:
    """Those that importing it from this folder may load."""
    for part in module.split("."):
        folder = posixpath.join(folder, part)
        yield from (f"{folder}.py", f"{folder}/__init__.py")


def foreign_imports(project: Checkout, starts: Iterable[str]) -> list[str]:
    """Follows the imports of these files through the project, and gives those that lead out of it."""
    files = set(project.files)
    pending, foreign = [file for file in dict.fromkeys(starts) if file in files], []
    for file in pending:
        here = posixpath.dirname(file)
        for module, dots in _imported(project, file):
            above = posixpath.normpath(here + "/.." * (dots - 1)).removeprefix(".") if here else ""
            folders = [above] if dots else [here, "", "src"]
            own = [name for folder in folders for name in _files_of(module, folder) if name in files]
            if not (own or dots):
                foreign.append(module)
            pending += [name for name in dict.fromkeys(own) if name not in pending][
                : MAX_FILES - len(pending)
            ]
    return list(dict.fromkeys(foreign))
