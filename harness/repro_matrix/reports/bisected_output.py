"""What the two sides of a boundary print, for `repro bisect --output`."""

from collections.abc import Iterator
from difflib import unified_diff

from repro_matrix.errors import listed
from repro_matrix.reports.markdown import fenced
from repro_matrix.reports.terminal import printable
from repro_matrix.search.confirm import Finding, Side
from repro_matrix.search.output import OutputSearch, changed_before, seen_in

MAX_LINES, MAX_WIDTH = 30, 500


def printed_by(side: Side) -> str:
    return seen_in(side.trial)[0].printed


def _block(lines: list[str], language: str) -> str:
    shown = [line[:MAX_WIDTH] + (" ..." if len(line) > MAX_WIDTH else "") for line in lines[:MAX_LINES]]
    if len(lines) > MAX_LINES:
        shown.append(f"... and {len(lines) - MAX_LINES} more lines")
    return fenced(printable("\n".join(shown)), language)


def _difference(before: list[str], after: list[str]) -> list[str]:
    """A diff from near the first line that differs. A whole one of long outputs could take minutes."""
    pairs = enumerate(zip(before, after, strict=False))
    first = next((number for number, (old, new) in pairs if old != new), min(len(before), len(after)))
    part = slice(max(0, first - 2), first + 1000)
    lines = list(unified_diff(before[part], after[part], lineterm="", n=2))[2:]
    return ["..." if line.startswith("@@") else line for line in lines[1:]]


def output_section(found: OutputSearch, finding: Finding) -> Iterator[str]:
    """Both outputs, or where they are long, their difference."""
    package = found.bisector.axis.name
    sides = (finding.before, finding.after)
    before, after = (printed_by(side).splitlines() for side in sides)
    if max(len(before), len(after)) > MAX_LINES:
        old, new = (side.label for side in sides)
        yield f"What it prints with {package} {old} (-) and {new} (+):"
        yield _block(_difference(before, after), "diff")
    else:
        for side, lines in zip(sides, (before, after), strict=True):
            subject = f"With {package} {side.label} it prints"
            yield from [f"{subject}:", _block(lines, "text")] if lines else [f"{subject} nothing."]
    if found.loose_lines:
        numbers = listed(list(map(str, found.loose_lines)), 10)
        yield f"Versions, and what changes from run to run, were not compared, in line {numbers}."
    if found.good is not None and changed_before(found, finding.good.trial):
        good, near = found.bisector.axis.label(found.good), finding.good.label
        yield (
            f"**The output changed more than once.** "
            f"To find the other change, use `--good {good} --bad {near}`. With {package} {good} it prints:"
        )
        yield _block(seen_in(found.bisector.trials[found.good])[0].printed.splitlines(), "text")
