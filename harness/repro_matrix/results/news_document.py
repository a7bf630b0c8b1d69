"""The news as JSON, and back. It points at results by cell, case and check."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from pydantic import BaseModel, Field

from repro_matrix.results.check_result import CheckResult, Key
from repro_matrix.results.news import Cause, Change, Drift, Gone, Move, News
from repro_matrix.results.verdict import Verdict

KEY = ("cell", "case", "check")
LISTS = ("failures", "recoveries", "known")


def _change(change: Change) -> dict[str, Any]:
    return dict(zip(KEY, change.result.key, strict=True)) | {
        "verdict": change.result.verdict,
        "before": change.before,
        "since": change.since,
        "moved": [vars(move) for move in change.moved],
        "good_commit": change.good_commit,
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
        "gone": [vars(gone) for gone in news.gone],
    }


class _Pointer(BaseModel, defer_build=True):
    cell: str
    case: str
    check: str

    @property
    def key(self) -> Key:
        return self.cell, self.case, self.check


class _Change(_Pointer):
    before: Verdict | None
    since: str | None
    moved: list[Move]
    cause: Cause | None
    good_commit: str | None = None


class _Drift(_Pointer):
    name: str
    detail: str


@dataclass(frozen=True)
class _Release(Move):
    cells: list[str]


class StoredNews(BaseModel, defer_build=True):
    """The news as a results file or the history holds it."""

    since: str | None
    failures: list[_Change]
    recoveries: list[_Change]
    known: list[_Change]
    releases: list[_Release]
    moved: dict[str, list[Move]]
    drifts: list[_Drift]
    gone: list[Gone] = Field(default_factory=list)

    def causes(self) -> dict[Key, Cause | None]:
        return {change.key: change.cause for change in (*self.failures, *self.known)}

    def about(self, results: Sequence[CheckResult]) -> News:
        """Raises KeyError if it points at a result that is not among these."""
        by_key = {result.key: result for result in results}
        failures, recoveries, known = (
            [Change(by_key[c.key], c.before, c.since, c.moved, c.cause, c.good_commit) for c in changes]
            for changes in (self.failures, self.recoveries, self.known)
        )
        releases = {Move(r.package, r.before, r.after): r.cells for r in self.releases}
        drifts = [Drift(by_key[drift.key], drift.name, drift.detail) for drift in self.drifts]
        return News(self.since, failures, recoveries, known, releases, self.moved, drifts, self.gone)
