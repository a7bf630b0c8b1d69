"""A triaged report as a reply in Markdown, ready to paste under it."""

from collections.abc import Iterator

from repro_matrix.errors import listed, shortened
from repro_matrix.issue.attempts import Attempt, Reproduction
from repro_matrix.issue.culprit import Blamed
from repro_matrix.issue.outcome import Triage
from repro_matrix.reports.bisection import changes_link
from repro_matrix.reports.markdown import failure_block, fenced, span
from repro_matrix.reports.terminal import printable

HEADINGS = {
    Reproduction.REPRODUCED: "Reproduced",
    Reproduction.DIFFERENT: "The script fails here, but not as reported",
    Reproduction.NOT_REPRODUCED: "Not reproduced: the script passes here",
    Reproduction.INCOMPLETE: "This could not be tried yet",
}
MAX_NAMED = 8


def _where(attempt: Attempt) -> str:
    lock, device = attempt.lock, attempt.guess.device
    assert lock
    named = [f"{r.name} {lock.packages[r.name].version}" for r in attempt.trial.environment.packages]

    on = span(device.name) + " (an emulated GPU, on which no kernel runs)" * device.emulated
    return (
        f"Linux, Python {lock.python}, {on}"
        + "".join(shortened(named, MAX_NAMED, ", "))
        + f", and the rest as of {lock.as_of[:10]}."
    )


def _heading(triage: Triage) -> str:
    heading = HEADINGS[triage.verdict or Reproduction.INCOMPLETE]
    others = [f"{each.package} {each.ran} in place of {span(each.stated)}" for each in triage.substitutions]
    return f"### {heading}" + (f" (with {listed(others, MAX_NAMED)})" if others else "")


def _blame(blamed: Blamed) -> Iterator[str]:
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
        yield f"The script passes{python}" + (" after:" if pins else ".")
        yield from [fenced(f"pip install {pins}", "sh")] * bool(pins)


def _parts(triage: Triage) -> Iterator[str]:
    attempt, script = triage.conclusive, triage.reading.script
    yield _heading(triage)
    if attempt and attempt.trial.probe.runs:
        yield _where(attempt)
    if attempt and attempt.seen and attempt.seen.failure:
        yield failure_block(attempt.seen.failure)
        yield from [f"At the line {span(attempt.line)}."] * bool(attempt.line)
    elif attempt and attempt.verdict is Reproduction.INCOMPLETE:
        yield fenced(printable(attempt.reason)[:2000], "text")
    if attempt and attempt.verdict is not Reproduction.REPRODUCED and len(triage.attempts) > 1:
        others = [other for other in triage.attempts if other is not attempt]
        yield "\n".join(
            ["Also tried:", "", *(f"- {other.guess.why}: {span(other.reason)}" for other in others)]
        )
    if triage.blamed:
        yield from _blame(triage.blamed)
    if questions := triage.questions:
        yield "\n".join(
            ["To take this further:", "", *(f"- {printable(question)}" for question in questions)]
        )
    if attempt and script:
        body = fenced(printable(script.code).rstrip(), "python")
        yield f"<details><summary>The script that was run</summary>\n\n{body}\n\n</details>"


def reply(triage: Triage) -> str:
    return "\n\n".join(_parts(triage)) + "\n"
