"""`repro doctor`."""

import typer

from repro_matrix.cli import flags, groups, views
from repro_matrix.cli.app import app
from repro_matrix.monitor import Monitor
from repro_matrix.workflows.doctor import examine
from repro_matrix.workflows.options import Options


@app.command("doctor")
@groups.with_shared_flags
def doctor_command(
    context: typer.Context,
    runtime: flags.Runtime = "auto",
    jobs: flags.IdleJobs = None,
    json: flags.Json = None,
) -> int:
    """Show what this machine can run."""
    return views.show_findings(context.obj, list(examine(Options(Monitor(), runtime))))
