"""`repro shell`."""

import signal
from typing import Annotated

import typer

from repro_matrix.cli import flags, groups
from repro_matrix.cli.app import app
from repro_matrix.cli.flags import MATRIX, RuntimeName
from repro_matrix.cli.progress import showing_progress
from repro_matrix.workflows.options import Options, open_project
from repro_matrix.workflows.shell import open_shell


@app.command("shell")
@groups.ungrouped
def shell_command(
    context: typer.Context,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="Default: a shell.")
    ] = None,
    file: flags.File = MATRIX,
    *,
    filters: groups.ProfilesAndGlobs,
    runtime: flags.Runtime = RuntimeName.AUTO,
    interpreter: flags.Interpreter = None,
    jobs: flags.IdleJobs = None,
    json: flags.Json = None,
) -> int:
    """Open a shell in one cell, with a copy of its cases."""
    with showing_progress(context.obj.errors) as monitor:
        options = Options(monitor, runtime, interpreter)
        enter = open_shell(open_project(file, filters, options), filters, options, command or ())
    # From here on, Ctrl-C is meant for the program inside.
    signal.signal(signal.SIGINT, lambda *_: None)
    status = enter()
    context.obj.json({"status": status})
    return status
