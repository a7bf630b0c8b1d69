"""The part of a job that describes a case's commands, and what its scripts and commands must print."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from repro_matrix.devices.setup import DeviceSetup
from repro_matrix.errors import listed
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.checkout import Checkout
from repro_matrix.spec.command import LAUNCHERS, MPI_LAUNCHERS, PYTEST
from repro_matrix.spec.discovery import SETTINGS


def own_files(case: Case) -> dict[str, Path]:
    """The files in the case's own folder, which a command finds beside the project's."""
    paths = (case.root / name for name in case.files)
    found = {path.relative_to(case.folder).as_posix(): path for path in paths if case.folder in path.parents}
    return {name: path for name, path in found.items() if name != SETTINGS}


def _replaced_files(case: Case, project: Checkout) -> list[str]:
    theirs = set(project.files)
    return [
        name
        for name, path in own_files(case).items()
        if name in theirs and path.read_bytes() != (project.root / name).read_bytes()
    ]


def command_entries(
    case: Case, environment: Environment, setup: DeviceSetup, copy: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    """`copy` says which of the job's folders make up the one that the commands run in."""
    entries = {}
    replaced = _replaced_files(case, environment.project) if environment.project and case.commands else []
    for name, command in case.commands.items():
        env = setup.over({**environment.env, **case.settings.env, **command.variables})
        notes = [
            f"the cell's device sets {variable} to '{env[variable]}', whatever the command says"
            for variable, value in command.variables.items()
            if env[variable] != value and not env[variable].startswith(f"{value} ")
        ]
        if replaced:
            notes.append(f"the case's {listed(replaced, 3)} took the place of the project's")
        entries[name] = {
            "arguments": command.arguments,
            "env": env,
            "copy": copy,
            "workdir": case.settings.workdir,
            "notes": notes,
            "is_launcher": command.program in LAUNCHERS,
            "is_mpi": command.program in MPI_LAUNCHERS,
            "is_pytest": command.program in PYTEST,
            "needs_pytest": command.needs_pytest,
        }
    return entries


def output_rules(case: Case) -> dict[str, dict[str, Any]]:
    """By script or command: all that the entries which cover it say about its output."""
    rules = {}
    for check in case.programs:
        entries = case.entries(check)
        rules[check] = {
            "prints": [text for entry in entries for text in entry.prints],
            "never_prints": [text for entry in entries for text in entry.never_prints],
            "warnings": [warning.model_dump() for entry in entries for warning in entry.warnings],
        }
    return rules
