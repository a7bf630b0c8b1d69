"""The script that a case runs, and that case with another text in the script's place."""

import ast
import json
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.util import decode_source
from pathlib import Path

from repro_matrix.errors import ConfigError, listed
from repro_matrix.search.shrink.script import Script
from repro_matrix.spec.case import Case
from repro_matrix.spec.limits import within_limits
from repro_matrix.spec.text import read_bytes
from repro_matrix.store.store import Store

MAX_BYTES = 2**20
CODING = re.compile(r"\A((?:.*\n)??[ \t\f]*#.{0,200}?coding[:=][ \t]*)[-\w.]+")


@dataclass(frozen=True)
class Subject:
    case: Case
    """It runs the script, and nothing else."""
    typed: str
    """The file's text."""
    script: Script
    """That text, and the lines that give it its arguments."""

    @property
    def file(self) -> Path:
        return self.case.folder / self.case.scripts[0]

    @property
    def path(self) -> str:
        """The script's, among the case's files."""
        return self.file.relative_to(self.case.root).as_posix()

    @contextmanager
    def case_with(self, source: str, store: Store) -> Iterator[Case]:
        """The user's own files are never written to."""
        case = self.case
        with store.scratch() as scratch:
            root = scratch / (case.root.resolve().name or "case")
            for name in case.files:
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(case.root / name, root / name)
            (root / self.path).unlink()  # it may be read-only
            (root / self.path).write_bytes(source.encode())
            yield replace(case, root=root, folder=root / case.folder.relative_to(case.root))


def _as_script(case: Case) -> tuple[Case, Sequence[str]]:
    """A command that only starts Python on one of the case's files is that script, with arguments."""
    if len(case.programs) != 1 or case.tests:
        found = listed([*case.programs, *case.tests], 5)
        raise ConfigError(
            f"{case.id}: only one plain script can be shrunk, and this runs {found}. "
            "Give a script. For a pytest file, copy it to bug.py and call the failing test at its end."
        )
    if case.scripts:
        return case, ()
    ((name, command),) = case.commands.items()
    _, file, *arguments = (*command.arguments, "") if len(command.arguments) == 1 else command.arguments
    file = file.removeprefix("./")
    is_own = case.folder / file in (case.root / each for each in case.files)
    if not (re.fullmatch(r"python[\d.]*", command.program) and is_own):
        raise ConfigError(
            f"{case.id}: only a script can be shrunk, and `{command.text}` does not start Python "
            "on one of the case's files. Write a script that shows the failure."
        )
    update = {
        "commands": {},
        "env": {**case.settings.env, **command.variables},
        "checks": {file: entries[0]} if (entries := case.entries(name)) else {},
    }
    return replace(case, scripts=(file,), settings=case.settings.model_copy(update=update)), arguments


def _with_arguments(script: Script, arguments: Sequence[str]) -> str:
    """They are written into the script, so that the result runs without any."""
    body = script.tree.body
    first = [each for each in body if isinstance(each, ast.ImportFrom) and each.module == "__future__"]
    position = script.source.index("\n", script.span(first[-1])[1]) + 1 if first else 0
    lines = f"import sys\nsys.argv[1:] = {json.dumps(list(arguments), ensure_ascii=False)}\n"
    return script.source[:position] + lines + script.source[position:]


def subject_of(case: Case, arguments: Sequence[str] = ()) -> Subject:
    """Raises ConfigError unless the case runs one script that can be read."""
    case, own = _as_script(case)
    file = case.folder / case.scripts[0]
    try:
        with within_limits(file):
            typed = CODING.sub(r"\1utf-8", decode_source(read_bytes(file, MAX_BYTES)))
            script = Script.read(typed if typed.endswith("\n") else f"{typed}\n")
            if own or arguments:
                script = Script.read(_with_arguments(script, [*own, *arguments]))
    except (SyntaxError, UnicodeError) as error:
        line = f":{error.lineno}" if isinstance(error, SyntaxError) and error.lineno else ""
        said = error.msg if isinstance(error, SyntaxError) else str(error)
        raise ConfigError(f"{file}{line}: cannot be read as Python: {said}. Correct it first.") from error
    return Subject(case, typed, script)
