"""All that a report says, found without asking any index."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from repro_matrix.issue.text import names
from repro_matrix.issue.text.beside import notebook_beside
from repro_matrix.issue.text.choosing import choose_program
from repro_matrix.issue.text.hardware import Hint, find_device
from repro_matrix.issue.text.matcher import ReportedFailure
from repro_matrix.issue.text.mentions import Mention
from repro_matrix.issue.text.parts import Parts, find_parts
from repro_matrix.issue.text.program import Program
from repro_matrix.issue.text.quiet import find_quiet_symptoms
from repro_matrix.issue.text.report import Report
from repro_matrix.issue.text.script import Script
from repro_matrix.issue.text.shell import runs_pytest
from repro_matrix.issue.text.symptom import Symptom, find_symptoms, implied_by
from repro_matrix.issue.text.tracebacks import Frame
from repro_matrix.issue.text.versions import find_mentions
from repro_matrix.spec.command import Command
from repro_matrix.spec.limits import within_limits

ASK_FOR_COMMAND = "Which command did you run? Please give all of it, with its arguments."
ASK_FOR_ONE_COMMAND = "Only the last of your commands was run. Does it need the earlier ones?"
ASK_WHICH_FAILS = "The script was run, and not your command. Does the script fail for you by itself?"
ASK_FOR_PLAIN_SCRIPT = "pytest keeps its warnings to itself. Could you show the warning with a plain script?"


@dataclass(frozen=True)
class Reading:
    report: Report
    script: Script | None
    symptoms: Sequence[Symptom]
    imported: Sequence[str]
    """The packages that the script and the other files import."""
    own_modules: Sequence[str]
    """What they import from files of the reporter's that are not at hand."""
    frames: Mapping[str, Sequence[Frame]]
    """By package, from the outermost to the innermost."""
    mentions: Sequence[Mention]
    hint: Hint
    command: Command | None = None
    """What is run. With none, the script runs by itself."""
    command_evidence: str = ""
    command_is_stated: bool = True
    """Otherwise it is `python FILE` for the file that the traceback starts in."""
    command_folder: str = ""
    """Where the last `cd` before the command went."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Those other than the script, by name. Bytes that are not UTF-8 are escaped as surrogates."""
    unsure: str = ""
    """A question, if what runs may not be all that the reporter ran."""

    @property
    def traceback(self) -> Sequence[Frame]:
        """The frames of the reported failure, from the outermost to the innermost."""
        return _traceback(self.symptoms)

    @property
    def failure_matcher(self) -> ReportedFailure:
        return ReportedFailure(self.symptoms, self.script, self.unsure)


def _traceback(symptoms: Sequence[Symptom]) -> Sequence[Frame]:
    return [frame for frame in symptoms[0].frames if frame.path] if symptoms else []


def _by_package(frames: Sequence[Frame]) -> dict[str, list[Frame]]:
    grouped: dict[str, list[Frame]] = {}
    for frame in frames:
        dotted = (frame.installed or "").removesuffix(".py").replace("/", ".")
        if name := names.of_module(dotted):
            grouped.setdefault(name, []).append(frame)
    return grouped


def _own_modules(modules: Sequence[str], frames: Sequence[Frame]) -> list[str]:
    """A well-known package outside site-packages is a checkout, and has releases all the same."""
    paths = (frame.path for frame in frames if not frame.installed and "/lib/python" not in frame.path)
    files = {path.rpartition("/")[2] for path in paths if "/" in path}
    return [
        top
        for top in dict.fromkeys(module.partition(".")[0] for module in modules)
        if top in names.OWN_MODULES or (names.of_module(top) not in names.WELL_KNOWN and f"{top}.py" in files)
    ]


def _unsure(program: Program, symptoms: Sequence[Symptom]) -> str:
    typed, script = program.typed, program.script
    if typed and not typed.is_stated:
        return ASK_FOR_COMMAND
    if program.passed_over:
        return ASK_WHICH_FAILS
    if typed and typed.follows_another:
        return ASK_FOR_ONE_COMMAND
    uses_pytest = runs_pytest(typed.command) if typed else bool(script and "def test" in script.code)
    return ASK_FOR_PLAIN_SCRIPT if uses_pytest and any(s.failure.kind == "warning" for s in symptoms) else ""


def _completed(parts: Parts, program: Program, found: Sequence[Symptom]) -> tuple[Sequence[Symptom], Program]:
    """Where nothing was raised, the symptom is in the output, or else in the script's own assertions."""
    if (found and found[0].is_firm) or not (program.script or program.typed):
        return found, program
    implied = implied_by(program.script) if program.script and not found else []
    evidence = parts.evidence(program)
    quiet, script = find_quiet_symptoms(evidence, parts.warnings, program.script, program.typed is not None)
    is_shown = [each for each in quiet if not each.value or (each.value.got and each.value.is_copied)]
    if implied and not is_shown:
        return implied, program
    if found and not any(not each.value or each.value.got for each in quiet):
        return found, program
    return [*quiet, *implied], replace(program, script=script)


@within_limits("the report")
def read(report: Report, given_script: Script | None = None, given_command: Command | None = None) -> Reading:
    if notebook := given_script.notebook if given_script else notebook_beside(report):
        report, given_script = report.followed_by(notebook), None
    lines, parts = report.lines, find_parts(report)
    symptoms: Sequence[Symptom] = find_symptoms(lines, parts.tracebacks, parts.code)
    symptoms, program = _completed(
        parts, choose_program(parts, symptoms, given_script, given_command), symptoms
    )
    frames = [frame for at, frame in parts.tracebacks.frames if lines[at].by_reporter]
    frames += [frame for each in symptoms if each.failure.kind == "warning" for frame in each.frames]
    frames = frames or [frame for _, frame in parts.tracebacks.frames]
    modules = [module for module in program.imports if names.of_module(module)]
    own = _own_modules(modules, frames)
    imported = [names.of_module(module) or "" for module in modules if module.partition(".")[0] not in own]
    grouped = _by_package(frames)
    known = {names.kin(name) for name in (*imported, *grouped)}
    hint = find_device(
        "\n".join(line.text for line in lines if line.by_reporter),
        "\n".join(symptom.failure.message for symptom in symptoms if not symptom.value),
        program.text,
    )
    mentions = find_mentions(lines, parts.code, parts.taken | parts.data, known)
    reading = Reading(
        report, program.script, symptoms, list(dict.fromkeys(imported)), own, grouped, mentions, hint
    )
    if typed := program.typed:
        reading = replace(reading, command=typed.command, command_evidence=typed.evidence)
        reading = replace(reading, command_is_stated=typed.is_stated, command_folder=typed.folder)
    return replace(reading, files=program.files, unsure=_unsure(program, symptoms))
