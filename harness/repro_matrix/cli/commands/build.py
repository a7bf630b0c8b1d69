"""`repro build`."""

from typing import Annotated

import typer

from repro_matrix.cli import flags, groups, views
from repro_matrix.cli.app import Invocation, command
from repro_matrix.workflows import prepare
from repro_matrix.workflows.options import open_project


@command("build")
def build_command(
    cli: Invocation,
    file: flags.File = flags.MATRIX,
    *,
    filters: groups.ProfilesAndGlobs,
    upgrade: flags.Upgrade = False,
    push: Annotated[bool, typer.Option("--push", help="Send each image to REPRO_REGISTRY.")] = False,
) -> int:
    """Lock what is not locked, and build each environment."""
    with cli.options(upgrade=upgrade) as options:
        prepared = prepare.build(open_project(file, filters, options), filters, options, push=push)
    return views.show_prepared(cli.output, prepared)
