"""A shrunk script as JSON, and as Markdown that is ready to paste into an issue."""

from collections.abc import Iterator

from repro_matrix.errors import listed
from repro_matrix.reports.markdown import failure_block, fenced, span
from repro_matrix.reports.terminal import printable
from repro_matrix.results.documents import Document, failure_document
from repro_matrix.search.shrink.shrinker import Shrunk

MAX_SHOWN_LINES = 80
MAX_PACKAGES = 30


def _lines(count: int) -> str:
    return "1 line" if count == 1 else f"{count} lines"


def shrunk_section(shrunk: Shrunk) -> Iterator[str]:
    """The paragraphs that show the script and its packages."""
    if shrunk.lines_after < shrunk.lines_before:
        yield f"The script's {_lines(shrunk.lines_before)} come down to {shrunk.lines_after}:"
    else:
        yield f"The least script that was found to fail has {_lines(shrunk.lines_after)}:"
    lines = shrunk.script.rstrip("\n").split("\n")
    cut = [f"# and {len(lines) - MAX_SHOWN_LINES} more lines"] if len(lines) > MAX_SHOWN_LINES else []
    yield fenced(printable("\n".join([*lines[:MAX_SHOWN_LINES], *cut])), "python")
    packages = listed((span(f"{name}=={version}") for name, version in shrunk.packages.items()), MAX_PACKAGES)
    sentences = [f"It needs {packages or 'no package'}."]
    if shrunk.dropped:
        sentences.append(f"It fails without asking for {listed(map(span, shrunk.dropped), MAX_PACKAGES)}.")
    if shrunk.is_confirmed:
        sentences.append("It was confirmed in a new Python.")
    else:
        sentences.append("**Not confirmed:** it did not fail in the same way in a new Python.")
    if shrunk.files:
        sentences.append(f"Keep {listed(map(span, shrunk.files), MAX_PACKAGES)} beside it.")
    yield " ".join([*sentences, *shrunk.notes])


def markdown(shrunk: Shrunk, replay: str) -> str:
    if shrunk.failure is None:
        other = f"It fails in another way: {span(str(shrunk.other))}" if shrunk.other else ""
        advice = other or "If it fails only at times, pass --repeat."
        return f"The script does not fail as sought, so there is nothing to shrink. {advice}\n"
    parts = [
        *shrunk_section(shrunk),
        fenced(printable(replay), "sh"),
        "The failure:",
        failure_block(shrunk.failure),
    ]
    return "\n\n".join(parts) + "\n"


def shrink_document(shrunk: Shrunk) -> Document:
    return {
        "script": shrunk.script,
        "lines": {"before": shrunk.lines_before, "after": shrunk.lines_after},
        "packages": dict(shrunk.packages),
        "dropped": list(shrunk.dropped),
        "files": list(shrunk.files),
        "python": shrunk.request.lock and shrunk.request.lock.python,
        "failure": failure_document(shrunk.failure),
        "confirmed": shrunk.is_confirmed,
        "complete": shrunk.is_complete,
        "candidates": shrunk.candidates,
    }


def reply_section(shrunk: Shrunk | str) -> Iterator[str]:
    """For the reply to a report. A text is the reason that there is no result."""
    if isinstance(shrunk, str):
        yield f"The script was not shrunk: {span(shrunk)}"
    else:
        yield from shrunk_section(shrunk)
