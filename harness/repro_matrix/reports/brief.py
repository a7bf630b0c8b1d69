"""`--brief`: one line for each case, with where it reproduces and where it passes."""

from collections.abc import Iterable, Iterator, Sequence

from more_itertools import map_reduce
from rich.text import Text

from repro_matrix.errors import listed
from repro_matrix.reports.digest import BY_URGENCY
from repro_matrix.reports.terminal import aligned, printable
from repro_matrix.results.check_result import CheckResult
from repro_matrix.results.verdict import Verdict

MAX_CELLS = 3


def _cells(results: Iterable[CheckResult], verdict: Verdict) -> str:
    return listed(dict.fromkeys(result.cell for result in results if result.verdict is verdict), MAX_CELLS)


def _row(case: str, results: Sequence[CheckResult]) -> list[str]:
    """A check that reproduces speaks for its case: if possible, one that also passes somewhere."""
    reproducing = [result.check for result in results if result.verdict is Verdict.REPRODUCED]
    passing = {result.check for result in results if result.verdict is Verdict.PASSED}
    check = next((name for name in reproducing if name in passing), next(iter(reproducing), None))
    shown = [result for result in results if check in (None, result.check)]
    troubled = {result.cell for result in results if result.is_surprise}
    passes = _cells((result for result in shown if result.cell not in troubled), Verdict.PASSED)
    others = [verdict for verdict in BY_URGENCY if verdict.exit_status or verdict is Verdict.SKIPPED]
    otherwise = [f"{verdict} on {cells}" for verdict in others if (cells := _cells(results, verdict))]
    checks = {result.check for result in shown}
    name = checks.pop().rpartition("::")[2] if len(checks) == 1 else f"{len(checks)} checks"
    return [case, name, _cells(shown, Verdict.REPRODUCED) or "-", passes or "-", "; ".join(otherwise)]


def brief_lines(results: Sequence[CheckResult]) -> Iterator[Text]:
    by_case = map_reduce(results, lambda result: result.case)
    rows = [list(map(printable, _row(case, by_case[case]))) for case in sorted(by_case)]
    yield from aligned(
        [
            [
                "case",
                "check",
                "reproduces on",
                "passes on",
                "otherwise" if any(row[-1] for row in rows) else "",
            ],
            *rows,
        ]
    )
    yield Text()
