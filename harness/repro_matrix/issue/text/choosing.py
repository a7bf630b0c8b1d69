"""Chooses, among all that a report shows, the script and the command that its failure came from."""

from collections.abc import Sequence
from dataclasses import replace

from repro_matrix.issue.text.beside import named_files
from repro_matrix.issue.text.commands import Typed, choose_command
from repro_matrix.issue.text.notebooks import CELL
from repro_matrix.issue.text.parts import Parts
from repro_matrix.issue.text.program import Program, assemble, entry_of, named_script, with_files
from repro_matrix.issue.text.script import Script, choose_script, completed
from repro_matrix.issue.text.sessions import SHOWS_A_VALUE
from repro_matrix.issue.text.symptom import Symptom
from repro_matrix.issue.text.syntax import echoed, is_bare_value, statements
from repro_matrix.spec.command import Command


def _from_notebook(parts: Parts, warns: bool) -> Script | None:
    """Every code cell of the last notebook, in order."""
    cells = [snippet for snippet in parts.snippets if parts.lines[snippet.positions[0]].info == CELL]
    posts = [parts.lines[cell.positions[0]].post for cell in cells]
    last = [cell for cell, post in zip(cells, posts, strict=True) if post == posts[-1]]
    return replace(completed(last, warns), evidence="the notebook's cells") if last else None


def _showing_its_last_value(script: Script, symptom: Symptom) -> Script:
    """Where it is showing a value that fails, as at the end of a notebook's cell."""
    in_repr = any(SHOWS_A_VALUE.search(frame.function) for frame in symptom.frames)
    last = statements(script.code)[-1:]
    if (in_repr or symptom.failure.kind == "signal") and last and is_bare_value(last[0]):
        return script.with_code(echoed(script.code, last))
    return script


def _script(parts: Parts, symptoms: Sequence[Symptom], typed: Typed | None) -> Script | None:
    warns = any((symptom.failure.type or "").endswith("Warning") for symptom in symptoms[:1])
    folder = parts.report.folder
    if typed and (script := named_script(entry_of(typed.command), parts.listings, folder)):
        listing = parts.listings.get(script.name)
        inside = [s for s in parts.snippets if listing and not set(s.positions).isdisjoint(listing.positions)]
        return replace(script, snippets=inside)
    frames = symptoms[0].frames if symptoms else ()
    if script := _from_notebook(parts, warns) or choose_script(parts.snippets, frames, warns):
        return _showing_its_last_value(script, symptoms[0]) if symptoms else script
    names = [] if typed else [name for name in named_files(parts.report, ".py") if name not in parts.modules]
    script = next(filter(None, (named_script(name, {}, folder) for name in names)), None)
    return script and replace(script, name=Script.name)


def choose_program(
    parts: Parts, symptoms: Sequence[Symptom], given_script: Script | None, given_command: Command | None
) -> Program:
    """What the user gives stands in for what the report has."""
    frames, at = (symptoms[0].frames, symptoms[0].position) if symptoms else ((), None)
    reporters = choose_command(parts.commands, frames, at)
    typed = Typed(given_command, "--command") if given_command else reporters
    script = given_script or _script(parts, symptoms, typed)
    program = assemble(script, typed, frames, is_given=given_command is not None)
    ran_it = reporters and (program.typed or entry_of(reporters.command))
    program = replace(program, shown_at=reporters.at if reporters and ran_it else None)
    return with_files(program, parts.listings, parts.report.folder)
