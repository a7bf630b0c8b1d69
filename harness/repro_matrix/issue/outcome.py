"""What became of a report."""

from collections.abc import Sequence
from dataclasses import dataclass

from repro_matrix.issue.attempts import Attempt, Reproduction
from repro_matrix.issue.culprit import Blamed
from repro_matrix.issue.text.guess import Inference
from repro_matrix.issue.text.reading import Reading


@dataclass(frozen=True)
class Triage:
    reading: Reading
    inference: Inference
    attempts: Sequence[Attempt] = ()
    conclusive: Attempt | None = None
    blamed: Blamed | None = None

    @property
    def verdict(self) -> Reproduction | None:
        """None after a dry run that could have gone on."""
        if self.conclusive:
            return self.conclusive.verdict
        return Reproduction.INCOMPLETE if self.inference.questions else None

    @property
    def questions(self) -> list[str]:
        asked = [*self.inference.questions, self.conclusive.question if self.conclusive else ""]
        assumed = any(fact.source == "assumed" and fact.name != "device" for fact in self.inference.facts)
        ran = self.conclusive is None or self.conclusive.lock is not None
        if self.verdict not in (None, Reproduction.REPRODUCED) and (
            assumed or not ran or len(self.attempts) > 1
        ):
            asked.append("Could you post the output of `python --version` and `python -m pip freeze`?")
        return list(filter(None, asked))
