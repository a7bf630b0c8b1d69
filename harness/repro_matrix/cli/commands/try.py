"""`repro try`."""

import typer

from repro_matrix.cli import flags
from repro_matrix.cli.app import app, deadline_of, filters_of
from repro_matrix.cli.flags import MATRIX, RuntimeName
from repro_matrix.cli.formats import Formats
from repro_matrix.cli.progress import showing_progress
from repro_matrix.spec.adhoc import Adhoc
from repro_matrix.workflows.attempt import attempt
from repro_matrix.workflows.project import Options


@app.command("try")
def try_command(
    context: typer.Context,
    target: flags.Target,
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
    strict: flags.Strict = False,
    cold: flags.Cold = False,
    runtime: flags.Runtime = RuntimeName.AUTO,
    interpreter: flags.Interpreter = None,
    jobs: flags.Jobs = None,
    json: flags.Json = None,
) -> int:
    """Run one script or case in an environment given by flags. Needs no matrix."""
    adhoc = Adhoc(
        requirements or (), python, device or (), as_of, deadline_of(timeout), environment, file, index or ()
    )
    with showing_progress(context.obj.errors) as monitor:
        options = Options(monitor, runtime, interpreter, jobs, strict=strict, cold=cold)
        finished = attempt(target, adhoc, filters_of(None, cell, case, check), options)
    return Formats().show(context.obj, finished.report)
