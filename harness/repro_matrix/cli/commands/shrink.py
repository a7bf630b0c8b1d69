"""`repro shrink`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from repro_matrix.cli import flags, groups
from repro_matrix.cli.app import Invocation, command
from repro_matrix.cli.output import require_writable
from repro_matrix.errors import ConfigError
from repro_matrix.reports.shrinking import markdown, shrink_document
from repro_matrix.search.shrink.shrinker import ShrinkOptions
from repro_matrix.spec.selection import Filters
from repro_matrix.workflows.shrink import shrink


def _require_usable(output: Path, json_target: str | None) -> None:
    if str(output) == "-" or (output.exists() and not output.is_file()):
        raise ConfigError(f"-o {output}: is not a plain file. Name one, such as small.py.")
    if json_target and Path(json_target).resolve() == output.resolve():
        raise ConfigError(f"-o {output}: --json writes that file too. Choose another.")
    require_writable("-o", output)


@command("shrink", hide=["jobs"])
def shrink_command(
    cli: Invocation,
    target: Annotated[
        Path, typer.Argument(metavar="SCRIPT", help="A script, or the folder of a case that has one.")
    ],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="Where the result goes.")],
    arguments: Annotated[
        flags.Repeated, typer.Argument(metavar="[-- ARGUMENT...]", help="The script's own arguments.")
    ] = None,
    repeat: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="For a failure that shows about once in N runs.")
    ] = 1,
    time_limit: Annotated[
        str | None, typer.Option(metavar="SECONDS", help="Then confirm the best so far. Default: 600.")
    ] = None,
    *,
    adhoc: groups.Environment,
    cell: flags.Cells = None,
    interpreter: flags.Interpreter = None,
) -> int:
    """Cut a failing script and its packages down to the least that fails in the same way."""
    _require_usable(output, cli.output.json_target)
    limit = groups.deadline_of(time_limit, "--time-limit") or ShrinkOptions.time_limit
    asked = ShrinkOptions(arguments or (), repeat, limit)
    with cli.options(interpreter=interpreter) as options:
        shrunk, replay = shrink(target, output, asked, adhoc, Filters(cells=cell or ()), options)
    written = (
        {"output": str(output), "replay": replay} if shrunk.failure else {"output": None, "replay": None}
    )
    cli.output.json(shrink_document(shrunk) | written)
    cli.output.show(map(Text, markdown(shrunk, replay).splitlines()))
    return shrunk.exit_status
