"""A report as Markdown for GitHub's step summary: what is new, what was known, and the counts.

Whatever a check or a package named goes in a code span or a fence, where GitHub makes no link or mention.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from repro_matrix.errors import listed, shortened
from repro_matrix.reports import digest, unrun
from repro_matrix.reports.digest import Story, counted, legible, moment
from repro_matrix.reports.markdown import code, failure_block, fenced, span
from repro_matrix.results.check_result import CheckResult
from repro_matrix.results.news import Change, Drift, Gone, Move
from repro_matrix.results.run_result import RunResult
from repro_matrix.results.verdict import Verdict

T = TypeVar("T")
SECTION_BYTES = 100_000
"""GitHub drops a summary of over 1 MiB. Nine sections of this size stay under that."""
MAX_STORIES = 20
MAX_ROWS = 50
MAX_CELLS = 300
MAX_NAMES = 8
MAX_TEXT = 2000


def _fitting(items: Sequence[T], show: Callable[[T], str], limit: int = MAX_ROWS, gap: str = "\n") -> str:
    shown: list[str] = []
    room = SECTION_BYTES
    for text in map(show, items[:limit]):
        room -= len(text.encode())
        if room < 0:
            break
        shown.append(text)
    left = len(items) - len(shown)
    return gap.join(shown) + f"\n\n{left:,} more not shown." * bool(left)


def _names(names: Sequence[object]) -> str:
    return listed((span(str(name)) for name in names), MAX_NAMES)


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _subject(result: CheckResult | Gone) -> str:
    return f"{span(result.case)} {span(result.check)} on {span(result.cell)}"


def _item(change: Change) -> str:
    notes = [
        digest.rate(change.result),
        f"since {moment(change.since)}" if change.since else change.before and f"previously {change.before}",
    ]
    return ", ".join(filter(None, [f"- {_subject(change.result)}", *notes]))


def _blame(story: Story) -> Iterator[str]:
    cause = story.first.cause
    if cause and cause.culprit:
        yield f"**Caused by {span(str(cause.culprit))}**: {span(cause.evidence)}"
        return
    if story.releases:
        yield f"**New release: {_names(story.releases)}**"
    if story.others:
        yield f"{'Also moved' if story.releases else 'Moved'}: {_names(story.others)}"
    if cause:
        yield f"Bisecting found no cause: {span(cause.evidence)}"


def _story(story: Story) -> str:
    result, count = story.first.result, len(story.changes)
    items = [_item(change) for change in story.changes[:MAX_NAMES]]
    items += [f"- and {count - MAX_NAMES:,} more"] * (count > MAX_NAMES)
    title = counted(count, "result") if count > 1 else f"{span(result.case)} {span(result.check)}"
    parts = [f"#### {result.verdict.capitalize()}: {title}", *_blame(story), "\n".join(items)]
    if result.reason and (result.verdict is not Verdict.REGRESSED or not result.failure):
        parts.append(fenced(legible(result.reason)[:MAX_TEXT], "text"))
    if result.failure:
        parts.append(failure_block(result.failure))
    if 0 < len(result.rerun) <= MAX_TEXT:  # half a command is worse than none
        parts.append(fenced(legible(result.rerun), "sh"))
    return "\n\n".join(parts)


def _known(story: Story) -> str:
    result = story.first.result
    said = span(str(result.failure or result.reason))
    more = f", and {len(story.changes) - 1:,} more like it" * (len(story.changes) > 1)
    cause = story.first.cause
    blame = f", caused by {span(str(cause.culprit))}" if cause and cause.culprit else ""
    return f"{_item(story.first)}{more}{blame}. **{result.verdict.capitalize()}** {said}"


def _drift(drift: Drift) -> str:
    return f"- {span(drift.name)} in {_subject(drift.result)}: {span(drift.detail)}"


def _moves(moves: Mapping[Move, Sequence[str]]) -> str:
    return _fitting(list(moves), lambda move: f"- {span(str(move))} in {_names(moves[move])}")


def _news(report: RunResult) -> Iterator[str]:
    news = report.news
    if failures := digest.stories(report, digest.new_failures(report)):
        yield "### New failures" if news.since else "### Surprises"
        yield _fitting(failures, _story, MAX_STORIES, "\n\n")
    if news.gone:
        yield "### Checks that are gone"
        yield _fitting(news.gone, lambda gone: f"- {_subject(gone)}, previously {gone.before}")
    if news.recoveries:
        yield from ("### Recoveries", _fitting(news.recoveries, _item))
    if news.releases:
        yield from ("### New releases", _moves(news.releases))
    if news.drifts:
        yield from ("### Drifted values", _fitting(news.drifts, _drift))
    if moved := digest.moved_packages(report):
        yield _folded(counted(len(moved), "locked package") + " moved", _moves(moved))
    if known := digest.stories(report, news.known):
        yield _folded(counted(len(news.known), "known failure"), _fitting(known, _known))


def _table(results: Sequence[CheckResult]) -> str:
    verdicts, cells = list(digest.counts(results)), digest.by_cell(results)

    def line(entries: Iterable[str]) -> str:
        return f"| {' | '.join(entries)} |"

    def row(cell: str) -> str:
        found = digest.counts(cells[cell])
        shown = {v: f"**{n:,}**" if v.exit_status else f"{n:,}" for v, n in found.items()}
        name = code(cell) + " (emulated)" * cells[cell][0].device.emulated
        return line([name, *(shown.get(verdict, "") for verdict in verdicts)])

    order = list(cells)
    if len(order) > MAX_CELLS:
        order.sort(key=lambda cell: not any(result.is_surprise for result in cells[cell]))
    head = [line(["Cell", *verdicts]), line(["---", *["--:"] * len(verdicts)])]
    return "\n".join([*head, _fitting(order, row, MAX_CELLS)])


def _notes(report: RunResult) -> Iterator[str]:
    if counts := list(unrun.lines(report.results)):
        yield from (
            "### Tests that did not run",
            fenced(legible("\n".join(shortened(counts, MAX_ROWS))), "text"),
        )
    skips = dict.fromkeys(r.reason for r in report.results if r.verdict is Verdict.SKIPPED)
    if skips:
        yield _folded("Why checks were skipped", "\n".join(shortened(map(span, skips), MAX_NAMES, "- ")))
    if any(result.device.emulated for result in report.results):
        yield "An emulated GPU runs no CUDA kernel, so its rounding, races and speed are not a GPU's."
    if report.unsuited:
        yield f"No chosen cell meets the `needs` of {_names(report.unsuited)}."


def summary(report: RunResult) -> str:
    parts = [f"## {digest.headline(report)}"]
    if message := digest.problem(report):
        parts.append(fenced(legible(message)[:MAX_TEXT], "text"))
    if report.results:
        tally = ", ".join(f"{count:,} {verdict}" for verdict, count in digest.counts(report.results).items())
        cells = counted(len({result.cell for result in report.results}), "cell")
        shard = f" (shard {report.shard.index}/{report.shard.count})" if report.shard else ""
        since = f" Compared with the run of {moment(report.news.since)}." if report.news.since else ""
        parts += [f"{tally} in {cells}{shard}.{since}", *_news(report), "### Cells", _table(report.results)]
    return "\n\n".join([*parts, *_notes(report)]) + "\n"
