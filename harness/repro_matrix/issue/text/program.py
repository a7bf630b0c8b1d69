"""Decides what is run for a report: its script, its command, or both; and which other files they need."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path, PurePosixPath

from repro_matrix.issue.text.commands import Setting, Typed, implied_by_traceback, in_traceback
from repro_matrix.issue.text.files import MAX_FILES, Listing, is_safe, read_beside
from repro_matrix.issue.text.names import WELL_KNOWN, of_module
from repro_matrix.issue.text.script import Script, own_frames
from repro_matrix.issue.text.shell import python_files, python_target, runs_pytest
from repro_matrix.issue.text.syntax import parse
from repro_matrix.issue.text.tracebacks import Frame
from repro_matrix.spec.command import Command
from repro_matrix.spec.text import decode

FOUND_BY_PYTEST = ("conftest.py", "pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini")
READS_ARGUMENTS = re.compile(r"\b(argv|argparse|optparse|click|typer|fire|absl|hydra|docopt|tyro)\b")
ONLY_CHANGES_THE_LOOK = re.compile(r"-[qvsxl]+|-r\w+|--(verbose|quiet|tb=\w+|no-header|color=\w+)")


@dataclass(frozen=True)
class Program:
    script: Script | None
    typed: Typed | None = None
    """The command. With none, the script runs by itself."""
    files: Mapping[str, str] = field(default_factory=dict)
    shown_at: int | None = None
    """The position of the reporter's command that ran this, under which its output may stand."""
    passed_over: Typed | None = None
    """The reporter's command, where the script runs in its place and may not be what failed."""

    @property
    def sources(self) -> list[str]:
        others = [text for name, text in self.files.items() if name.endswith(".py")]
        return [self.script.code, *others] if self.script else others

    @property
    def text(self) -> str:
        """All of its Python, and the arguments of its command."""
        return "\n".join([*self.sources, *(self.typed.command.arguments if self.typed else ())])

    @property
    def imports(self) -> list[str]:
        """Dotted, and without its own files."""
        names = [*self.files, *([self.script.name] if self.script else [])]
        own = {part for name in names if name.endswith(".py") for part in module_of(name).split(".")}
        modules = (module for source in self.sources for module in Script(source, "").imports)
        return [module for module in modules if module.partition(".")[0] not in own]


def module_of(name: str) -> str:
    return name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def imported_listings(listings: Mapping[str, Listing], text: str) -> set[str]:
    """The Python files that this code imports. An excerpt of a well-known library is none."""
    lines = re.findall(r"(?m)^[ \t>]{0,40}(?:from|import) [\w., ]{1,300}", text)
    words = set(re.findall(r"\w+", " ".join(lines)))
    modules = {name: module_of(name).split(".") for name in listings if name.endswith(".py")}
    own = {name: parts for name, parts in modules.items() if of_module(parts[0]) not in WELL_KNOWN}
    return {name for name, parts in own.items() if parts[-1] in words}


def entry_of(command: Command) -> str:
    """The Python file that a command starts with, if it names one."""
    how, target = python_target(command)
    if how == "-m" and not python_files(command):
        return target.replace(".", "/") + ".py"
    return next(iter(python_files(command)), "")


def _text_beside(folder: Path | None, name: str) -> str | None:
    """Bytes that are not UTF-8 are kept, so that a binary file is written back as it was."""
    data = read_beside(folder, name)
    return None if data is None else data.decode("utf-8", "surrogateescape")


def _is_the_file(script: Script, command: Command, frames: Sequence[Frame]) -> bool:
    """Whether a script that the report does not name is the file that its command runs."""
    name = python_files(command)[0]
    inside = [
        frame for frame in own_frames(frames) if frame.path.rpartition("/")[2] == name.rpartition("/")[2]
    ]
    if inside:
        return script.holds(inside) * 2 >= len(inside)
    is_python_file = command.arguments[0] == "python" and not runs_pytest(command)
    has_arguments = is_python_file and not command.arguments[-1].endswith(name)
    return script.is_whole and (not has_arguments or READS_ARGUMENTS.search(script.code) is not None)


def _adds_nothing(command: Command, script: Script) -> bool:
    """Whether it only runs the script, as is done without it."""
    if command.variables or "/" in script.name:
        return False
    rest = [word for word in command.arguments[1:] if word.removeprefix("./") != script.name]
    if runs_pytest(command):
        return all(word in ("-m", "pytest") or ONLY_CHANGES_THE_LOOK.fullmatch(word) for word in rest)
    return command.arguments[0] == "python" and set(rest) <= {"-u"}


def _with_arguments(typed: Typed, arguments: Iterable[str]) -> Typed:
    return replace(typed, command=replace(typed.command, arguments=tuple(arguments)))


