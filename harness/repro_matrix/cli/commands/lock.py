"""`repro lock`."""

from repro_matrix.cli import flags, groups, views
from repro_matrix.cli.app import Invocation, command
from repro_matrix.system.machine import Platform
from repro_matrix.workflows import prepare
from repro_matrix.workflows.options import open_project


@command("lock")
def lock_command(
    cli: Invocation,
    file: flags.File = flags.MATRIX,
    *,
    filters: groups.ProfilesAndGlobs,
    upgrade: flags.Upgrade = False,
    platform: flags.Platforms = None,
) -> int:
    """Resolve each environment, and write the lock beside the matrix."""
    platforms: list[Platform] = [name.value for name in platform or ()]
    with cli.options(upgrade=upgrade) as options:
        prepared = prepare.lock(open_project(file, filters, options), filters, options, platforms)
    return views.show_prepared(cli.output, prepared)
