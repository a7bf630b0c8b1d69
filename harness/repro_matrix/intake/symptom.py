"""The failure that a report describes, and whether an observed one is the same."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from repro_matrix.intake.report import Line
from repro_matrix.intake.tracebacks import Frame, Tracebacks
from repro_matrix.outcomes.likeness import repeats
from repro_matrix.outcomes.observation import Failure, Observation

CRASHES = {
    "SIGSEGV": (11, r"segmentation (fault|violation)|seg ?fault|access violation|段错误"),
    "SIGABRT": (6, r"terminate called|Aborted \(core dumped\)|Python error: Aborted|^Aborted$|Abort trap"),
    "SIGILL": (4, r"illegal (hardware )?instruction"),
    "SIGBUS": (7, r"\bbus error"),
    "SIGFPE": (8, r"floating point exception"),
}
HANG = re.compile(
    r"\b(hangs?|hanging|hung|deadlock\w*|freezes|gets stuck|is stuck|(infinite|endless) loop|forever"
    r"|never (returns|finishes|ends|completes|exits|terminates)|kill(ed)? (it|the process) after)\b"
    r"|卡死|卡住|死锁|ハング|зависает|se cuelga|hängt",
    re.IGNORECASE,
)
IN_PROSE = re.compile(
    r"\b([A-Z]\w{1,60}(?:Error|Exception))\b(?::\s*((?:(?!\"(?:[.,]|\s*$))[^`”\n]){1,300}))?", re.MULTILINE
)
OUR_OWN_FAULTS = ("ImportError", "ModuleNotFoundError", "NameError", "FileNotFoundError", "SyntaxError")
"""A wrong environment or a cut script raises these too, so their name alone identifies nothing."""


@dataclass(frozen=True)
class Symptom:
    failure: Failure
    evidence: str
    frames: Sequence[Frame] = ()
    stated: bool = True

    def shown_by(self, seen: Observation) -> bool:
        ours, theirs = self.failure, seen.failure
        if not theirs or (ours.kind, ours.signal, ours.type) != (theirs.kind, theirs.signal, theirs.type):
            return False
        if ours.kind == "signal":
            said = [line.partition("what():")[2] for line in seen.output.splitlines() if "what():" in line]
            return not ours.message or any(repeats(ours.message, line) for line in said)
        if ours.kind == "timeout":
            return True
        if ours.message:
            return repeats(ours.message, theirs.message)
        if self.frames and self.frames[-1].source:  # with no message, the place must do
            return "".join(self.frames[-1].source.split()) in "".join(seen.output.split())
        return self.stated or theirs.asserted_at is not None


def _crashes(lines: Sequence[Line]) -> Iterator[Symptom]:
    text = "\n".join(line.text for line in lines)
    for name, (number, words) in CRASHES.items():
        status = rf"(?:code|status)\W{{1,3}}(?:{128 + number}\b|-{number}\b)"
        if found := re.search(rf"{words}|\b{name}\b|{status}", text, re.IGNORECASE | re.MULTILINE):
            what = re.search(r"what\(\): +(.{1,500})", text) if name == "SIGABRT" else None
            yield Symptom(Failure("signal", what[1] if what else "", signal=name), f"“{found[0]}”")


def _exceptions(lines: Sequence[Line], found: Tracebacks, framed: bool, own: bool) -> Iterator[Symptom]:
    for raised in found.raised:
        if (bool(raised.frames), lines[raised.position].by_reporter) != (framed, own):
            continue
        if raised.type == "KeyboardInterrupt":
            yield Symptom(Failure("timeout", ""), "a traceback that ends in Ctrl-C")
        elif raised.message or raised.frames or raised.type not in OUR_OWN_FAULTS:
            evidence = "the traceback" if framed else "the error's last line"
            yield Symptom(Failure("exception", raised.message, raised.type), evidence, raised.frames)


def _in_prose(prose: Sequence[Line]) -> Iterator[Symptom]:
    for found in IN_PROSE.finditer("\n".join(line.text for line in prose)):
        if found[2] or found[1] not in OUR_OWN_FAULTS:
            yield Symptom(Failure("exception", (found[2] or "").strip(' "'), found[1]), "the text")


def _hangs(prose: Sequence[Line]) -> Iterator[Symptom]:
    if found := HANG.search("\n".join(line.text for line in prose)):
        yield Symptom(Failure("timeout", ""), f"“{found[0]}”")


def find_symptoms(lines: Sequence[Line], found: Tracebacks, code: set[int], asserts: bool) -> list[Symptom]:
    """Only those of the strongest kind of evidence: a title may say anything."""
    for own in (True, False):
        rest = [line for at, line in enumerate(lines) if at not in code and line.by_reporter == own]
        prose = [line for line in rest if not line.fence]
        named = list(_in_prose(prose))
        for group in (
            _exceptions(lines, found, True, own),
            _exceptions(lines, found, False, own),
            _crashes(rest),
            [symptom for symptom in named if symptom.failure.message],
            _hangs(prose),
            named[:1],
        ):
            if symptoms := list({symptom.failure: symptom for symptom in group}.values()):
                return symptoms[:10]
    implied = Symptom(Failure("exception", "", "AssertionError"), "the script asserts", stated=False)
    return [implied] if asserts else []