def _with_script(script: Script, typed: Typed, frames: Sequence[Frame], is_given: bool) -> Program:
    """For a report that has both, and no file of the name that the command gives."""
    if python_target(typed.command)[0] == "-c" and not is_given:
        words = typed.command.arguments
        return Program(
            script, _with_arguments(typed, [*takewhile(lambda w: w[:2] != "-c", words), script.name])
        )
    entry = next(iter(python_files(typed.command)), "")
    has_tests = re.search(r"(?m)^\s*(async )?def test", script.code) is not None
    names_folder = any("/" in word for word in typed.command.arguments)
    if runs_pytest(typed.command) and not entry and has_tests and not names_folder:
        name = "test_repro.py"
        return Program(replace(script, name=name), _with_arguments(typed, [*typed.command.arguments, name]))
    fits = has_tests or not runs_pytest(typed.command)
    if entry and fits and (not script.is_reporters or _is_the_file(script, typed.command, frames)):
        name = entry if is_safe(entry) else PurePosixPath(entry).name
        name = name if is_safe(name) and name.endswith(".py") else script.name
        arguments = (word.replace(entry, name) for word in typed.command.arguments)
        return Program(replace(script, name=name), _with_arguments(typed, arguments))
    if is_given:
        return Program(script, typed)
    if script.holds(own_frames(frames)) and not script.undefined:
        return Program(script)
    if not script.is_reporters:
        return Program(script)
    is_borne_out = in_traceback(typed.command, frames) or (typed.setting is Setting.PROMPT and not entry)
    return (
        Program(script, passed_over=typed) if script.is_whole and not is_borne_out else Program(None, typed)
    )


def _names_in(code: str) -> Iterator[str]:
    """The files that some code may import or open."""
    for module in Script(code, "").imports:
        yield module.partition(".")[0] + ".py"
    tree = parse(code)
    for node in ast.walk(tree) if isinstance(tree, ast.Module) else ():
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and "." in node.value[-10:]:
            yield node.value.removeprefix("./")


def _needed_listings(program: Program, listings: Mapping[str, Listing]) -> dict[str, str]:
    """Those that the program reaches. A report also quotes files that it does not use."""
    files: dict[str, str] = {}
    while True:
        text = "\n".join([program.text, *files.values()])
        imported = imported_listings(listings, text)
        is_tested = "pytest" in text or "def test" in text
        reached = {
            name: listing.text
            for name, listing in listings.items()
            if name in imported
            or name.rpartition("/")[2] in text
            or (not name.endswith(".py") and PurePosixPath(name).stem in text)
            or (is_tested and (name in FOUND_BY_PYTEST or PurePosixPath(name).name.startswith("test_")))
        }
        if len(reached) <= len(files):
            return files
        files = reached


def _files(program: Program, listings: Mapping[str, Listing], folder: Path | None) -> dict[str, str]:
    """Those that the report shows, and those beside it that the command or any of the code names."""
    script = program.script
    others = {name: each for name, each in listings.items() if not (script and _is_in(each, script))}
    files = _needed_listings(program, others)
    arguments = program.typed.command.arguments[1:] if program.typed else ()
    wanted = [word.rpartition("=")[2].partition("::")[0].removeprefix("./") for word in arguments]
    wanted += [name for source in replace(program, files=files).sources for name in _names_in(source)]
    for name in wanted:
        is_new = name not in files and not (script and name == script.name) and len(files) < MAX_FILES
        if is_new and (text := _text_beside(folder, name)) is not None:
            files[name] = text
            wanted += _names_in(text) if name.endswith(".py") else ()
    return files


def _is_in(listing: Listing, script: Script) -> bool:
    """Whether it is the script, or a part of it."""
    lines = {line.strip() for line in script.code.split("\n")}
    is_part = bool(listing.text) and all(line.strip() in lines for line in listing.text.split("\n"))
    return listing.name == script.name or (listing.name.endswith(".py") and is_part)


def named_script(name: str, listings: Mapping[str, Listing], folder: Path | None) -> Script | None:
    """The Python file of this name, from the report or from beside it."""
    listing = listings.get(name)
    if listing:
        return Script("", f"the file {name}", name=name).with_code(listing.text)
    data = read_beside(folder, name) if name.endswith(".py") else None
    if data is None:
        return None
    return Script(decode(data, f"{folder}/{name}", "replace"), f"{name}, beside the report", name=name)


def assemble(
    script: Script | None, typed: Typed | None, frames: Sequence[Frame], *, is_given: bool
) -> Program:
    """`is_given` says that the command is the user's own, which is always the one that runs."""
    if not typed:
        return Program(script, None if script else implied_by_traceback(frames))
    if not script:
        return Program(None, typed)
    is_named = script.name == entry_of(typed.command)
    program = Program(script, typed) if is_named else _with_script(script, typed, frames, is_given)
    if (
        program.script
        and program.typed
        and not is_given
        and _adds_nothing(program.typed.command, program.script)
    ):
        return Program(replace(program.script, name=Script.name))
    return program


def with_files(program: Program, listings: Mapping[str, Listing], folder: Path | None) -> Program:
    return replace(program, files=_files(program, listings, folder))
