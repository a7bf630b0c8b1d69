"""The news as JSON, and back. It points at results by cell, case and check."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from repro_matrix.results.check_result import CheckResult, Key
from repro_matrix.results.news import Cause, Change, Drift, Move, News
from repro_matrix.results.verdict import Verdict

KEY = ("cell", "case", "check")
LISTS = ("failures", "recoveries", "known")


def _change(change: Change) -> dict[str, Any]:
    return dict(zip(KEY, change.result.key, strict=True)) | {
        "verdict": change.result.verdict,
        "before": change.before,
        "since": change.since,
        "moved": [vars(move) for move in change.moved],
        "cause": change.cause and asdict(change.cause),
    }


def news_document(news: News) -> dict[str, Any]:
    return {
        "since": news.since,
        **{name: list(map(_change, getattr(news, name))) for name in LISTS},
        "releases": [vars(move) | {"cells": cells} for move, cells in news.releases.items()],
        "moved": {cell: [vars(move) for move in moves] for cell, moves in news.moves.items()},
        "drifts": [
            dict(zip(KEY, drift.result.key, strict=True)) | {"name": drift.name, "detail": drift.detail}
            for drift in news.drifts
        ],
    }


def _move(fields: Mapping[str, Any]) -> Move:
    before, after = (fields[side] and str(fields[side]) for side in ("before", "after"))
    return Move(str(fields["package"]), before, after)


def _cause(fields: Mapping[str, Any] | None) -> Cause | None:
    return Cause(fields["culprit"] and _move(fields["culprit"]), str(fields["evidence"])) if fields else None


def causes_in(document: Mapping[str, Any]) -> dict[Key, Cause | None]:
    changes = (*document["failures"], *document["known"])
    return {(each["cell"], each["case"], each["check"]): _cause(each["cause"]) for each in changes}


def news_from(document: Mapping[str, Any], results: Sequence[CheckResult]) -> News:
    """Raises KeyError, TypeError, AttributeError or ValueError if it is malformed."""
    by_key = {result.key: result for result in results}

    def result_of(fields: Mapping[str, Any]) -> CheckResult:
        return by_key[fields["cell"], fields["case"], fields["check"]]

    def change(fields: Mapping[str, Any]) -> Change:
        before, since = (
            fields["before"] and Verdict(fields["before"]),
            fields["since"] and str(fields["since"]),
        )
        return Change(
            result_of(fields), before, since, list(map(_move, fields["moved"])), _cause(fields["cause"])
        )

    failures, recoveries, known = (list(map(change, document[name])) for name in LISTS)
    return News(
        document["since"] and str(document["since"]),
        failures,
        recoveries,
        known,
        {_move(fields): list(map(str, fields["cells"])) for fields in document["releases"]},
        {cell: list(map(_move, moves)) for cell, moves in document["moved"].items()},
        [
            Drift(result_of(fields), str(fields["name"]), str(fields["detail"]))
            for fields in document["drifts"]
        ],
    )
