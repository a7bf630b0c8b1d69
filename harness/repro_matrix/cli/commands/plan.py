"""`repro plan`."""

from typing import Annotated

import typer

from repro_matrix.cli import flags, groups, views
from repro_matrix.cli.app import Invocation, command
from repro_matrix.execution.shards import MAX_SHARDS
from repro_matrix.monitor import Monitor
from repro_matrix.system.machine import host_platform
from repro_matrix.workflows.options import Options, open_project
from repro_matrix.workflows.plan import plan, plan_shards


@command("plan", hide=["runtime", "jobs"])
def plan_command(
    cli: Invocation,
    file: flags.File = flags.MATRIX,
    *,
    filters: groups.ProfilesAndGlobs,
    shards: Annotated[
        int | None,
        typer.Option(min=1, max=MAX_SHARDS, metavar="N", help="Split the cells into at most N shards."),
    ] = None,
) -> int:
    """List the cells. Needs no engine and no network."""
    project = open_project(file, filters, Options(Monitor()))
    split = plan_shards(project, filters, host_platform(), shards) if shards else {}
    return views.show_plan(cli.output, plan(project, filters, host_platform()), split)
