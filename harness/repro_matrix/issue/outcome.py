"""What became of a report."""

from collections.abc import Sequence
from dataclasses import dataclass

from repro_matrix.issue.attempts import Attempt, Reproduction
from repro_matrix.issue.culprit import Blamed
from repro_matrix.issue.missing import Missing
from repro_matrix.issue.text.choices import deciding
from repro_matrix.issue.text.guess import Inference
from repro_matrix.issue.text.mentions import overlap
from repro_matrix.issue.text.reading import Reading
from repro_matrix.search.shrink.shrinker import Shrunk
from repro_matrix.spec.request import classify, satisfies


@dataclass(frozen=True)
class Substitution:
    """A version that ran in place of the one that the report states. `python` counts as a package."""

    package: str
    stated: str
    ran: str


def _fits(ran: str, stated: str) -> bool:
    return f"{ran}.".startswith(f"{stated}.") or satisfies(ran, classify(stated)[1])


@dataclass(frozen=True)
class Triage:
    reading: Reading
    inference: Inference
    attempts: Sequence[Attempt] = ()
    conclusive: Attempt | None = None
    blamed: Blamed | None = None
    shrunk: Shrunk | str | None = None
    """After --shrink: the result, or why there is none."""
    lacking: Sequence[Missing] = ()
    """What the reporter ran and we do not have. It matters unless the failure appeared all the same."""

    @property
    def missing(self) -> list[Missing]:
        """All that stands between this and a verdict."""
        attempt = self.conclusive
        if attempt and attempt.verdict is Reproduction.REPRODUCED:
            return []
        return [*([attempt.missing] if attempt and attempt.missing else []), *self.lacking]

    @property
    def verdict(self) -> Reproduction | None:
        """None after a dry run that could have gone on."""
        if self.conclusive:
            return Reproduction.INCOMPLETE if self.doubts or self.missing else self.conclusive.verdict
        return Reproduction.INCOMPLETE if self.inference.questions else None

    @property
    def doubts(self) -> list[str]:
        """Why a run that passed does not speak for the reporter's environment. Empty for any other run."""
        if not self.conclusive or self.conclusive.verdict is not Reproduction.NOT_REPRODUCED:
            return []
        central = {*self.conclusive.guess.needed, *self.reading.frames}
        replaced = [
            f"{each.package} {each.stated} could not be installed. Does it fail for you with {each.ran} too?"
            for each in self.substitutions
            if each.package in central and not overlap(each.stated, each.ran)
        ]
        return [*self.inference.doubts, *replaced]

    @property
    def substitutions(self) -> list[Substitution]:
        """Where the verdict is about another version than the reporter's."""
        attempt = self.conclusive
        if not (attempt and attempt.lock and attempt.trial.probe.runs):
            return []
        versions = attempt.lock.versions(attempt.trial.environment) | {"python": attempt.lock.python}
        named, found = {"python", *self.inference.packages}, []
        for fact in self.inference.facts:
            if fact.source != "stated" or fact.name not in named or fact.name not in versions:
                continue
            # A report may say that several versions fail. Any of those is a stated one.
            mentions = deciding([mention for mention in self.reading.mentions if mention.name == fact.name])
            ran = versions[fact.name]
            if not _fits(ran, fact.value) and all(mention.version != ran for mention in mentions):
                found.append(Substitution(fact.name, fact.value, ran))
        return found

    @property
    def questions(self) -> list[str]:
        asked = [*self.inference.questions, self.conclusive.question if self.conclusive else "", *self.doubts]
        asked += [each.question for each in self.missing]
        assumed = any(fact.source == "assumed" and fact.name != "device" for fact in self.inference.facts)
        ran = self.conclusive is None or self.conclusive.lock is not None
        if self.verdict not in (None, Reproduction.REPRODUCED) and (
            assumed or not ran or len(self.attempts) > 1
        ):
            asked.append("Could you post the output of `python --version` and `python -m pip freeze`?")
        return list(dict.fromkeys(filter(None, asked)))
