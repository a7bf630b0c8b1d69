"""What a bundle holds, and how its replay went, as text and as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

from rich.text import Text

from repro_matrix.execution.run import Run
from repro_matrix.exports.bundle.compare import STATUSES, Difference, Finding, Match, overall
from repro_matrix.exports.bundle.restore import Given
from repro_matrix.reports.terminal import printable
from repro_matrix.results.documents import Document, result_document
from repro_matrix.spec.cell import Limits

MAX_ROWS = 30
STYLES = {0: "bold green", 1: "bold red", 3: "bold yellow"}
SUMMARIES: dict[Finding, str] = {
    "reproduced": "ended as recorded",
    "different": "failed in a way that was not recorded",
    "not-reproduced": "no longer failed",
    "incomplete": "could not be compared",
}


@dataclass(frozen=True)
class Replay:
    run: Run
    matches: Sequence[Match]
    differences: Sequence[Difference]

    @property
    def verdict(self) -> Finding:
        return overall(self.matches)

    @property
    def exit_status(self) -> int:
        return STATUSES[self.verdict]


def replay_document(replay: Replay) -> Document:
    return {
        "verdict": replay.verdict,
        "reason": "; ".join(dict.fromkeys(match.doubt for match in replay.matches if match.doubt)),
        "results": list(map(result_document, replay.run.report.results)),
        "differences": list(map(asdict, replay.differences)),
    }


def contents(given: Given, *, from_image: bool) -> str:
    """All that its environment will install, to be shown beforehand."""
    saved, usual = given.environment, Limits()
    lock, limits = saved.lock, saved.limits
    wheels = {**(lock.tooling or {}), **lock.packages}
    raised = {
        f"{limits.memory / 2**30:g} GiB of memory": limits.memory > usual.memory,
        f"{limits.timeout:g} s a check": limits.timeout > usual.timeout,
    }
    rows = {
        "packages": [f"{name} {p.version}" for name, p in sorted(wheels.items()) if not p.via],
        "may run a setup.py": [f"{name} {p.version}" for name, p in sorted(wheels.items()) if p.via],
        "project, from the bundle's files": [each.root.name for each in given.cell.environment.checkouts],
        "conda-forge": [f"{name} {package.version}" for name, package in lock.conda.items()],
        "apt": saved.apt,
        "base": [saved.base] if saved.base else [],
        "may use": [text for text, is_raised in raised.items() if is_raised],
    }
    source = "the bundle's own image, said to hold" if from_image else "its lock, which installs"
    lines = [f"{given.cell.environment.id} runs from {source} Python {lock.python} and:"]
    lines += [f"  {label}: {', '.join(items)}" for label, items in rows.items() if items]
    if saved.used.index and not from_image and not given.cell.environment.index:
        lines.append("  It was made with an extra index. If a package is not found, name that with --index.")
    return printable("\n".join(lines))


def _row(label: str, text: str | None) -> Text:
    return Text.assemble((f"  {label:<9}", "dim"), printable(text or "-").replace("\n", "\n" + " " * 11))


def _checks(replay: Replay) -> Iterator[Text]:
    """Surprises first. A check that passed in both places is only counted."""
    logs = {result.key: result.log for result in replay.run.report.results}
    notable = [m for m in replay.matches if m.finding != "reproduced" or m.recorded != "passed"]
    told: set[str] = set()
    for match in sorted(notable, key=lambda m: list(STATUSES).index(m.finding))[:MAX_ROWS]:
        subject = printable(f"{match.case}  {match.check}  on {match.cell}")
        yield Text.assemble((f"{match.finding.upper():<10} ", STYLES[STATUSES[match.finding]]), subject)
        yield _row("recorded", match.recorded)
        yield _row("here", match.replayed)
        if match.doubt:
            yield _row("why", "as above" if match.doubt in told else match.doubt)
            told.add(match.doubt)
        if log := logs.get((match.cell, match.case, match.check)):
            yield _row("log", str(log))
        yield Text()
    if len(notable) > MAX_ROWS:
        yield Text(f"{len(notable) - MAX_ROWS} more are not shown. --json has them all.\n")


def _surroundings(replay: Replay) -> Iterator[Text]:
    others = [difference for difference in replay.differences if difference.kind != "outcome"]
    rows = dict.fromkeys(f"  {d.kind} {d.name}: {d.recorded or '-'} -> {d.replayed or '-'}" for d in others)
    if rows:
        yield Text("What differs (recorded -> here):", "bold")
        yield from (Text(printable(row)) for row in rows)
        yield Text()
    elif any(observed.installed for observed in replay.run.cells.values()):
        yield Text("The packages and the machine's facts are as recorded.")


def render_replay(replay: Replay) -> Iterator[Text]:
    yield from _checks(replay)
    yield from _surroundings(replay)
    if emulated := [
        cell for cell, seen in replay.run.cells.items() if any(o.emulation for o in seen.observations)
    ]:
        yield Text(printable(f"On an emulated GPU, where no CUDA kernel is run: {', '.join(emulated)}"))
    counts = Counter(match.finding for match in replay.matches)
    parts = [f"{n} check{'s' * (n != 1)} {SUMMARIES[f]}" for f in STATUSES if (n := counts[f])]
    summary = ", ".join(parts) or "the bundle records no outcome for these checks"
    yield Text(f"{replay.verdict}: {summary}. Logs: {replay.run.folder.path}", STYLES[replay.exit_status])
