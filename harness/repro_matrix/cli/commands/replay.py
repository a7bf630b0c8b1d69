"""`repro replay`."""

from pathlib import Path
from typing import Annotated

import typer

from repro_matrix.cli import flags, groups
from repro_matrix.cli.app import Invocation, command
from repro_matrix.exports.bundle.restore import Grants
from repro_matrix.reports.replay import render_replay, replay_document
from repro_matrix.workflows.replay import replay


@command("replay")
def replay_command(
    cli: Invocation,
    bundle: Annotated[Path, typer.Argument(metavar="FILE", help="What `repro export bundle` wrote.")],
    network: flags.Network = False,
    index: flags.Indexes = None,
    *,
    filters: groups.Globs,
) -> int:
    """Rerun the failure in a file from `export bundle`, and say what differs."""
    grants = Grants(network, index or ())
    with cli.options() as options:
        replayed = replay(bundle, grants, filters, options)
    cli.output.json(replay_document(replayed))
    cli.output.show(render_replay(replayed))
    return replayed.exit_status
