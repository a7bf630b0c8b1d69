"""What `repro compare` prints."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from rich.text import Text

from repro_matrix.reports.terminal import printable
from repro_matrix.results.agreement import Comparison, exit_status
from repro_matrix.results.documents import Document, result_document
from repro_matrix.results.run_result import RunResult

STYLES = {"not compared": "yellow", "broken": "bold yellow", "disagrees": "bold red"}
"""In the order in which they are listed, so that disagreements end up nearest the prompt."""


def _sentence(comparisons: Sequence[Comparison]) -> str:
    counts = Counter(comparison.outcome for comparison in comparisons)
    compared = counts["agrees"] + counts["disagrees"]
    others = "".join(
        f" {counts[outcome]} {outcome}." for outcome in ("not compared", "broken") if counts[outcome]
    )
    if not compared:
        return f"No check could be compared, which is not a success.{others}"
    return f"The emulator agrees on {counts['agrees']} of {compared} compared.{others}"


def render_comparisons(run: RunResult, comparisons: Sequence[Comparison]) -> Iterator[Text]:
    for outcome, style in STYLES.items():
        for each in (each for each in comparisons if each.outcome == outcome):
            yield Text.assemble((outcome, style), printable(f"  {each.real_cell}  {each.case}  {each.check}"))
            yield from (Text(f"    {printable(' '.join(detail.split()))}") for detail in each.details)
    gpus = sorted({gpu for result in run.results for gpu in result.gpus})
    yield Text(f"Hardware: {printable(', '.join(gpus)) or 'no GPU'}. Logs: {run.folder}", "dim")
    yield Text(_sentence(comparisons), "bold")


def comparisons_document(run: RunResult, comparisons: Sequence[Comparison]) -> Document:
    return {
        "exit_status": exit_status(comparisons),
        "comparisons": list(map(asdict, comparisons)),
        "results": list(map(result_document, run.results)),
    }
