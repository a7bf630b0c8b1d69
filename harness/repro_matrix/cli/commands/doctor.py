"""`repro doctor`."""

from dataclasses import asdict

from repro_matrix.cli.app import Invocation, command
from repro_matrix.monitor import Monitor
from repro_matrix.workflows.doctor import examine
from repro_matrix.workflows.options import Options


@command("doctor", hide=["jobs"])
def doctor_command(cli: Invocation) -> int:
    """Show what this machine can run."""
    found = list(examine(Options(Monitor(), cli.runtime)))
    cli.output.json({"findings": list(map(asdict, found))})
    cli.output.columns(
        [("part", "status", ""), *((f.name, f.status, " ".join(f.detail.split())) for f in found)]
    )
    return 3 if any(each.status == "problem" for each in found) else 0
