"""A triaged report as a reply in Markdown, ready to paste under it."""

from collections.abc import Iterator

from repro_matrix.errors import listed, shortened
from repro_matrix.issue.attempts import Attempt, Reproduction
from repro_matrix.issue.culprit import Blamed
from repro_matrix.issue.outcome import Triage
from repro_matrix.reports.bisection import changes_link
from repro_matrix.reports.markdown import failure_block, fenced, span
from repro_matrix.reports.shrinking import reply_section
from repro_matrix.reports.terminal import printable

HEADINGS = {
    Reproduction.REPRODUCED: "Reproduced",
    Reproduction.DIFFERENT: "The {what} fails here, but not as reported",
    Reproduction.NOT_REPRODUCED: "Not reproduced: the {what} passes here",
    Reproduction.INCOMPLETE: "This could not be tried yet",
}
MISSING = {
    "file": "a file or a data set",
    "download": "a download",
    "gpu": "a GPU",
    "service": "a running service",
    "package": "a package that cannot be installed from an index",
    "program": "a program",
}
MAX_NAMED = 8
OUTPUT_LINES = 12


def _what(triage: Triage) -> str:
    return "command" if triage.reading.command else "script"


def _where(attempt: Attempt) -> str:
    lock, device = attempt.lock, attempt.guess.device
    assert lock
    named = [f"{r.name} {lock.packages[r.name].version}" for r in attempt.trial.environment.packages]
    on = span(device.name) + (" (an emulated GPU, on which no CUDA kernel runs)" if device.emulated else "")
    return (
        f"Linux, Python {lock.python}, {on}"
        + "".join(shortened(named, MAX_NAMED, ", "))
        + f", and the rest as of {lock.as_of[:10]}."
    )


def _heading(triage: Triage) -> str:
    verdict, attempt = triage.verdict or Reproduction.INCOMPLETE, triage.conclusive
    heading = HEADINGS[verdict]
    if verdict is Reproduction.INCOMPLETE and triage.missing:
        kinds = dict.fromkeys(MISSING[each.kind] for each in triage.missing)
        heading = f"This could not be reproduced yet: it needs {', and '.join(kinds)}"
    elif verdict is Reproduction.INCOMPLETE and attempt and attempt.verdict is Reproduction.NOT_REPRODUCED:
        heading = "The {what} passes here, but perhaps not in your environment"
    elif verdict is Reproduction.INCOMPLETE and attempt and attempt.trial.probe.runs:
        heading = "The {what} was run, but that does not settle it"
    elif verdict is Reproduction.NOT_REPRODUCED and any(each.value for each in triage.reading.symptoms):
        heading = "Not reproduced: the {what} does not give the wrong result here"
    others = [f"{each.package} {each.ran} in place of {span(each.stated)}" for each in triage.substitutions]
    heading = heading.format(what=_what(triage))
    return f"### {heading}" + (f" (with {listed(others, MAX_NAMED)})" if others else "")


def _code(triage: Triage) -> Iterator[str]:
    """The commits and the command."""
    attempt, facts = triage.conclusive, {fact.name: fact for fact in triage.inference.facts}
    if sources := (attempt.guess if attempt else triage.inference.guesses[0]).repositories:
        project, *siblings = (f"{span(each.name)} at `{each.rev[:10]}`" for each in sources)
        yield f"In {project}" + (f", with {', '.join(siblings)} beside it." if siblings else ".")
        if facts["commit"].source != "stated":
            yield f"The commit is {facts['commit'].source}: {facts['commit'].evidence}."
    if attempt and (command := triage.reading.command):
        yield fenced(printable(command.text), "sh")


