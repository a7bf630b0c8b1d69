"""`repro accept`: a run's failures become expected, and those that it shows to be over are forgotten."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from repro_matrix.errors import ConfigError
from repro_matrix.history.record import folder_of
from repro_matrix.reports.results_file import read_report
from repro_matrix.results.accepted import AcceptedFailure
from repro_matrix.results.check_result import CheckResult, Key
from repro_matrix.results.run_result import RunResult
from repro_matrix.results.verdict import Verdict
from repro_matrix.spec.accepted import Accepted, accepted_path, accepted_text, read_accepted
from repro_matrix.spec.matrix import read_matrix
from repro_matrix.system.files import write_whole
from repro_matrix.workflows.report import last_run


@dataclass(frozen=True)
class Acceptance:
    path: Path
    accepted: Sequence[CheckResult]
    """Those whose failure the file did not hold before."""
    removed: Sequence[Key]
    refused: Sequence[CheckResult]
    """The surprises that show no steady failure, and so stay surprises."""
    total: int


def accept(matrix_path: Path, source: Path | None) -> Acceptance:
    matrix = read_matrix(matrix_path)
    cells = {cell.id for cell in matrix.cells}
    run = _usable_run(source or last_run(folder_of(matrix.path)), matrix.path, cells)
    path = accepted_path(matrix.path)
    before = read_accepted(path)
    gone = set(_gone(before, run))
    after = {key: failures for key, failures in before.items() if key[0] in cells and key not in gone}
    accepted, refused = [], []
    for result in run.results:
        if result.verdict is Verdict.FIXED and result.accepted:
            after.pop(result.key, None)
        elif result.verdict in (Verdict.REGRESSED, Verdict.CHANGED) and result.failure:
            after[result.key] = _signatures(result, before.get(result.key, ()))
            if after[result.key] != before.get(result.key):
                accepted.append(result)
        elif result.is_surprise:
            refused.append(result)
    if after != before:
        write_whole(path, accepted_text(after).encode())
    return Acceptance(path, accepted, [key for key in before if key not in after], refused, len(after))


def _usable_run(source: Path, matrix: Path, cells: Collection[str]) -> RunResult:
    run = read_report(source)
    advice = "Nothing was accepted. Type `repro run`, and then accept that run."
    if run.error:
        raise ConfigError(f"{source}: that run is not complete: {run.error}\n{advice}")
    if run.has_arguments:
        raise ConfigError(f"{source}: that run had arguments for pytest, which may change outcomes. {advice}")
    if stranger := next((result.cell for result in run.results if result.cell not in cells), None):
        raise ConfigError(f"{source}: that run has the cell {stranger}, which {matrix} lacks. {advice}")
    return run


def _signatures(result: CheckResult, earlier: Sequence[AcceptedFailure]) -> tuple[AcceptedFailure, ...]:
    assert result.failure
    signature = partial(AcceptedFailure.of, with_numbers=result.steady_numbers)
    # Where the first failure was expected, the result shows a later one in its place.
    first = earlier[:1] if result.failure in result.later_failures else [signature(result.failure)]
    return tuple(dict.fromkeys([*first, *map(signature, result.later_failures)]))


def _gone(accepted: Accepted, run: RunResult) -> Iterator[Key]:
    """The accepted checks that no longer exist, as far as the run looked for them and was able to."""
    if not run.scope or run.scope.checks:
        return
    present = {result.key for result in run.results}
    unsure = {result.cell for result in run.results if result.verdict is Verdict.BROKEN or not result.python}
    searched = {result.cell for result in run.results} - unsure
    for cell, case, check in accepted:
        # A file that does not import, or a test that is skipped whole, answers for the checks within it.
        names = (check, check.partition("[")[0], check.partition("::")[0])
        is_asked = cell in searched and (not run.scope.cases or case in run.scope.cases)
        if is_asked and not any((cell, case, name) in present for name in names):
            yield cell, case, check
