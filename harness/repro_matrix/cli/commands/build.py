"""`repro build`."""

from typing import Annotated

import typer

from repro_matrix.cli import flags, groups, views
from repro_matrix.cli.app import app
from repro_matrix.cli.flags import MATRIX
from repro_matrix.cli.progress import showing_progress
from repro_matrix.workflows import prepare
from repro_matrix.workflows.options import Options, open_project


@app.command("build")
@groups.with_shared_flags
def build_command(
    context: typer.Context,
    file: flags.File = MATRIX,
    *,
    filters: groups.ProfilesAndGlobs,
    upgrade: flags.Upgrade = False,
    push: Annotated[bool, typer.Option("--push", help="Send each image to REPRO_REGISTRY.")] = False,
    runtime: flags.Runtime = "auto",
    jobs: flags.Jobs = None,
    json: flags.Json = None,
) -> int:
    """Lock what is not locked, and build each environment."""
    with showing_progress(context.obj.errors) as monitor:
        options = Options(monitor, runtime, jobs=jobs, upgrade=upgrade)
        prepared = prepare.build(open_project(file, filters, options), filters, options, push=push)
    return views.show_prepared(context.obj, prepared)
