"""`repro run`."""

import typer

from repro_matrix.cli import flags, views
from repro_matrix.cli.app import app, filters_of
from repro_matrix.cli.flags import MATRIX, RuntimeName
from repro_matrix.cli.progress import showing_progress
from repro_matrix.workflows.project import Options
from repro_matrix.workflows.run import run


@app.command("run")
def run_command(
    context: typer.Context,
    file: flags.File = MATRIX,
    profile: flags.Profiles = None,
    cell: flags.Cells = None,
    case: flags.Cases = None,
    check: flags.Checks = None,
    upgrade: flags.Upgrade = False,
    strict: flags.Strict = False,
    runtime: flags.Runtime = RuntimeName.AUTO,
    interpreter: flags.Interpreter = None,
    jobs: flags.Jobs = None,
    json: flags.Json = None,
) -> int:
    """Run the cases in their cells, building what is missing."""
    with showing_progress(context.obj.errors) as monitor:
        options = Options(monitor, runtime, interpreter, jobs, upgrade, strict)
        finished = run(file, filters_of(profile, cell, case, check), options)
    return views.show_run(context.obj, finished)
