"""`repro try`."""

import typer

from repro_matrix.cli import flags, groups
from repro_matrix.cli.app import app
from repro_matrix.cli.formats import Formats
from repro_matrix.cli.progress import showing_progress
from repro_matrix.workflows.options import Options
from repro_matrix.workflows.try_ import attempt


@app.command("try")
@groups.with_shared_flags
def try_command(
    context: typer.Context,
    target: flags.Target,
    *,
    adhoc: groups.Environment,
    filters: groups.Globs,
    strict: flags.Strict = False,
    cold: flags.Cold = False,
    runtime: flags.Runtime = "auto",
    interpreter: flags.Interpreter = None,
    jobs: flags.Jobs = None,
    json: flags.Json = None,
) -> int:
    """Run one script or case in an environment given by flags. Needs no matrix."""
    with showing_progress(context.obj.errors) as monitor:
        options = Options(monitor, runtime, interpreter, jobs=jobs, strict=strict, cold=cold)
        finished = attempt(target, adhoc, filters, options)
    return Formats().show(context.obj, finished.report)
