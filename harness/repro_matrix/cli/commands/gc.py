"""`repro gc`."""

from typing import Annotated

import typer
from rich.text import Text

from repro_matrix.cli import flags
from repro_matrix.cli.app import Invocation, command
from repro_matrix.errors import ConfigError
from repro_matrix.monitor import Monitor
from repro_matrix.reports.disk import fate_document, fate_rows
from repro_matrix.store.store import amount
from repro_matrix.workflows.gc import collect
from repro_matrix.workflows.options import Options


@command("gc", hide=["jobs"])
def gc_command(
    cli: Invocation,
    file: flags.File = flags.MATRIX,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would go; remove nothing.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Remove everything that is not in use.")] = False,
) -> int:
    """Free disk space: remove what killed runs left, and what is old or over the budget."""
    if file != flags.MATRIX and not file.exists():
        raise ConfigError(f"{file}: is not a file. Give -f the matrix whose old runs should go, or omit it.")
    options, output = Options(Monitor(), cli.runtime), cli.output
    found = collect(file, options, everything=everything, dry_run=dry_run)
    freed, kept = found.total(gone=True), found.total(gone=False)
    document = {"dry_run": dry_run, "budget": found.budget, "freed": freed, "kept": kept}
    error = {"error": {"message": str(found.error)}} if found.error else {}
    output.json({**error, **document, "items": list(map(fate_document, found.fates))})
    if found.fates:
        output.columns([("", "kind", "size", "why", ""), *fate_rows(found.fates)])
    done = f"Would free {amount(freed)} and keep" if dry_run else f"Freed {amount(freed)} and kept"
    output.show([Text(f"{done} {amount(kept)}. The budget is {amount(found.budget)}.")])
    if found.error:
        output.complain(str(found.error))
    return found.error.exit_status if found.error else 0
