"""`repro history`."""

from dataclasses import asdict
from typing import Annotated

import typer
from rich.text import Text

from repro_matrix.cli import flags, groups
from repro_matrix.cli.app import Invocation, command
from repro_matrix.reports.digest import moment
from repro_matrix.reports.terminal import printable
from repro_matrix.results.verdict import Verdict, tally
from repro_matrix.workflows.history import history

MAX_ROWS = 200
MARKS = dict(zip(Verdict, ".rsXFC~?!", strict=True))


@command("history", hide=["runtime", "jobs"])
def history_command(
    cli: Invocation,
    file: flags.File = flags.MATRIX,
    *,
    filters: groups.Globs,
    limit: Annotated[int, typer.Option(min=1, max=10**6, metavar="N", help="How many runs.")] = 20,
) -> int:
    """List past runs, and the verdicts of the checks that you name or that went wrong in them."""
    output = cli.output
    entries, verdicts = history(file, filters, limit)
    checks = [{"cell": k[0], "case": k[1], "check": k[2], "verdicts": row} for k, row in verdicts.items()]
    output.json({"runs": list(map(asdict, entries)), "checks": checks})
    runs = [
        (
            run.id,
            moment(run.started),
            str(run.exit_status),
            tally({Verdict(v): n for v, n in run.counts.items()}),
        )
        for run in entries
    ]
    output.columns([("run", "started", "exit", "results"), *runs])
    if verdicts:
        rows = [
            ("".join(MARKS[v] if v else " " for v in row), *map(printable, (key[1], key[2], key[0])))
            for key, row in list(verdicts.items())[:MAX_ROWS]
        ]
        seen = {verdict for row in verdicts.values() for verdict in row}
        legend = "   ".join(f"{mark} {verdict}" for verdict, mark in MARKS.items() if verdict in seen)
        more = f"   ({len(verdicts) - MAX_ROWS} more rows are in the JSON)" * (len(verdicts) > MAX_ROWS)
        output.show([Text()])
        output.columns([("oldest first", "case", "check", "cell"), *rows])
        output.show([Text(legend + more, "dim")])
    return 0
