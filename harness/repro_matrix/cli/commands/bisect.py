"""`repro bisect`."""

from typing import Annotated

import typer

from repro_matrix.cli import flags, groups, views
from repro_matrix.cli.app import app
from repro_matrix.cli.progress import showing_progress
from repro_matrix.workflows.bisect import BisectOptions, bisect
from repro_matrix.workflows.options import Options


@app.command("bisect")
@groups.with_shared_flags
def bisect_command(
    context: typer.Context,
    target: flags.Target,
    package: Annotated[str, typer.Option(metavar="NAME", help="Or python. 'numpy>=1.20' bounds the search.")],
    good: Annotated[str | None, typer.Option(metavar="VERSION", help="A release that passes.")] = None,
    bad: Annotated[
        str | None, typer.Option(metavar="VERSION", help="One that fails; older, for a fix.")
    ] = None,
    scan: Annotated[
        bool, typer.Option("--scan", help="Try every release, and report every boundary.")
    ] = False,
    pre: Annotated[bool, typer.Option("--pre", help="Include pre-releases.")] = False,
    match: Annotated[
        flags.Repeated, typer.Option(metavar="TEXT", help="What the failure says. Default: learnt at --bad.")
    ] = None,
    repeat: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Runs a release, if flaky.")] = 1,
    *,
    adhoc: groups.Environment,
    filters: groups.Globs,
    runtime: flags.Runtime = "auto",
    jobs: flags.Jobs = None,
    json: flags.Json = None,
) -> int:
    """Find the release in which a script or case broke, or was fixed."""
    asked = BisectOptions(package, good, bad, scan, pre, match or (), repeat)
    with showing_progress(context.obj.errors) as monitor:
        options = Options(monitor, runtime, jobs=jobs)
        found = bisect(target, asked, adhoc, filters, options)
    return views.show_bisection(context.obj, found)
