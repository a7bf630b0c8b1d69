"""The case.yaml of a saved reproduction."""

from typing import Any

from repro_matrix.issue.attempts import Reproduction
from repro_matrix.issue.outcome import Triage
from repro_matrix.issue.settle import NAME
from repro_matrix.results.likeness import stable_part
from repro_matrix.results.observation import Failure
from repro_matrix.spec.case import Case


def _fails(failure: Failure) -> dict[str, Any]:
    if failure.kind in ("timeout", "oom"):
        return {failure.kind: True}
    fields = {"type": failure.type, "signal": failure.signal, "message": stable_part(failure.message)}
    return {key: value for key, value in fields.items() if value}


def case_settings(triage: Triage, case: Case) -> dict[str, Any]:
    attempt, report = triage.conclusive, triage.reading.report
    assert attempt
    settings: dict[str, Any] = {"version": 1, "title": report.title, "source": report.url}
    settings |= {"timeout": case.settings.timeout, "values": case.settings.values}
    if attempt.verdict is not Reproduction.NOT_REPRODUCED:
        assert attempt.seen
        assert attempt.seen.failure
        failure, check = triage.reading.symptoms[0].failure, attempt.seen.check
        if attempt.verdict is Reproduction.REPRODUCED and attempt.seen.failure.kind == "exception":
            failure = attempt.seen.failure
        elif attempt.verdict is Reproduction.REPRODUCED:
            failure = next(s.failure for s in triage.reading.symptoms if s.shown_by(attempt.seen))
        expectation = {"when": {"environment": NAME}, "fails": _fails(failure)}
        settings["checks"] = {check.partition("[")[0]: {"expect": [expectation]}}
    return {key: value for key, value in settings.items() if value}
