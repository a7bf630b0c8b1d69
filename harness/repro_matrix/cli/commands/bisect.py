"""`repro bisect`."""

from typing import Annotated

import typer
from rich.text import Text

from repro_matrix.cli import flags, groups
from repro_matrix.cli.app import Invocation, command
from repro_matrix.reports.bisection import bisect_document, markdown
from repro_matrix.workflows.bisect import BisectOptions, bisect


@command("bisect")
def bisect_command(
    cli: Invocation,
    target: flags.Target,
    package: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The package to search, or python. A range, as in 'numpy>=1.20', limits the search.",
        ),
    ] = None,
    repo: Annotated[
        str | None,
        typer.Option(
            metavar="PATH_OR_URL",
            help="Search this git repository's commits. With --package, go on from release to commit.",
        ),
    ] = None,
    good: Annotated[
        str | None, typer.Option(metavar="VERSION_OR_REV", help="A release or a commit that passes.")
    ] = None,
    bad: Annotated[
        str | None,
        typer.Option(
            metavar="VERSION_OR_REV", help="One that fails. To find a fix, give the older one here."
        ),
    ] = None,
    scan: Annotated[
        bool, typer.Option("--scan", help="Try every release, and report every boundary.")
    ] = False,
    pre: Annotated[bool, typer.Option("--pre", help="Include pre-releases.")] = False,
    match: Annotated[
        flags.Repeated,
        typer.Option(metavar="TEXT", help="Words of the failure. Default: the failure seen at --bad."),
    ] = None,
    output: Annotated[
        bool, typer.Option("--output", help="Compare what the script prints. Bad is what --bad prints.")
    ] = False,
    repeat: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Run each release N times.")] = 1,
    *,
    adhoc: groups.Environment,
    filters: groups.Globs,
) -> int:
    """Find the release or the commit in which a script or case broke, or was fixed."""
    asked = BisectOptions(package, good, bad, scan, pre, match or (), repeat, output, repo)
    with cli.options() as options:
        found = bisect(target, asked, adhoc, filters, options)
    cli.output.json(bisect_document(found))
    cli.output.show(map(Text, markdown(found).splitlines()))
    return found.exit_status
