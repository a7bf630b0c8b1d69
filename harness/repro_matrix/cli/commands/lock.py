"""`repro lock`."""

import typer

from repro_matrix.cli import flags, groups, views
from repro_matrix.cli.app import app
from repro_matrix.cli.flags import MATRIX
from repro_matrix.cli.progress import showing_progress
from repro_matrix.system.machine import Platform
from repro_matrix.workflows import prepare
from repro_matrix.workflows.options import Options, open_project


@app.command("lock")
@groups.with_shared_flags
def lock_command(
    context: typer.Context,
    file: flags.File = MATRIX,
    *,
    filters: groups.ProfilesAndGlobs,
    upgrade: flags.Upgrade = False,
    platform: flags.Platforms = None,
    runtime: flags.Runtime = "auto",
    jobs: flags.Jobs = None,
    json: flags.Json = None,
) -> int:
    """Resolve each environment, and write the lock beside the matrix."""
    platforms: list[Platform] = [name.value for name in platform or ()]
    with showing_progress(context.obj.errors) as monitor:
        options = Options(monitor, runtime, jobs=jobs, upgrade=upgrade)
        prepared = prepare.lock(open_project(file, filters, options), filters, options, platforms)
    return views.show_prepared(context.obj, prepared)
