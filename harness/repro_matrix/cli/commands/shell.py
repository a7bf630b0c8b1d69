"""`repro shell`."""

import signal
from contextlib import ExitStack
from typing import Annotated

import typer

from repro_matrix.cli import flags, groups
from repro_matrix.cli.app import Invocation, command
from repro_matrix.workflows.options import open_project
from repro_matrix.workflows.shell import open_shell


@command("shell", hide=["jobs"])
def shell_command(
    cli: Invocation,
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="Default: a shell.")
    ] = None,
    file: flags.File = flags.MATRIX,
    *,
    filters: groups.ProfilesAndGlobs,
    interpreter: flags.Interpreter = None,
) -> int:
    """Open a shell in one cell, with a copy of its cases."""
    with ExitStack() as shell:
        with cli.options(interpreter=interpreter) as options:
            project = open_project(file, filters, options)
            enter = shell.enter_context(open_shell(project, filters, options, words or ()))
        # From here on, Ctrl-C is meant for the program inside.
        signal.signal(signal.SIGINT, lambda *_: None)
        status = enter()
    cli.output.json({"status": status})
    return status
