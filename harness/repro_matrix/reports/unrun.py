"""How many tests did not run, and for want of which import."""

from collections.abc import Iterator, Sequence

from more_itertools import map_reduce

from repro_matrix.errors import listed
from repro_matrix.results.check_result import CheckResult
from repro_matrix.results.verdict import Verdict

MAX_IMPORTS = 10
ADVICE = "Add what is missing to `packages`, or its extra to `project`."


def _size(result: CheckResult) -> int:
    """A file that was not collected has one result in place of its tests'."""
    return result.uncollected or 1


def _not_run(results: Sequence[CheckResult]) -> list[CheckResult]:
    skipped = Verdict.SKIPPED  # slow to look up before Python 3.12
    return [result for result in results if result.verdict is skipped or result.uncollected]


def _count(results: Sequence[CheckResult]) -> str:
    skipped = sum(not result.uncollected for result in results)
    never = sum(result.uncollected for result in results)
    parts = [f"{skipped:,} skipped"] * bool(skipped) + [f"{never:,} never collected"] * bool(never)
    return " and ".join(parts)


def mostly_unrun(results: Sequence[CheckResult]) -> list[str]:
    """The cells that started, and in which more tests did not run than did."""
    if not _not_run(results):
        return []
    cells = map_reduce((r for r in results if r.python), lambda result: result.cell)
    return [cell for cell, own in cells.items() if 2 * sum(map(_size, _not_run(own))) > sum(map(_size, own))]


def warning(results: Sequence[CheckResult]) -> str:
    """What a headline must add, so that it is not taken for a whole suite's. It holds no user's text."""
    if cells := mostly_unrun(results):
        return f"most tests did not run in {len(cells):,} {'cell' if len(cells) == 1 else 'cells'}"
    lacking = sum(_size(result) for result in results if result.missing_imports)
    return f"{lacking:,} did not run for want of an import" if lacking else ""


def lines(results: Sequence[CheckResult]) -> Iterator[str]:
    """A count for each cell, with the cells that agree on one line, and then the missing imports."""
    unrun = map_reduce(_not_run(results), lambda result: result.cell)
    for text, cells in map_reduce(unrun, lambda cell: _described(unrun[cell])).items():
        yield f"on {listed(cells, 3)}: {text}"


def _described(unrun: Sequence[CheckResult]) -> str:
    by_import = map_reduce((r for r in unrun if r.missing_imports), lambda r: " or ".join(r.missing_imports))
    worst_first = sorted(by_import, key=lambda name: -sum(map(_size, by_import[name])))
    missing = listed((f"{name} ({_count(by_import[name])})" for name in worst_first), MAX_IMPORTS)
    return _count(unrun) + f". Could not import {missing}" * bool(by_import)
