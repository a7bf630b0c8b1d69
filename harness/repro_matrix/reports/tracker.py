"""The text of the one GitHub issue that follows a nightly run."""

import re

from repro_matrix.reports import digest
from repro_matrix.reports.summary import summary
from repro_matrix.results.accepted import AcceptedFailure
from repro_matrix.results.check_result import CheckResult
from repro_matrix.results.run_result import RunResult
from repro_matrix.store.store import content_key

MAX_CHARACTERS = 60_000
"""GitHub refuses a body of over 65,536."""
MARK = re.compile(r"<!-- repro-matrix: (\w+) -->")
GREEN = "green"


def _signatures(result: CheckResult) -> list[str]:
    failures = filter(None, (result.failure, *result.later_failures))
    return [repr(AcceptedFailure.of(failure, with_numbers=False)) for failure in failures]


def state_of(run: RunResult) -> str:
    """A word that stays the same from night to night while the run goes wrong in the same way."""
    if not run.exit_status:
        return GREEN
    surprises = [
        (result.key, result.verdict, _signatures(result)) for result in run.results if result.is_surprise
    ]
    return content_key(sorted(surprises), bool(digest.problem(run)))


def state_in(body: str) -> str | None:
    """None if we did not write this body."""
    found = MARK.match(body)
    return found[1] if found else None


def title(run: RunResult) -> str:
    return f"Nightly matrix: {digest.headline(run)}"


def body(run: RunResult, link: str) -> str:
    """Our own words go first, since a summary that is cut short may end inside a block of code."""
    parts = [f"<!-- repro-matrix: {state_of(run)} -->"]
    if link:
        parts.append(f"The full report is in [this run]({link}).")
    if run.exit_status == 1:
        parts.append(
            "To accept these results, download its `results.json` and run `repro accept results.json`."
        )
    text = summary(run)
    if len(text) > MAX_CHARACTERS:
        parts.append("The summary below is cut short.")
        text = text[:MAX_CHARACTERS].rpartition("\n")[0]
    return "\n\n".join([*parts, text])
