"""What a bisect found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from repro_matrix.results.observation import Observation
from repro_matrix.search.bisector import Bisector
from repro_matrix.search.confirm import Finding, Side
from repro_matrix.search.ends import Refusal
from repro_matrix.search.output import OutputSearch
from repro_matrix.search.releases import ReleaseAxis


@dataclass(frozen=True)
class Bisection:
    package: str
    target: str
    example: Observation | None
    """The failure that was sought: at the first boundary, or else where it was learnt."""
    findings: Sequence[Finding]
    refusal: Refusal | None
    bisector: Bisector[ReleaseAxis]
    """Its trials are in the order that they finished. Confirming and swapping are not among them."""
    replay: Callable[[Side], str]
    """The command that runs one side again."""
    output: OutputSearch | None = None
    """Set if it compared what the check prints."""

    @property
    def exit_status(self) -> int:
        if self.refusal:
            return self.refusal.exit_status
        return 0 if any(not (finding.untested or finding.contradicted) for finding in self.findings) else 3
