"""`repro report`."""

import gc
from pathlib import Path
from typing import Annotated

import typer

from repro_matrix.cli import flags
from repro_matrix.cli.app import Invocation, command
from repro_matrix.cli.formats import Formats
from repro_matrix.cli.progress import Lines
from repro_matrix.workflows.report import report


@command("report", hide=["runtime", "jobs"])
def report_command(
    cli: Invocation,
    sources: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE_OR_FOLDER]...", help="What `run --json` wrote. Default: the last run."),
    ] = None,
    file: flags.File = flags.MATRIX,
    brief: flags.Brief = False,
    junit: flags.Junit = None,
    markdown: flags.Markdown = None,
    html: flags.Html = None,
) -> int:
    """Show the last run again, or merge shards into one. Exits as that run would."""
    gc.disable()  # results hold no cycles, and searching 100,000 of them again and again is slow
    formats = Formats(junit, markdown, html).checked(cli.output.json_target, [file, *(sources or ())])
    with formats.on_error():
        whole = report(sources or (), file, Lines(cli.output.errors))
    return formats.show(cli.output, whole, brief=brief)