def _departures(attempt: Attempt) -> Iterator[str]:
    """What had to be set up in another way than the report says."""
    environment, changes = attempt.trial.environment, []
    if environment.apt:
        changes.append(f"the Debian packages {', '.join(map(span, environment.apt))} were installed")
    for name, value in environment.env.items():
        changes.append(f"{span(f'{name}={value}')} was set")
    if without := [span(name) for source in environment.repositories for name in source.without]:
        changes.append(f"{listed(without, MAX_NAMED)} could not be installed as the project asks")
    if changes:
        yield f"To get this far, {'; '.join(changes)}."


def _failure(attempt: Attempt) -> Iterator[str]:
    seen = attempt.seen
    if not (seen and seen.failure):
        if attempt.verdict is Reproduction.INCOMPLETE:
            yield fenced(printable(attempt.reason)[:2000], "text")
        return
    if seen.failure.kind == "output":
        yield "It prints the wrong result that was reported:"
        yield fenced(printable(seen.failure.message)[:2000], "text")
        return
    if seen.failure.kind == "warning":
        yield "It gives the warning that was reported:"
    yield failure_block(seen.failure)
    if attempt.line:
        yield f"At the line {span(attempt.line)}."
    elif own := [frame for frame in seen.frames if not frame.path.startswith(("/", "<"))]:
        yield f"At {span(f'{own[-1].path}:{own[-1].line}')}, in {span(own[-1].function)}."
    if seen.failure.kind == "exit" and (ending := seen.output.strip().splitlines()[-OUTPUT_LINES:]):
        yield fenced("\n".join(printable(line)[:400] for line in ending), "text")


def _blame(blamed: Blamed, what: str) -> Iterator[str]:
    if culprit := blamed.culprit:
        finding = culprit.finding
        before, after = finding.before.release, finding.after.release
        said = f"It came with **{culprit.package} {after.version}**" + f" ({after.date or ''!s:.10})" * bool(
            after.date
        )
        if not finding.broke:
            said = f"It is gone from **{culprit.package} {after.version}** on"
        yield f"{said}; {before.version} {'passes' if finding.broke else 'fails'}."
        if finding.untested:
            untested = ", ".join(release.version for release, _ in finding.untested)
            yield f"Or with one of these, which could not be tested: {untested}."
        if not finding.confirmed:
            yield f"**Not confirmed:** {span(finding.doubt)}"
        if link := changes_link(finding.after.trial.probe.links.get(culprit.package, {})):
            yield f"Changes: <{link}>"
    else:
        yield f"No release is to blame: {blamed.reason}."
    if remedy := blamed.remedy:
        pins = " ".join(f"{move.package}=={move.after}" for move in remedy.moved if move.package != "python")
        python = next((f" on Python {move.after}" for move in remedy.moved if move.package == "python"), "")
        yield f"The {what} passes{python}" + (" after:" if pins else ".")
        yield from [fenced(f"pip install {pins}", "sh")] * bool(pins)


def _parts(triage: Triage) -> Iterator[str]:
    attempt, script = triage.conclusive, triage.reading.script
    yield _heading(triage)
    if attempt and attempt.trial.probe.runs:
        yield _where(attempt)
    yield from _code(triage)
    if attempt:
        yield from _failure(attempt)
        yield from _departures(attempt)
    if attempt and attempt.verdict is not Reproduction.REPRODUCED and len(triage.attempts) > 1:
        others = [other for other in triage.attempts if other is not attempt]
        yield "\n".join(
            ["Also tried:", "", *(f"- {other.guess.why}: {span(other.reason)}" for other in others)]
        )
    if triage.blamed:
        yield from _blame(triage.blamed, _what(triage))
    if triage.shrunk:
        yield from reply_section(triage.shrunk)
    if questions := triage.questions:
        yield "\n".join(
            ["To take this further:", "", *(f"- {printable(question)}" for question in questions)]
        )
    if attempt and script:
        body = fenced(printable(script.code).rstrip(), "python")
        yield f"<details><summary>The script that was run</summary>\n\n{body}\n\n</details>"


def reply(triage: Triage) -> str:
    return "\n\n".join(_parts(triage)) + "\n"
