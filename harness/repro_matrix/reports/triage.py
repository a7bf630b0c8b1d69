"""A triaged report as JSON, and its facts as a table."""

import textwrap
from collections.abc import Iterator
from dataclasses import asdict

from rich.text import Text

from repro_matrix.issue.attempts import Attempt
from repro_matrix.issue.culprit import Blamed
from repro_matrix.issue.outcome import Triage
from repro_matrix.issue.text.guess import Fact, Guess
from repro_matrix.reports.reply import reply
from repro_matrix.reports.shrinking import shrink_document
from repro_matrix.reports.terminal import printable
from repro_matrix.results.documents import Document, failure_document
from repro_matrix.search.shrink.shrinker import Shrunk

MAX_ROWS = 16
MAX_VALUE = 32
STYLES = {"stated": "green", "inferred": "cyan", "assumed": "yellow"}


def _shown(fact: Fact) -> str:
    return printable(f"{fact.value} → {fact.instead}" if fact.instead else fact.value)


def fact_lines(triage: Triage, width: int) -> Iterator[Text]:
    """A long list of a machine's packages is folded into a paragraph."""
    facts, first = triage.inference.facts, triage.inference.guesses[0]
    held = [fact for fact in facts if fact.name in first.held and fact.source == "stated"]
    folded = held if len(facts) > MAX_ROWS else []
    rows = [fact for fact in facts if fact not in folded]
    names = max(len(fact.name) for fact in rows)
    values = max(len(_shown(fact)) for fact in rows if len(_shown(fact)) <= MAX_VALUE)
    for fact in rows:
        value = _shown(fact)
        if len(value) > values:
            yield Text(f"{fact.name:{names}}  {value}")
        start = (
            f"{fact.name:{names}}  {value:{values}}" if len(value) <= values else " " * (names + 2 + values)
        )
        yield Text.assemble(
            f"{start}  ", (f"{fact.source:8}", STYLES[fact.source]), "  ", printable(fact.evidence)
        )
    if folded:
        listed = " ".join(f"{fact.name}=={fact.instead or fact.value}" for fact in folded)
        yield Text("")
        text = f"Also stated, and installed only if needed: {listed}"
        yield from map(Text, textwrap.wrap(text, width, break_on_hyphens=False))


def _environment(triage: Triage) -> Document:
    """What ran; or, where nothing did, the reporter's."""
    attempt, inference = triage.conclusive, triage.inference
    if attempt and attempt.lock and attempt.trial.probe.runs:
        return _resolved(attempt)
    device = asdict(triage.reading.hint.device.summary)
    commit = _commit(attempt.guess if attempt else inference.guesses[0])
    return {
        "python": inference.python,
        "packages": dict(inference.packages),
        "device": device,
        "commit": commit,
    }


def _commit(guess: Guess) -> str | None:
    return guess.repositories[0].rev if guess.repositories else None


def _resolved(attempt: Attempt) -> Document:
    lock = attempt.lock
    return {
        "python": lock and lock.python,
        "packages": lock.versions(attempt.trial.environment) if lock else {},
        "device": asdict(attempt.guess.device.summary),
        "commit": _commit(attempt.guess),
    }


def _attempt(attempt: Attempt) -> Document:
    log = attempt.trial.probe.log
    return {
        "why": attempt.guess.why,
        "verdict": attempt.verdict,
        "reason": attempt.reason,
        "environment": _resolved(attempt),
        "log": log and str(log),
    }


def _blamed(blamed: Blamed | None) -> Document:
    culprit, remedy = blamed and blamed.culprit, blamed and blamed.remedy
    return {
        "culprit": culprit
        and {
            "package": culprit.package,
            "before": culprit.finding.before.release.version,
            "after": culprit.finding.after.release.version,
            "confirmed": culprit.finding.confirmed,
            "untested": [release.version for release, _ in culprit.finding.untested],
        },
        "remedy": remedy and {move.package: move.after for move in remedy.moved},
    }


def triage_document(triage: Triage) -> Document:
    reading, seen = triage.reading, triage.conclusive and triage.conclusive.seen
    return {
        "verdict": triage.verdict,
        "environment": _environment(triage),
        "substitutions": list(map(asdict, triage.substitutions)),
        **_blamed(triage.blamed),
        "facts": list(map(asdict, triage.inference.facts)),
        "script": reading.script and reading.script.code,
        "command": reading.command and list(reading.command.arguments),
        "reported": failure_document(reading.symptoms[0].failure if reading.symptoms else None),
        "failure": failure_document(seen.failure if seen else None),
        "questions": triage.questions,
        "missing": [{"kind": each.kind, "name": each.name} for each in triage.missing],
        "shrunk": shrink_document(triage.shrunk) if isinstance(triage.shrunk, Shrunk) else None,
        "attempts": list(map(_attempt, triage.attempts)),
        "markdown": triage.verdict and reply(triage),
    }
