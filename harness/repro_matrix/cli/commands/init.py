"""`repro init`."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from repro_matrix.cli.app import Invocation, command
from repro_matrix.reports.terminal import printable
from repro_matrix.workflows.init import Started, init


@command("init", hide=["runtime", "jobs"])
def init_command(
    cli: Invocation,
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The project's folder.")] = Path(),
    package: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The dependency to vary, or python; a range is allowed."),
    ] = None,
    source: Annotated[
        str | None, typer.Option(metavar="REQ", help="Where the workflows get repro-matrix, as pip takes it.")
    ] = None,
) -> int:
    """Write a first matrix, an example case and GitHub workflows. Overwrites nothing."""
    with cli.options() as options:
        started = init(folder, package, source, options.monitor)
    paths = {"written": started.written, "kept": started.kept}
    files = {key: [str(path.absolute()) for path in group] for key, group in paths.items()}
    cli.output.json(files | {"notes": list(started.notes)})
    cli.output.show(Text(printable(line)) for line in _said(started, folder))
    return 0


def _said(started: Started, folder: Path) -> Iterator[str]:
    if started.matrix:
        yield f"From {', '.join(started.sources) or '--package'}:"
        yield from ["", *(f"    {line}" for line in started.matrix.splitlines()[1:]), ""]
    yield from (f"Wrote {path}" for path in started.written)
    yield from (f"Kept {path}, which was there" for path in started.kept)
    yield from (f"\nNote: {note}" for note in started.notes)
    run = shlex.join(["repro", "run", *(["-f", str(folder)] if folder != Path() else [])])
    yield f"\nNext: `{run}`. Then commit these files and matrix.lock."
