"""`repro notify`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from repro_matrix.cli.app import Invocation, command
from repro_matrix.workflows.notify import notify


@command("notify", hide=["runtime", "jobs"])
def notify_command(
    cli: Invocation,
    source: Annotated[Path, typer.Argument(metavar="FILE", help="What `run` or `report` wrote with --json.")],
    label: Annotated[str, typer.Option(metavar="NAME", help="The label of the issue.")] = "repro-matrix",
) -> int:
    """Open, update or close one GitHub issue with what a run found."""
    notice = notify(source, label)
    address = notice.issue.html_url if notice.issue else None
    cli.output.json({"action": notice.action, "issue": address})
    said = (
        "There is nothing new to tell."
        if notice.action == "none"
        else f"{notice.action.capitalize()} {address}"
    )
    cli.output.show([Text(said)])
    return 0
