"""The report that closes a run on the terminal: what is new, the tables, and how the run went."""

import os
from collections.abc import Iterable, Iterator, Sequence

from more_itertools import map_reduce
from rich.text import Text

from repro_matrix.backends import BACKENDS
from repro_matrix.backends.choose import backend_class
from repro_matrix.errors import listed, shortened
from repro_matrix.execution.logs import ARTIFACTS
from repro_matrix.reports import digest, unrun
from repro_matrix.reports.brief import brief_lines
from repro_matrix.reports.digest import Story, counted, moment
from repro_matrix.reports.tables import tables
from repro_matrix.reports.terminal import printable, style_of
from repro_matrix.results.check_result import CheckResult
from repro_matrix.results.likeness import headline
from repro_matrix.results.news import Change, News
from repro_matrix.results.run_result import RunResult
from repro_matrix.results.verdict import Verdict, tally

MAX_STORIES = 30
MAX_LINES = 10
MAX_MESSAGE_LINES = 8
MAX_NAMES = 8
OUTCOMES = {
    0: "Every check that ran went as expected",
    1: "Some checks did not go as expected",
    3: "Some checks could not be judged",
}


def _listed(names: Iterable[object], limit: int = MAX_NAMES) -> str:
    return printable(listed(dict.fromkeys(map(str, names)), limit))


def _field(label: str, text: str, limit: int | None = None) -> Text:
    lines = [line for line in printable(text).splitlines() if line.strip()]
    shown = [line[:400] for line in lines[:limit]] + ["..."] * (len(lines) > limit) if limit else lines
    return Text.assemble((f"  {label:<9}", "dim"), ("\n" + " " * 11).join(shown))


def _subject(result: CheckResult) -> str:
    name = result.check if result.case == result.check else f"{result.case}  {result.check}"
    return printable(f"{name}  on {result.cell}")


def _near(path: str) -> str:
    return path.removeprefix(os.getcwd() + os.sep)


def _story(story: Story) -> Iterator[Text]:
    """What stopped a whole cell is told once, however many checks and devices it took down."""
    change, result = story.first, story.first.result
    subject = _listed(c.result.cell for c in story.changes) if result.cell_failed else _subject(result)
    yield Text.assemble((f"{result.verdict.upper():<10} ", style_of(result.verdict)), (subject, "bold"))
    if len(story.changes) > 1 and not result.cell_failed:
        yield _field("and", "\n".join(_subject(c.result) for c in story.changes[1:]), MAX_NAMES)
    steady = f", {digest.rate(result)}" * (result.verdict is not Verdict.FLAKY and result.runs > 1)
    yield _field("why", result.reason + steady)
    if result.failure:
        yield _field("failure", str(result.failure), MAX_MESSAGE_LINES)
    if change.cause:
        yield _field("cause", f"{change.cause.culprit or 'not found'}: {change.cause.evidence}")
    for label, moves in (("release", story.releases), ("moved", story.others)):
        if moves:
            yield _field(label, _listed(moves))
    yield _field("log", _near(result.log))
    yield _field("rerun", result.rerun)
    yield Text()


def _lines(label: str, style: str, lines: Sequence[str]) -> Iterator[Text]:
    return (Text.assemble((f"{label:<10} ", style), printable(line)) for line in shortened(lines, MAX_LINES))


def _recoveries(changes: Sequence[Change]) -> Iterator[str]:
    groups = map_reduce(changes, lambda change: (change.result.cell, change.before))
    for (cell, before), group in groups.items():
        many = [f"{len(group)} checks on {cell}"]
        after = f", until {_listed(group[0].moved, 3)}" * bool(group[0].moved)
        for subject in many if len(group) > 3 else [_subject(change.result) for change in group]:
            yield f"{subject}: was {before}{after}"


def _known(story: Story) -> str:
    result, others = story.first.result, len(story.changes) - 1
    said = " ".join(headline(str(result.failure or result.reason)).split())[:160]
    since = f" since {moment(story.first.since)}" if story.first.since else ""
    cause = story.first.cause
    since += f", by {cause.culprit}" if cause and cause.culprit else ""
    return f"{_subject(result)}{f' and {others} more' * bool(others)}: {result.verdict}{since}: {said}"


def _other_news(report: RunResult, news: News) -> Iterator[Text]:
    drifts = [f"{_subject(d.result)}: {d.name} {d.detail} in the last run" for d in news.drifts]
    yield from _lines("DRIFTED", "bold yellow", drifts)
    gone = [f"{g.case}  {g.check}  on {g.cell}: was {g.before}" for g in news.gone]
    yield from _lines("GONE", "bold yellow", gone)
    yield from _lines("RECOVERED", "bold green", list(_recoveries(news.recoveries)))
    for label, moves in (("RELEASE", news.releases), ("MOVED", digest.moved_packages(report))):
        yield from _lines(label, "bold", [f"{move} in {_listed(cells, 3)}" for move, cells in moves.items()])


