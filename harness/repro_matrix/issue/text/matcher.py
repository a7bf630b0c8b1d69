"""Whether a run shows what a report describes, and whether a run that does not proves anything."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from repro_matrix.issue.text.script import Script
from repro_matrix.issue.text.symptom import Symptom, own_lines
from repro_matrix.issue.text.wrong_value import Shows
from repro_matrix.results.likeness import headline
from repro_matrix.results.observation import Observation

ASK_FOR_FAILURE = (
    "What goes wrong? Please post the whole traceback; or, for a wrong result, "
    "print it and say both what you got and what you expected."
)
MAX_QUOTED = 200


def _ask_about_output(printed: str) -> str:
    ending = " ".join(printed[-MAX_QUOTED:].split()).replace("`", "'")
    if not ending:
        return "It prints nothing here. Could you make it print the wrong value, and post that output?"
    return (
        f"Its output here ends in `{ending}`, which is not clearly the wrong result or the right one. "
        "Is that wrong too? Could you end the script with an `assert` of the result that you expect?"
    )


@dataclass(frozen=True)
class ReportedFailure:
    """Matches a run that shows any of a report's symptoms."""

    symptoms: Sequence[Symptom]
    script: Script | None = None
    unsure: str = ""
    """A question, if what runs may not be all that the reporter ran."""

    def with_failure(self, seen: Observation) -> Observation:
        """A run that ends well fails all the same, if it shows the wrong value or gives the warning."""
        if seen.failure:
            return seen
        failures = (symptom.failure_in(seen) for symptom in self.symptoms)
        return replace(seen, failure=next(filter(None, failures), None))

    def matches(self, seen: Observation) -> bool:
        script = self.script if self.script and self.script.is_reporters else None
        return any(symptom.shown_by(seen, script) for symptom in self.symptoms)

    def line_of(self, seen: Observation) -> str:
        """The script's line at which it failed, if it did."""
        if not self.script or not seen.failure or seen.failure.kind in ("output", "warning"):
            return ""
        lines = self.script.code.split("\n")
        numbers = own_lines(seen, self.script.name)[-1:]
        return "".join(lines[number - 1].strip() for number in numbers if 0 < number <= len(lines))

    def question_about_pass(self, run: Sequence[Observation]) -> str:
        """For a run in which nothing failed. Empty where that shows that the bug is absent."""
        if not self.symptoms:
            return ASK_FOR_FAILURE
        printed = "".join(seen.printed for seen in run)
        for value in (symptom.value for symptom in self.symptoms if symptom.value):
            if value.judge(printed)[0] is not Shows.OTHER or any(seen.printed_is_cut for seen in run):
                return _ask_about_output(printed)
        categories = {symptom.failure.type for symptom in self.symptoms if symptom.failure.kind == "warning"}
        for warned in (warned for seen in run for warned in seen.warnings if warned.category in categories):
            said = headline(warned.message).replace("`", "'")[:MAX_QUOTED]
            return f"It gives another {warned.category} here: `{said}`. Is that the one that you mean?"
        return self.unsure


@dataclass(frozen=True)
class Healthy:
    """Matches a run that shows that the reported bug is absent. It is what a search takes for good."""

    reported: ReportedFailure

    def matches(self, seen: Observation) -> bool:
        passed = self.reported.with_failure(seen).failure is None
        return passed and not replace(self.reported, unsure="").question_about_pass([seen])
