"""All that a report says, found without asking any index."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from repro_matrix.issue.text import names
from repro_matrix.issue.text.hardware import Hint, find_device
from repro_matrix.issue.text.mentions import Mention
from repro_matrix.issue.text.report import Report
from repro_matrix.issue.text.script import Script, choose_script
from repro_matrix.issue.text.snippets import find_snippets
from repro_matrix.issue.text.symptom import Symptom, find_symptoms, implied_by
from repro_matrix.issue.text.tracebacks import Frame, find_tracebacks
from repro_matrix.issue.text.versions import find_mentions
from repro_matrix.spec.limits import within_limits


@dataclass(frozen=True)
class Reading:
    report: Report
    script: Script | None
    symptoms: Sequence[Symptom]
    imported: Sequence[str]
    """The packages that the script imports."""
    own_modules: Sequence[str]
    """What it imports from the reporter's other files."""
    frames: Mapping[str, Sequence[Frame]]
    """By package, from the outermost to the innermost."""
    mentions: Sequence[Mention]
    hint: Hint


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


@within_limits("the report")
def read(report: Report, given: Script | None = None) -> Reading:
    lines = report.lines
    tracebacks = find_tracebacks(lines)
    snippets = find_snippets(lines, tracebacks.taken)
    code = {at for snippet in snippets for at in snippet.positions}
    symptoms = find_symptoms(lines, tracebacks, code)
    warns = any((symptom.failure.type or "").endswith("Warning") for symptom in symptoms[:1])
    script = given or choose_script(snippets, symptoms[0].frames if symptoms else (), warns)
    symptoms = symptoms or (implied_by(script) if script else [])
    frames = [frame for at, frame in tracebacks.frames if lines[at].by_reporter]
    frames = frames or [frame for _, frame in tracebacks.frames]
    modules = [module for module in script.imports if names.of_module(module)] if script else []
    own = _own_modules(modules, frames)
    imported = [names.of_module(module) or "" for module in modules if module.partition(".")[0] not in own]
    grouped = _by_package(frames)
    known = {names.kin(name) for name in (*imported, *grouped)}
    mentions = find_mentions(lines, code, tracebacks.taken, known)
    hint = find_device(
        "\n".join(line.text for line in lines if line.by_reporter),
        "\n".join(symptom.failure.message for symptom in symptoms),
        script.code if script else "",
    )
    return Reading(report, script, symptoms, list(dict.fromkeys(imported)), own, grouped, mentions, hint)
