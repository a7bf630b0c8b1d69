"""`repro try`."""

from repro_matrix.cli import flags, groups
from repro_matrix.cli.app import Invocation, command
from repro_matrix.cli.formats import Formats
from repro_matrix.workflows.try_ import attempt


@command("try")
def try_command(
    cli: Invocation,
    target: flags.Target,
    *,
    adhoc: groups.Environment,
    filters: groups.Globs,
    strict: flags.Strict = False,
    cold: flags.Cold = False,
    brief: flags.Brief = False,
    interpreter: flags.Interpreter = None,
) -> int:
    """Run one script or case in an environment given by flags. Needs no matrix."""
    with cli.options(brief=brief, interpreter=interpreter, strict=strict, cold=cold) as options:
        finished = attempt(target, adhoc, filters, options)
    return Formats().show(cli.output, finished.report, brief=brief)
