"""The case.yaml of a saved reproduction."""

import re
from itertools import groupby
from typing import Any

from repro_matrix.issue.attempts import Attempt, Reproduction
from repro_matrix.issue.outcome import Triage
from repro_matrix.issue.settle import NAME
from repro_matrix.issue.text.printed import NOISE
from repro_matrix.results.likeness import stable_part
from repro_matrix.results.observation import Failure, Observation
from repro_matrix.results.output import shows
from repro_matrix.spec.case import Case

MAX_LINES = 40


def _fails(failure: Failure) -> dict[str, Any]:
    if failure.kind in ("timeout", "oom"):
        return {failure.kind: True}
    if failure.kind == "output":
        return {"output": True}
    fields = {
        "warning": failure.kind == "warning",
        "type": failure.type,
        "signal": failure.signal,
        "message": stable_part(failure.message),
    }
    return {key: value for key, value in fields.items() if value}


def _healthy_run(triage: Triage, attempt: Attempt) -> Observation | None:
    """A run that was seen not to have the bug."""
    if attempt.verdict is Reproduction.NOT_REPRODUCED:
        return attempt.trial.probe.runs[0][0]
    remedy = triage.blamed and triage.blamed.remedy
    return remedy.trial.probe.runs[0][0] if remedy else None


def forbidding_entry(failure: Failure, healthy: Observation | None) -> dict[str, Any]:
    """What makes a check fail that would otherwise end well."""
    if failure.kind == "warning":
        fields = {"type": failure.type, "message": stable_part(failure.message)}
        return {"warnings": [{key: value for key, value in fields.items() if value}]}
    if failure.kind != "output":
        return {}
    # The wrong output may be a part of the right one, or be known only in the reporter's spelling.
    if healthy and (not failure.message or shows(healthy.output, failure.message)):
        return {"prints": [_steady_ending(healthy.printed)]}
    return {"never_prints": [_steady_ending(failure.message)]}


def _steady_ending(printed: str) -> str:
    """Its last lines, back to one that would differ in another run."""
    lines = [line.rstrip() for line in printed.splitlines()[-MAX_LINES:] if line.strip()]
    steady = [list(run) for varies, run in groupby(lines, _varies) if not varies]
    return "\n".join(steady[-1]) if steady else stable_part(printed)


def _varies(line: str) -> bool:
    return bool(NOISE.search(line[:300]) or re.search(r"0x[0-9a-f]{6}", line))


def _reported(triage: Triage, attempt: Attempt) -> Failure | None:
    """The failure that the case is about: in the run's own words, if the run showed it."""
    symptoms, seen = triage.reading.symptoms, attempt.seen
    if attempt.verdict is not Reproduction.REPRODUCED:
        value = symptoms[0].value
        if not value:
            return symptoms[0].failure
        if attempt.verdict is Reproduction.NOT_REPRODUCED:
            return Failure("output", "")
        return Failure("output", value.focus) if value.focus else None
    assert seen
    assert seen.failure
    if seen.failure.kind in ("exception", "output", "warning"):
        return seen.failure
    return next(symptom.failure for symptom in symptoms if symptom.shown_by(seen))


def case_settings(triage: Triage, case: Case) -> dict[str, Any]:
    attempt, report = triage.conclusive, triage.reading.report
    assert attempt
    settings: dict[str, Any] = {"version": 1, "title": report.title, "source": report.url}
    settings |= {"timeout": case.settings.timeout, "values": case.settings.values}
    settings["commands"] = case.settings.commands
    if failure := _reported(triage, attempt):
        entry = forbidding_entry(failure, _healthy_run(triage, attempt)) if case.programs else {}
        if attempt.verdict is not Reproduction.NOT_REPRODUCED:
            entry["expect"] = [{"when": {"environment": NAME}, "fails": _fails(failure)}]
        if entry:
            check = attempt.seen.check if attempt.seen else case.programs[0]
            settings["checks"] = {check.partition("[")[0]: entry}
    settings = {key: value for key, value in settings.items() if value}
    if case.commands and case.files:  # the command runs them, so they are no checks of their own
        settings["discover"] = False
    return settings
