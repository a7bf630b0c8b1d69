"""Fits the reporter's command to the repositories: its paths, and the folder that it runs in."""

import posixpath
from collections.abc import Collection
from dataclasses import replace

from repro_matrix.issue.commit import CommitMatch
from repro_matrix.issue.text.reading import Reading
from repro_matrix.issue.text.shell import python_files, python_target
from repro_matrix.spec.command import Command


def program_file(command: Command) -> str:
    """The Python file that it runs, if it names one. Later files are that program's own arguments."""
    how, target = python_target(command)
    if how == "-m" and not (target == "pytest" or target.endswith((".run", ".launch"))):
        return ""
    if how == "-c" or (not how and command.program not in ("pytest", "torchrun", "deepspeed", "accelerate")):
        return ""
    return next(iter(python_files(command)), "")


def from_root(command: Command, root: str, folder: str = "") -> Command:
    """Rewrite the paths into the reporter's copy at `root`, or beside it, to start from `folder`."""
    above = posixpath.dirname(root)
    if not root.startswith("/") or above == "/":
        return command

    def moved(word: str) -> str:
        option, equals, path = word.rpartition("=")
        if not path.startswith(f"{above}/"):
            return word
        return option + equals + posixpath.relpath(path, posixpath.join(root, folder))

    return replace(command, arguments=tuple(map(moved, command.arguments)))


def working_folder(reading: Reading, match: CommitMatch, files: Collection[str]) -> str:
    """The folder below the repository's root in which the command was typed. Empty for the root."""
    assert reading.command
    parts = [part for part in reading.command_folder.split("/") if part not in ("", ".", "..", "~")]
    entered = ["/".join(parts[start:]) for start in range(len(parts))]
    folders = [folder for folder in entered if any(file.startswith(f"{folder}/") for file in files)]
    if not (program := program_file(reading.command)):
        return folders[0] if folders else ""
    for folder in (*folders, ""):
        if posixpath.normpath(posixpath.join(folder, program)) in files:
            return folder
    named = [file for file in files if file.endswith(f"/{program}")]
    in_traceback = [file for file in named if file in match.paths.values()]
    found = in_traceback or (named if len(named) == 1 and not reading.script else [])
    return found[0].removesuffix(f"/{program}") if found else ""


def sibling_folder(command: Command, files: Collection[str]) -> str:
    """The folder beside its own in which the command expects these files. Empty if there is none."""
    for word in (*command.arguments, *command.variables.values()):
        path = word.rpartition("=")[2]
        name, _, rest = path.lstrip("./").rstrip("/").partition("/")
        if path.startswith("../") and rest and any(f"{file}/".startswith(f"{rest}/") for file in files):
            return name
    return ""
