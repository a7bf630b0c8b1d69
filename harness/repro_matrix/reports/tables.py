"""A check x cell table for each case, surprises first, cut to the terminal's width."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from more_itertools import map_reduce
from rich.text import Text

from repro_matrix.reports.terminal import printable, style_of
from repro_matrix.results.check_result import CheckResult
from repro_matrix.results.verdict import Verdict

MAX_QUIET_ROWS = 25
MAX_ROWS = 40
MAX_PAGES = 10
MAX_TABLES = 100
GAP = 2


def _urgency(results: Iterable[CheckResult]) -> int:
    return min(result.verdict.urgency for result in results)


def _heading(cell: str) -> list[str]:
    parts = printable(cell).split("/")
    axes = re.split(r",(?=[a-z])", parts[1]) if len(parts) > 2 else []
    return [parts[0], *axes, parts[-1]]


def _pages(results: Sequence[CheckResult], room: int) -> list[dict[str, int]]:
    """Each table's columns and their widths. If they do not all fit in one, surprises come first."""
    by_cell = map_reduce(results, lambda r: r.cell)
    sizes = {
        cell: GAP + max(map(len, [*_heading(cell), *(result.verdict for result in column)]))
        for cell, column in by_cell.items()
    }
    fits = sum(sizes.values()) <= room
    pages: list[dict[str, int]] = [{}]
    for cell in sizes if fits else sorted(sizes, key=lambda cell: _urgency(by_cell[cell])):
        if pages[-1] and sum(pages[-1].values()) + sizes[cell] > room:
            pages.append({})
        pages[-1][cell] = sizes[cell]
    return pages


def _table(case: str, results: Sequence[CheckResult], width: int) -> Iterator[Text]:
    rows = sorted(map_reduce(results, lambda r: r.check).items(), key=lambda row: _urgency(row[1]))
    quiet = [
        check for check, row in rows if {r.verdict for r in row if not r.cell_failed} == {Verdict.PASSED}
    ]
    folded = set(quiet) if len(quiet) > MAX_QUIET_ROWS else set()
    cut = [check for check, _ in rows if check not in folded][MAX_ROWS:]
    summary = [f"{len(folded)} checks passed wherever they ran"] * bool(folded)
    summary += [f"{len(cut)} more are only counted"] * bool(cut)
    folded.update(cut)
    verdicts = {
        printable(check): {r.cell: r.verdict for r in row} for check, row in rows if check not in folded
    }
    totals = Counter((result.verdict, result.cell) for result in results if folded)
    counted = {verdict: f"in all, {verdict}" for verdict in Verdict if any(v is verdict for v, _ in totals)}
    label_width = min(
        max(len(case), *(len(check) + 2 for check in (*verdicts, *counted.values())), 0),
        max(30, width * 3 // 5),
    )

    pages = _pages(results, width - label_width)

    def line(label: str, style: str, entries: Iterable[tuple[str, str]], page: dict[str, int]) -> Text:
        label = label if len(label) <= label_width else "  ..." + label[5 - label_width :]
        columns = [
            (" " * GAP + text.ljust(size - GAP), look)
            for (text, look), size in zip(entries, page.values(), strict=True)
        ]
        text = Text.assemble((label.ljust(label_width), style), *columns)
        text.rstrip()
        return text

    for page in pages[:MAX_PAGES]:
        headings = [_heading(cell) for cell in page]
        depth = max(map(len, headings))
        padded = [[*heading[:-1], *[""] * (depth - len(heading)), heading[-1]] for heading in headings]
        for level in range(depth):
            yield line(
                printable(case) if level == depth - 1 else "",
                "bold",
                [(h[level], "bold") for h in padded],
                page,
            )
        for check, row in verdicts.items():
            entries = [
                (str(row[cell]), style_of(row[cell])) if cell in row else ("-", "dim") for cell in page
            ]
            yield line(f"  {check}", "", entries, page)
        if folded:
            yield Text(f"  ({'; '.join(summary)})", "dim")
        for verdict, label in counted.items():
            yield line(
                f"  {label}", "bold", [(str(totals[verdict, cell]), style_of(verdict)) for cell in page], page
            )
        yield Text()
    if unseen := sum(map(len, pages[MAX_PAGES:])):
        yield Text(f"{unseen} more cells of {printable(case)} are in the JSON and HTML reports.\n", "dim")


def tables(results: Sequence[CheckResult], width: int) -> Iterator[Text]:
    cases = sorted(map_reduce(results, lambda r: r.case).items(), key=lambda c: (_urgency(c[1]), c[0]))
    for case, results in cases[:MAX_TABLES]:
        yield from _table(case, results, width)
    if len(cases) > MAX_TABLES:
        yield Text(f"{len(cases) - MAX_TABLES} more cases are in the JSON and HTML reports.\n", "dim")
