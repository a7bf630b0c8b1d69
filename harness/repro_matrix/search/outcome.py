"""What a bisect found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from repro_matrix.results.observation import Observation
from repro_matrix.search.bisector import Bisector
from repro_matrix.search.confirm import Finding, Side
from repro_matrix.search.ends import Refusal
from repro_matrix.search.output import OutputSearch
from repro_matrix.spec.git_source import GitSource


@dataclass(frozen=True)
class Bisection:
    package: str
    target: str
    example: Observation | None
    """The failure that was sought: at the first boundary, or else where it was learnt."""
    findings: Sequence[Finding]
    refusal: Refusal | None
    bisector: Bisector[Any]
    """Its trials are in the order that they finished. Confirming and swapping are not among them."""
    replay: Callable[[Side], str]
    """The command that runs one side again. It is empty if no command can."""
    output: OutputSearch | None = None
    """Set if it compared what the check prints."""
    repository: GitSource | None = None
    """Set if it searched commits, and not releases."""
    subject: str = ""
    """The first line of the message of the commit that it found."""
    commits: Sequence["Bisection | Refusal"] = ()
    """If it went on from releases to commits: for each finding, that search, or why there was none."""

    @property
    def exit_status(self) -> int:
        if self.refusal:
            return self.refusal.exit_status
        statuses = [3 if finding.untested or finding.contradicted else 0 for finding in self.findings]
        for number, further in enumerate(self.commits):
            # A commit settles what a range of releases left open.
            is_search = isinstance(further, Bisection)
            statuses[number] = (
                further.exit_status if is_search else max(statuses[number], further.exit_status)
            )
        return min(statuses, default=3)
