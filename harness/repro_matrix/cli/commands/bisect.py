"""`repro bisect`."""

from typing import Annotated

import typer

from repro_matrix.cli import flags, views
from repro_matrix.cli.app import app, deadline_of, filters_of
from repro_matrix.cli.flags import MATRIX, RuntimeName
from repro_matrix.cli.progress import showing_progress
from repro_matrix.spec.adhoc import Adhoc
from repro_matrix.workflows.bisect import Question, bisect
from repro_matrix.workflows.project import Options


@app.command("bisect")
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
    requirements: flags.With = None,
    python: flags.Python = None,
    device: flags.Devices = None,
    as_of: flags.AsOf = None,
    index: flags.Indexes = None,
    timeout: flags.Timeout = None,
    environment: flags.EnvironmentName = None,
    file: flags.File = MATRIX,
    cell: flags.Cells = None,
    case: flags.Cases = None,
    check: flags.Checks = None,
    runtime: flags.Runtime = RuntimeName.AUTO,
    jobs: flags.Jobs = None,
    json: flags.Json = None,
) -> int:
    """Find the release in which a script or case broke, or was fixed."""
    adhoc = Adhoc(
        requirements or (), python, device or (), as_of, deadline_of(timeout), environment, file, index or ()
    )
    question = Question(package, good, bad, scan, pre, match or (), repeat)
    with showing_progress(context.obj.errors) as monitor:
        options = Options(monitor, runtime, jobs=jobs)
        found = bisect(target, question, adhoc, filters_of(None, cell, case, check), options)
    return views.show_bisection(context.obj, found)
