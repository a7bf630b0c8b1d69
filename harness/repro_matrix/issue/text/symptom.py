"""The failure that a report describes, and whether an observed one is the same."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from more_itertools import unique_everseen

from repro_matrix.issue.text.mentions import quoted
from repro_matrix.issue.text.report import Line
from repro_matrix.issue.text.script import Script
from repro_matrix.issue.text.tracebacks import Frame, Raised, Tracebacks
from repro_matrix.issue.text.wrong_value import Shows, WrongValue
from repro_matrix.results.likeness import headline, repeats, same_counts
from repro_matrix.results.observation import Failure, Observation
from repro_matrix.results.output import warning_failure

CRASHES = {
    "SIGSEGV": (11, r"segmentation (fault|violation)|seg ?fault|access violation|0xC0000005|段错误"),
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
    r"""\b ( [A-Z]\w{1,60}(?:Error|Exception) | (?<=[a-z]\.) [A-Z][a-z]{1,30}[A-Z]\w{1,60} (?=:\ [A-Z]) ) \b
    (?: :\s* ( (?: (?! "(?:[.,]|\s*$) | ,\ but\ [Ii]\b ) [^`”\n] ){1,300} ) )?""",
    re.MULTILINE | re.VERBOSE,
)
"""A class whose name does not end as an exception's must follow its module, and have a message."""
DENIED = re.compile(
    r"(\b(no|not|without|nor|should|expect(ed)?)\b|n['’]t\b)(?:(?!\b(but|and|got|get)\b)[^.,;:!?\n])*$", re.I
)
WISH = re.compile(
    r"^[#*\s]*expected( (behaviou?r|results?|output|outcome))?\W*$|\bshould (raise|throw)\b[^.]*:$",
    re.IGNORECASE,
)
REALITY = re.compile(r"\b(but|instead|actual(ly)?|however|got|gets?)\b", re.IGNORECASE)
MARKED = re.compile("fail|error|bug|wrong", re.IGNORECASE)
RAISES_IN_COMMENT = re.compile(
    r"(?:^|\s)# {0,4}(?:[-=<>]{1,4} ?)?(?:(?i:raises|throws|fails with|gives|error:) (?:an? )?)?"
    r"(?:[\w.]{1,80}\.)?([A-Z]\w{1,60}(?:Error|Exception))(?:: (.{1,500}))?$"
)
OUR_OWN_FAULTS = ("ImportError", "ModuleNotFoundError", "NameError", "FileNotFoundError", "SyntaxError")
"""A wrong environment or a cut script raises these too, so their name alone identifies nothing."""


@dataclass(frozen=True)
class Symptom:
    failure: Failure
    evidence: str
    frames: Sequence[Frame] = ()
    stated: bool = True
    position: int | None = None
    """Where the report shows it."""
    is_firm: bool = True
    """It is the reporter's own, and more than a word in a sentence."""
    value: WrongValue | None = None
    """For a failure whose kind is `output`."""

    def failure_in(self, seen: Observation) -> Failure | None:
        """The wrong value or the warning, as a run that did not fail otherwise shows it."""
        ours = self.failure
        if seen.failure and seen.failure.kind != ours.kind:
            return None
        if self.value:
            shows, lines = self.value.judge(seen.printed)
            return Failure("output", lines) if shows is Shows.GOT else None
        for warned in seen.warnings if ours.kind == "warning" else ():
            if ours.type in (None, warned.category) and (
                not ours.message or repeats(ours.message, warned.message)
            ):
                return warning_failure(warned)
        return None

    def shown_by(self, seen: Observation, script: Script | None = None) -> bool:
        """`script` is the reporter's own, whose failing line and numbers must be the reported ones too."""
        ours, theirs = self.failure, seen.failure
        if ours.kind in ("output", "warning"):
            return self.failure_in(seen) is not None
        if not theirs or (ours.kind, ours.signal, ours.type) != (theirs.kind, theirs.signal, theirs.type):
            return False
        if ours.kind == "signal":
            said = [line.partition("what():")[2] for line in seen.output.splitlines() if "what():" in line]
            return not ours.message or any(repeats(ours.message, line) for line in said)
        if ours.kind == "timeout":
            return True
        if ours.kind == "exit":
            return any(repeats(ours.message, line) for line in seen.output.splitlines()[-200:])
        lines = script.lines_of(self.frames) if script else set()
        if script and lines and lines.isdisjoint(own_lines(seen, script.name)):
            return False
        if ours.message and (theirs.message or not ours.message.startswith("assert ")):  # pytest's wording
            if ours.type == "FileNotFoundError" and not lines and _file(ours) != _file(theirs):
                return False
            steady = script is not None and not script.is_random
            return repeats(ours.message, theirs.message) and (
                not steady or same_counts(ours.message, theirs.message)
            )
        if self.frames and self.frames[-1].source and not lines:  # with no message, the place must do
            return "".join(self.frames[-1].source.split()) in "".join(seen.output.split())
        return True


def own_lines(seen: Observation, name: str) -> list[int]:
    """The script's lines that a failure passed through, the innermost last."""
    frame = rf'(?<![\w-]){"(?:test_)?" if name == Script.name else ""}{re.escape(name)}(?:", line |:)(\d+)'
    numbers = [int(number) for number in re.findall(frame, seen.output)]
    return numbers if seen.failure and seen.failure.kind == "exception" else numbers[::-1]


def _file(failure: Failure) -> str:
    return re.split(r"[/\\' ]", headline(failure.message).rstrip("'."))[-1]


def affirmed(text: str, found: re.Match[str]) -> bool:
    """Not after `no`, `doesn't` or `should` in its own clause."""
    return not DENIED.search(text[max(0, found.start() - 60) : found.start()])


def wished_for(lines: Sequence[Line]) -> set[int]:
    """The positions of what the reporter says should have happened."""
    positions, wishing = set(), False
    for at, line in enumerate(lines):
        if line.text and not line.fence:
            text = line.text[:300].strip()
            if WISH.search(text) and not REALITY.search(text):
                wishing = True
            elif REALITY.search(text) or text.startswith(("#", "**")) or text.endswith(":"):
                wishing = False
        wishing = wishing and (at == 0 or line.post == lines[at - 1].post)
        positions.update([at] * wishing)
    return positions


def _crashes(lines: Sequence[Line]) -> Iterator[Symptom]:
    text = "\n".join(line.text for line in lines)
    for name, (number, words) in CRASHES.items():
        status = rf"(?:code|status)\W{{1,3}}(?:{128 + number}\b|-{number}\b)"
        mentions = re.finditer(rf"{words}|\b{name}\b|{status}", text, re.IGNORECASE | re.MULTILINE)
        if found := next((found for found in mentions if affirmed(text, found)), None):
            what = re.search(r"what\(\): +(.{1,500})", text) if name == "SIGABRT" else None
            yield Symptom(Failure("signal", what[1] if what else "", signal=name), f"“{found[0]}”")


def _exceptions(raised: Sequence[Raised]) -> Iterator[Symptom]:
    for each in raised:
        if each.type == "KeyboardInterrupt":
            yield Symptom(Failure("timeout", ""), "a traceback that ends in Ctrl-C")
        elif each.message or each.frames or each.type not in OUR_OWN_FAULTS:
            evidence = "the traceback" if each.frames else "the error's last line"
            yield Symptom(
                Failure("exception", each.message, each.type), evidence, each.frames, position=each.position
            )


def _in_prose(text: str) -> Iterator[Symptom]:
    for found in IN_PROSE.finditer(text):
        if affirmed(text, found) and (found[2] or found[1] not in OUR_OWN_FAULTS):
            yield Symptom(Failure("exception", (found[2] or "").strip(' "'), found[1]), "the text")


def _in_comments(lines: Sequence[Line]) -> Iterator[Symptom]:
    """As in `f(0)  # ValueError: too small`. Beside a statement, that is the one that must fail."""
    for line in lines:
        found = RAISES_IN_COMMENT.search(line.text[:1000])
        source = line.text[: found.start()].strip() if found else ""
        if found and (found[2] or (source and found[1] not in OUR_OWN_FAULTS)):
            frames = [Frame("", None, "", line.text.strip().removeprefix(">>> "))] if source else []
            yield Symptom(
                Failure("exception", found[2] or "", found[1]), "a comment", frames, is_firm=bool(found[2])
            )


def _hangs(text: str) -> list[Symptom]:
    found = next((found for found in HANG.finditer(text) if affirmed(text, found)), None)
    return [Symptom(Failure("timeout", ""), f"“{found[0]}”")] if found else []


def find_symptoms(lines: Sequence[Line], found: Tracebacks, code: set[int]) -> list[Symptom]:
    """Only those of the strongest kind of evidence: a title may say anything."""
    wished = wished_for(lines)
    silent = code | wished
    for own in (True, False):
        rest = {at: line for at, line in enumerate(lines) if at not in silent and line.by_reporter == own}
        raised = [each for each in found.raised if each.position in rest]
        prose = "\n".join(line.text for line in rest.values() if not line.fence)
        named = list(_in_prose(prose))
        commented = [lines[at] for at in sorted(code - wished) if lines[at].by_reporter == own]
        for group in (
            _exceptions([each for each in raised if each.frames]),
            _exceptions(raised),
            _crashes(list(rest.values())),
            [symptom for symptom in named if symptom.failure.message],
            _hangs(prose),
            _in_comments(commented),
            [replace(symptom, is_firm=False) for symptom in named[:1]],
        ):
            if symptoms := list(unique_everseen(group, lambda symptom: symptom.failure))[:10]:
                return symptoms if own else [replace(symptom, is_firm=False) for symptom in symptoms]
    return []


def implied_by(script: Script) -> list[Symptom]:
    """An earlier assertion may only guard the script, so it is the one that is marked, or else the last."""
    marked = [line for line in script.assertions if MARKED.search(line.partition("#")[2])]
    return [
        Symptom(
            Failure("exception", "", "AssertionError"),
            quoted(line),
            [Frame("", None, "", line)],
            stated=False,
        )
        for line in marked or script.assertions[-1:]
    ]
