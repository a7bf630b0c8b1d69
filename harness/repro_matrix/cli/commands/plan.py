"""`repro plan`."""

from typing import Annotated

import typer

from repro_matrix.cli import flags, views
from repro_matrix.cli.app import app, filters_of
from repro_matrix.cli.flags import MATRIX, RuntimeName
from repro_matrix.monitor import Monitor
from repro_matrix.runtimes.base import host_platform
from repro_matrix.workflows.plan import plan
from repro_matrix.workflows.project import Options, open_project


@app.command("plan")
def plan_command(
    context: typer.Context,
    file: flags.File = MATRIX,
    profile: flags.Profiles = None,
    cell: flags.Cells = None,
    case: flags.Cases = None,
    check: flags.Checks = None,
    runtime: Annotated[RuntimeName, typer.Option(hidden=True)] = RuntimeName.AUTO,
    jobs: flags.IdleJobs = None,
    json: flags.Json = None,
) -> int:
    """List the cells. Needs no engine and no network."""
    filters = filters_of(profile, cell, case, check)
    project = open_project(file, filters, Options(Monitor()))
    return views.show_plan(context.obj, plan(project, filters, host_platform()))
