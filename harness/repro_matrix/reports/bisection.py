"""A bisect as JSON, and as Markdown that is ready to paste into an issue."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from itertools import zip_longest

from repro_matrix.errors import listed, shortened
from repro_matrix.reports.bisected_output import output_section, printed_by
from repro_matrix.reports.markdown import code, failure_block, fenced, span
from repro_matrix.reports.terminal import printable
from repro_matrix.results.documents import Document, failure_document
from repro_matrix.results.news import SHORT
from repro_matrix.search.confirm import Finding, Side
from repro_matrix.search.ends import Refusal
from repro_matrix.search.outcome import Bisection

MAX_ROWS = 30
ADDRESS = r"https?://[\w.~:/?#@!$&*+,;=%-]+"
ON_GITHUB = r"(?:https://|git@|ssh://git@)github\.com[/:]([\w.-]+/[\w.-]+?)(?:\.git)?/?"


def changes_link(links: Mapping[str, str]) -> str | None:
    """From a package's own addresses, by their labels. A tag's name is never guessed."""
    safe = {label: url for label, url in links.items() if re.fullmatch(ADDRESS, url)}
    for label, url in safe.items():
        if re.search(r"change|release|what'?s.?new|history|news", label, re.IGNORECASE):
            return url
    homes = (
        re.match(r"https?://github\.com/(?!sponsors/|orgs/)[\w.-]+/[\w.-]+", url) for url in safe.values()
    )
    return next((f"{home[0].removesuffix('.git')}/releases" for home in homes if home), None)


def _link(bisection: Bisection, finding: Finding) -> str | None:
    package, culprit = bisection.package, finding.blame.package if finding.blame else None
    if bisection.repository and culprit in (None, package):
        home = re.fullmatch(ON_GITHUB, bisection.repository.public_address)
        return f"https://github.com/{home[1]}/commit/{finding.after.release.version}" if home else None
    return changes_link(finding.after.trial.probe.links.get(culprit or package, {}))


def _row(bisection: Bisection, side: Side) -> str:
    release, judgement = side.release, side.judgement
    result = f"fails {judgement.failures} of {judgement.runs} runs" if judgement.failures else "passes"
    if bisection.output:
        result = judgement.reason
    name = side.label + " (yanked)" * release.yanked
    date = f"{release.date:%Y-%m-%d}" if release.date else "unknown"
    return f"| {name} | {date} | {side.lock.python} | {result} |"


def _title(bisection: Bisection, finding: Finding) -> str:
    before, after = finding.before.label, finding.after.label
    verb = "broke" if finding.broke else "was fixed"
    where = (
        f"between {bisection.package} {before} and {after}"
        if finding.untested
        else f"in {bisection.package} {after}"
    )
    if bisection.repository:
        is_blamed = not (finding.untested or (finding.blame and finding.blame.package != bisection.package))
        where = f"in commit {after}" if is_blamed else f"between the commits {before} and {after}"
    if bisection.output:
        return f"### What {span(bisection.target)} prints changed {where}"
    return f"### {span(bisection.target)} {verb} {where}"


def _section(bisection: Bisection, finding: Finding) -> Iterator[str]:
    package = bisection.package
    yield _title(bisection, finding)
    if bisection.subject:
        yield f"Commit {finding.after.release.version} is {span(bisection.subject)}."
    heading = f"{code(package)} | Committed" if bisection.repository else f"{package} | Released"
    yield "\n".join(
        [
            f"| {heading} | Python | Result |",
            "|---|---|---|---|",
            *(_row(bisection, side) for side in (finding.before, finding.after)),
        ]
    )
    if bisection.output:
        yield from output_section(bisection.output, finding)
    if finding.untested:
        width = SHORT if bisection.repository else None
        reasons = (f"{release.version[:width]}: {span(reason)}" for release, reason in finding.untested)
        yield "The change may lie in any of these, which could not be tested:"
        yield "\n".join(shortened(reasons, MAX_ROWS, "- "))
    if finding.confirmed:
        yield "Confirmed by running both again" + ("." if package == "python" else ", on one Python.")
    else:
        yield f"**Not confirmed:** {span(finding.doubt)}"
    if blame := finding.blame:
        move = next((f" ({m.before} to {m.after})" for m in finding.moved if m.package == blame.package), "")
        subject = (
            f"The cause is in **{blame.package}**{move}" if blame.package else "The cause is not certain"
        )
        instead = "" if blame.package in (package, None) else f", not in {package}"
        speaks_of_failing = bisection.output and blame.package not in (None, "python")
        yield f"{subject}{instead}." if speaks_of_failing else f"{subject}{instead}: {blame.evidence}."
    others = [move for move in finding.moved if not (blame and move.package == blame.package)]
    if others and package != "python":
        yield f"Also changed: {listed(others, MAX_ROWS)}."
    if link := _link(bisection, finding):
        yield f"Changes: <{link}>"
    words = ("good", "bad") if bisection.output else ("passes", "fails")
    commands = [
        f"{bisection.replay(side)}  # {word}"
        for side, word in zip((finding.good, finding.bad), words, strict=True)
    ]
    if bisection.replay(finding.bad):
        yield fenced(printable("\n".join(commands)), "sh")


def _sections(bisection: Bisection) -> Iterator[str]:
    for finding, further in zip_longest(bisection.findings, bisection.commits):
        yield from _section(bisection, finding)
        if isinstance(further, Refusal):
            yield f"No commit was found.\n\n{fenced(printable(further.text), 'text')}"
        elif further:
            yield from _sections(further)


def markdown(bisection: Bisection) -> str:
    if bisection.refusal:
        return f"No boundary.\n\n{fenced(printable(bisection.refusal.text), 'text')}\n"
    parts = list(_sections(bisection))
    assert bisection.example
    assert bisection.example.failure
    device = bisection.bisector.prober.device
    on = span(device.name) + ", an emulated GPU on which no CUDA kernel runs" * device.emulated
    if bisection.output:
        parts.append(f"The output is that of {span(bisection.example.check)} on {on}.")
    else:
        parts.append(f"The failure, in {span(bisection.example.check)} on {on}:")
        parts.append(failure_block(bisection.example.failure))
    return "\n\n".join(parts) + "\n"


def _boundary(bisection: Bisection, finding: Finding) -> Document:
    printed = {"before": printed_by(finding.before), "after": printed_by(finding.after)}
    return {
        **({"output": printed} if bisection.output else {}),
        "change": "broke" if finding.broke else "fixed",
        "before": finding.before.release.version,
        "after": finding.after.release.version,
        "confirmed": finding.confirmed,
        "untested": [release.version for release, _ in finding.untested],
        "culprit": finding.blame and finding.blame.package,
        "moved": list(map(asdict, finding.moved)),
        "link": _link(bisection, finding),
        **({"subject": bisection.subject} if bisection.repository else {}),
    }


def _boundaries(bisection: Bisection) -> list[Document]:
    documents = [_boundary(bisection, finding) for finding in bisection.findings]
    for document, further in zip(documents, bisection.commits, strict=False):
        document["commit"] = None
        if isinstance(further, Bisection):
            document["commit"] = _boundaries(further)[0] | {"probes": _probes(further)}
    return documents


def _probes(bisection: Bisection) -> list[Document]:
    return [_probe(bisection, position) for position in bisection.bisector.trials]


def _probe(bisection: Bisection, position: int) -> Document:
    bisector, axis = bisection.bisector, bisection.bisector.axis
    probe, judgement = bisector.trials[position].probe, bisector.judgement(position)
    return {
        "version": axis.commits[position].hash if bisection.repository else axis.label(position),
        "outcome": judgement.outcome,
        "reason": judgement.reason,
        "failures": judgement.failures,
        "runs": judgement.runs,
        "python": probe.lock and probe.lock.python,
        "log": probe.log and str(probe.log),
    }


def bisect_document(bisection: Bisection) -> Document:
    return {
        "package": bisection.package,
        "boundaries": _boundaries(bisection),
        "probes": _probes(bisection),
        "failure": bisection.example and failure_document(bisection.example.failure),
        "markdown": markdown(bisection),
    }