def _news(report: RunResult, *, fold: bool) -> Iterator[Text]:
    news = report.news
    if news.since:
        yield Text(f"{digest.headline(report)}. Compared with the run of {moment(news.since)}.\n", "bold")
    stories = digest.stories(report, [*digest.new_failures(report), *([] if fold else news.known)])
    for story in stories[:MAX_STORIES]:
        yield from _story(story)
    if len(stories) > MAX_STORIES:
        yield Text(f"{len(stories) - MAX_STORIES} more are in the JSON and HTML reports.\n")
    known = list(map(_known, digest.stories(report, news.known if fold else ())))
    if rest := [*_other_news(report, news), *_lines("KNOWN", "dim", known)]:
        yield from (*rest, Text())


def _is_plain(runtime: str) -> bool:
    return runtime in BACKENDS and not backend_class(runtime).features.is_container


def _timed_out(result: CheckResult) -> bool:
    return result.failure is not None and result.failure.kind == "timeout"


def _notes(report: RunResult) -> Iterator[str]:
    results = report.results
    skips = map_reduce(
        (r for r in results if r.verdict is Verdict.SKIPPED), lambda r: r.reason, lambda r: r.cell
    )
    for reason, cells in list(skips.items())[:MAX_STORIES]:
        yield f"skipped on {_listed(cells, 2)}: {printable(reason)}"
    if emulated := [r.device.name for r in results if r.device.emulated and r.python]:
        yield (
            f"no CUDA kernel was run on these emulated devices: {_listed(emulated)}. "
            "Any numbers that they computed came from CPU kernels"
        )
    caveats = map_reduce(
        (r for r in results if r.caveats and not _is_plain(r.runtime)), lambda r: r.caveats, lambda r: r.cell
    )
    for said, cells in caveats.items():
        yield f"on {_listed(cells, 2)}: {printable('; '.join(said))}"
    if late := [r.cell for r in results if r.verdict is Verdict.REGRESSED and _timed_out(r)]:
        yield (
            f"a check ran past its deadline on {_listed(late, 2)}. If it is slow and does not hang, "
            "raise `timeout` under the environment's `limits` in the matrix, or in its case.yaml. "
            "`try` takes --timeout"
        )
    if any(r.accepted and r.verdict in (Verdict.FIXED, Verdict.CHANGED) for r in results):
        yield "an accepted failure is gone or has changed. If that is right, type `repro accept` again"
    if idle := [name for result in results for name in result.values if name not in result.tolerances]:
        yield f"recorded, but not compared, as no `tolerances` entry names them: {_listed(idle)}"
    if report.unsuited and not report.shard:
        yield f"no chosen cell meets the `needs` of: {_listed(report.unsuited)}"
    if reused := sum(result.reused for result in results):
        yield f"reused from an earlier run, as their inputs are the same: {reused} of {len(results)}"


def _last_sentence(report: RunResult) -> str:
    results, shard, runtime = report.results, report.shard, report.results[0].runtime
    if report.error:
        outcome = "This run is not complete"
    elif problem := digest.problem(report):
        outcome = problem.removesuffix(".")
    else:
        warning = unrun.warning(results)
        outcome = OUTCOMES[report.exit_status] + f", but {warning}" * bool(warning and not report.exit_status)
    where = printable(runtime) + (", with no container" if _is_plain(runtime) else "")
    cells = counted(len({result.cell for result in results}), "cell")
    part = f", as shard {shard.index}/{shard.count}" if shard else ""
    return f"{outcome}: {tally(result.verdict for result in results)} in {cells} ({where}){part}."


def render(report: RunResult, width: int, *, fold: bool = True, brief: bool = False) -> Iterator[Text]:
    """Unless `fold`, known failures are told in full."""
    results, shard = report.results, report.shard
    if shard and not shard.cells:
        yield Text(f"Shard {shard.index}/{shard.count} has no cells.")
        return
    if not results:
        yield Text("No check ran: no case's `needs` match the chosen cells. See `repro plan`.", "bold yellow")
        return
    yield from _news(report, fold=fold)
    yield from brief_lines(results) if brief else tables(results, width)
    yield from (Text(note, "dim") for note in _notes(report))
    yield from _lines("NOT RUN", "bold yellow", list(unrun.lines(results)))
    if any(result.missing_imports for result in results):
        yield Text(f"{'':<10} {unrun.ADVICE}")
    if report.folder:
        yield Text(f"Logs: {report.folder}", "dim")
        if kept := sum(len(result.artifacts) for result in results if not result.reused):
            yield Text(f"Kept {counted(kept, 'file')} from the checks: {report.folder / ARTIFACTS}", "dim")
    styles = {1: "bold red"} if unrun.warning(results) else {0: "bold green", 1: "bold red"}
    yield Text(_last_sentence(report), styles.get(report.exit_status, "bold yellow"))
