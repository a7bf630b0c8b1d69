"""The closing report: surprises, then a check x cell table for each case, then the count."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from rich.text import Text

from repro_matrix.execution.results import Result
from repro_matrix.outcomes.verdict import Verdict
from repro_matrix.reports.run_folder import Run

K = TypeVar("K", bound=Hashable)
STYLES = {Verdict.PASSED: "green", Verdict.REPRODUCED: "cyan", Verdict.SKIPPED: "dim"}
MAX_SURPRISES = 30
MAX_QUIET_ROWS = 25
MAX_MESSAGE_LINES = 8
MAX_NAMES = 8
GAP = 2


def printable(text: str) -> str:
    """A check's words must not steer the terminal."""
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def _style(verdict: Verdict) -> str:
    return STYLES.get(verdict) or ("bold red" if verdict.exit_status == 1 else "bold yellow")


def _grouped(results: Iterable[Result], key: Callable[[Result], K]) -> dict[K, list[Result]]:
    groups: dict[K, list[Result]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return groups


def _urgency(results: Iterable[Result]) -> int:
    return min({1: 0, 3: 1, 0: 2}[result.verdict.exit_status] for result in results)


def _field(label: str, text: str, limit: int | None = None) -> Text:
    lines = [line for line in printable(text).splitlines() if line.strip()]
    shown = [line[:400] for line in lines[:limit]] + ["..."] * (len(lines) > limit) if limit else lines
    return Text.assemble((f"  {label:<9}", "dim"), ("\n" + " " * 11).join(shown))


def _surprises(run: Run) -> Iterator[Text]:
    """What stopped a whole cell is told once, however many checks and devices it took down."""
    surprises = (result for result in run.results if result.is_surprise)
    groups = _grouped(
        surprises, lambda r: r.reason if _cell_failed(r) else (r.cell, r.seen.case, r.seen.check)
    )
    for group in sorted(groups.values(), key=_urgency)[:MAX_SURPRISES]:
        first = group[0]
        subject = f"{first.seen.case}  {first.seen.check}  on {first.cell}"
        if _cell_failed(first):
            subject = ", ".join(dict.fromkeys(result.cell for result in group))
        yield Text.assemble(
            (f"{first.verdict.upper():<10} ", _style(first.verdict)), (printable(subject), "bold")
        )
        yield _field("why", first.reason)
        if first.seen.failure:
            yield _field("failure", str(first.seen.failure), MAX_MESSAGE_LINES)
        yield _field("log", str(run.folder.log_of(first)))
        yield _field("rerun", run.rerun(first, whole_cell=_cell_failed(first)))
        yield Text()
    if len(groups) > MAX_SURPRISES:
        yield Text(f"{len(groups) - MAX_SURPRISES} more are in {run.folder.path / 'results.json'}\n")


def _cell_failed(result: Result) -> bool:
    return result.visit.error is not None and result.seen.problem == str(result.visit.error)


def _heading(cell: str) -> list[str]:
    parts = cell.split("/")
    axes = re.split(r",(?=[a-z])", parts[1]) if len(parts) > 2 else []
    return [parts[0], *axes, parts[-1]]


def _table(case: str, results: Sequence[Result], width: int) -> Iterator[Text]:
    rows = sorted(_grouped(results, lambda r: r.seen.check).items(), key=lambda row: _urgency(row[1]))
    quiet = [check for check, row in rows if all(r.verdict is Verdict.PASSED for r in row)]
    folded = set(quiet) if len(quiet) > MAX_QUIET_ROWS else set()
    verdicts = {
        printable(check): {r.cell: r.verdict for r in row} for check, row in rows if check not in folded
    }
    summary = f"({len(folded)} checks passed wherever they ran)"
    label_width = min(max(len(case), *(len(check) + 2 for check in verdicts), 0), max(30, width * 3 // 5))

    # Columns that do not fit go on in a further table, and then those with surprises come first.
    by_cell = _grouped(results, lambda r: r.cell)
    sizes = {
        cell: GAP + max(map(len, [*_heading(cell), *(result.verdict for result in column)]))
        for cell, column in by_cell.items()
    }
    fits = label_width + sum(sizes.values()) <= width
    pages: list[dict[str, int]] = [{}]
    for cell in sizes if fits else sorted(sizes, key=lambda cell: _urgency(by_cell[cell])):
        if pages[-1] and label_width + sum(pages[-1].values()) + sizes[cell] > width:
            pages.append({})
        pages[-1][cell] = sizes[cell]

    def line(label: str, style: str, entries: Iterable[tuple[str, str]], page: dict[str, int]) -> Text:
        label = label if len(label) <= label_width else "  ..." + label[5 - label_width :]
        columns = [
            (" " * GAP + text.ljust(size - GAP), look)
            for (text, look), size in zip(entries, page.values(), strict=True)
        ]
        text = Text.assemble((label.ljust(label_width), style), *columns)
        text.rstrip()
        return text

    for page in pages:
        headings = [_heading(cell) for cell in page]
        depth = max(map(len, headings))
        padded = [[*heading[:-1], *[""] * (depth - len(heading)), heading[-1]] for heading in headings]
        for level in range(depth):
            yield line(case if level == depth - 1 else "", "bold", [(h[level], "bold") for h in padded], page)
        for check, row in verdicts.items():
            entries = [(str(row[cell]), _style(row[cell])) if cell in row else ("-", "dim") for cell in page]
            yield line(f"  {check}", "", entries, page)
        if folded:
            yield Text(f"  {summary}", "green")
        yield Text()


def _skips(run: Run) -> Iterator[Text]:
    groups = _grouped((r for r in run.results if r.verdict is Verdict.SKIPPED), lambda r: r.reason)
    for reason, group in list(groups.items())[:MAX_SURPRISES]:
        cells = list(dict.fromkeys(result.cell for result in group))
        where = ", ".join(cells[:2]) + (f" and {len(cells) - 2} more" if len(cells) > 2 else "")
        yield Text(f"skipped on {where}: {printable(reason)}", "dim")


def tally(results: Iterable[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    ordered = sorted(counts, key=lambda verdict: (verdict.exit_status == 0, list(Verdict).index(verdict)))
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in ordered)


def render(run: Run, width: int) -> Iterator[Text]:
    if not run.results:
        yield Text("No check ran: no case's `needs` match the chosen cells. See `repro plan`.", "bold yellow")
        return
    yield from _surprises(run)
    for case, results in sorted(
        _grouped(run.results, lambda r: r.seen.case).items(), key=lambda c: (_urgency(c[1]), c[0])
    ):
        yield from _table(case, results, width)
    yield from _skips(run)
    if emulated := list(dict.fromkeys(r.visit.cell.device.name for r in run.results if r.seen.emulation)):
        yield Text(f"no kernel was run on these emulated devices: {', '.join(emulated)}", "dim")
    if run.unsuited:
        more = f" and {len(run.unsuited) - MAX_NAMES} more" * (len(run.unsuited) > MAX_NAMES)
        yield Text(f"no chosen cell meets the `needs` of: {', '.join(run.unsuited[:MAX_NAMES])}{more}", "dim")
    cells, runtime = len({result.cell for result in run.results}), run.results[0].runtime
    where = runtime if runtime == "docker" else f"{runtime}, with no container"
    style = {0: "bold green", 1: "bold red"}.get(run.exit_status, "bold yellow")
    yield Text(
        f"{tally(run.results)} in {cells} cell{'s' * (cells != 1)} ({where}). Logs: {run.folder.path}", style
    )
    if run.exit_status == 3 and not any(result.is_surprise for result in run.results):
        ran = any(result.verdict is not Verdict.SKIPPED for result in run.results)
        yield Text(
            "Under --strict, a skip is not a success." if ran else "No check ran, which is not a success.",
            style,
        )
