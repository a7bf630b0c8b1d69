"""`repro accept`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from repro_matrix.cli import flags
from repro_matrix.cli.app import Invocation, command
from repro_matrix.errors import shortened
from repro_matrix.reports.digest import counted
from repro_matrix.reports.terminal import printable
from repro_matrix.results.check_result import CheckResult, Key
from repro_matrix.results.likeness import headline
from repro_matrix.results.verdict import Verdict, exit_status
from repro_matrix.workflows.accept import Acceptance, accept

MAX_LINES = 30
REMEDIES = {
    Verdict.BROKEN: "it could not be run, so nothing is known of it",
    Verdict.INCONCLUSIVE: "its outcome cannot be trusted",
    Verdict.FLAKY: "it does not fail every time",
    Verdict.FIXED: "it passes, so remove its `expect` from case.yaml, or its xfail mark",
    Verdict.REGRESSED: "a recorded value differs between cells. Widen its `tolerances` if that is right",
}


def _names(key: Key) -> dict[str, str]:
    return dict(zip(("cell", "case", "check"), key, strict=True))


def _subject(key: Key) -> str:
    cell, case, check = key
    return f"{case}  {check}  on {cell}"


def _accepted(result: CheckResult) -> str:
    # A file's tests are not counted if its process crashed, or if a conftest.py failed first.
    is_whole_file = result.uncollected or re.fullmatch(
        r"([^:]*/)?(test_[^:/]*|[^:/]*_test)\.py", result.check
    )
    warning = " (none of this file's tests run)" if is_whole_file else ""
    return f"{_subject(result.key)}: {headline(str(result.failure))[:160]}{warning}"


def _lines(label: str, style: str, lines: Sequence[str]) -> Iterator[Text]:
    for line in shortened(lines, MAX_LINES):
        yield Text.assemble((f"{label:<10} ", style), printable(line))


def _report(done: Acceptance) -> Iterator[Text]:
    refused = [f"{_subject(r.key)}: {r.verdict}: {REMEDIES.get(r.verdict, r.reason)}" for r in done.refused]
    yield from _lines("ACCEPTED", "bold cyan", list(map(_accepted, done.accepted)))
    yield from _lines("REMOVED", "bold green", list(map(_subject, done.removed)))
    yield from _lines("REFUSED", "bold yellow", refused)
    if done.accepted or done.removed:
        yield Text(f"{done.path} now holds {counted(done.total, 'failure')}. Commit it.", "bold")
    else:
        yield Text("That run has no new failure to accept, so nothing was written.", "bold")
    if refused:
        yield Text(f"{counted(len(refused), 'result')} cannot be accepted, and will fail the next run too.")


@command("accept", hide=["runtime", "jobs"])
def accept_command(
    cli: Invocation,
    source: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="What `run --json` wrote. Default: the last run.")
    ] = None,
    file: flags.File = flags.MATRIX,
) -> int:
    """Make the last run's failures expected, in a file beside the matrix."""
    done = accept(file, source)
    cli.output.json(
        {
            "file": str(done.path),
            "accepted": [_names(result.key) for result in done.accepted],
            "removed": list(map(_names, done.removed)),
            "refused": [_names(result.key) | {"verdict": result.verdict} for result in done.refused],
        }
    )
    cli.output.show(_report(done))
    return exit_status(result.verdict for result in done.refused) if done.refused else 0
