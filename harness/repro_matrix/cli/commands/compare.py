"""`repro compare`."""

from repro_matrix.cli import flags, groups
from repro_matrix.cli.app import Invocation, command
from repro_matrix.reports.comparison import comparisons_document, render_comparisons
from repro_matrix.results.agreement import exit_status
from repro_matrix.workflows.compare import compare_with_hardware


@command("compare")
def compare_command(
    cli: Invocation,
    target: flags.Target,
    *,
    adhoc: groups.Environment,
    filters: groups.Globs,
    interpreter: flags.Interpreter = None,
) -> int:
    """Run checks on a real GPU and on an emulated one, and print each disagreement.

    Here --device names the real side. It defaults to cuda, and to cuda-x2 as well where there are two GPUs.
    """
    with cli.options(interpreter=interpreter) as options:
        compared = compare_with_hardware(target, adhoc, filters, options)
    cli.output.json(comparisons_document(compared.run, compared.comparisons))
    cli.output.show(render_comparisons(compared.run, compared.comparisons))
    return exit_status(compared.comparisons)
