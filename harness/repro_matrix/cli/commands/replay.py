"""`repro replay`."""

from pathlib import Path
from typing import Annotated

import typer

from repro_matrix.cli import flags, groups
from repro_matrix.cli.app import app
from repro_matrix.cli.progress import showing_progress
from repro_matrix.exports.bundle.restore import Grants
from repro_matrix.reports.replay import render_replay, replay_document
from repro_matrix.workflows.options import Options
from repro_matrix.workflows.replay import replay


@app.command("replay")
@groups.with_shared_flags
def replay_command(
    context: typer.Context,
    bundle: Annotated[Path, typer.Argument(metavar="FILE", help="What `repro export bundle` wrote.")],
    network: flags.Network = False,
    index: flags.Indexes = None,
    *,
    filters: groups.Globs,
    runtime: flags.Runtime = "auto",
    jobs: flags.Jobs = None,
    json: flags.Json = None,
) -> int:
    """Rerun a bundle, and say what differs."""
    grants = Grants(network, index or ())
    with showing_progress(context.obj.errors) as monitor:
        replayed = replay(bundle, grants, filters, Options(monitor, runtime, jobs=jobs))
    context.obj.json(replay_document(replayed))
    context.obj.show(render_replay(replayed))
    return replayed.exit_status
