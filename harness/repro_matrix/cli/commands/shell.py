"""`repro shell`."""

import signal
from contextlib import ExitStack
from typing import Annotated

import typer

from repro_matrix.cli import flags, groups
from repro_matrix.cli.app import app
from repro_matrix.cli.flags import MATRIX
from repro_matrix.cli.progress import showing_progress
from repro_matrix.workflows.options import Options, open_project
from repro_matrix.workflows.shell import open_shell


@app.command("shell")
@groups.with_shared_flags
def shell_command(
    context: typer.Context,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="Default: a shell.")
    ] = None,
    file: flags.File = MATRIX,
    *,
    filters: groups.ProfilesAndGlobs,
    runtime: flags.Runtime = "auto",
    interpreter: flags.Interpreter = None,
    jobs: flags.IdleJobs = None,
    json: flags.Json = None,
) -> int:
    """Open a shell in one cell, with a copy of its cases."""
    with ExitStack() as shell:
        with showing_progress(context.obj.errors) as monitor:
            options = Options(monitor, runtime, interpreter)
            project = open_project(file, filters, options)
            enter = shell.enter_context(open_shell(project, filters, options, command or ()))
        # From here on, Ctrl-C is meant for the program inside.
        signal.signal(signal.SIGINT, lambda *_: None)
        status = enter()
    context.obj.json({"status": status})
    return status
