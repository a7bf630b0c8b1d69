"""The results as the page's scripts read them (page/model.js). What results share is stored once."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, TypeVar

from repro_matrix.reports.digest import BY_URGENCY, legible, moment, new_failures, rate
from repro_matrix.results.check_result import CheckResult, Key, Tolerance
from repro_matrix.results.news import Change, Move
from repro_matrix.results.observation import Value
from repro_matrix.results.run_result import RunResult
from repro_matrix.results.verdict import Verdict

T = TypeVar("T", bound=Hashable)
MAX_NUMBERS = 6
MAX_RUNS = 30
DIGITS: dict[Verdict | None, str] = {None: " "} | {verdict: str(n) for n, verdict in enumerate(BY_URGENCY)}


class _Table(Generic[T]):
    """Gives each distinct entry a number."""

    def __init__(self, show: Callable[[T], object] = lambda entry: entry) -> None:
        self._numbers: dict[T, int] = {}
        self._show = show

    def __call__(self, entry: T) -> int:
        return self._numbers.setdefault(entry, len(self._numbers))

    def entries(self) -> list[object]:
        return [_legible(self._show(entry)) for entry in self._numbers]


def _legible(entry: object) -> object:
    if isinstance(entry, tuple | list):
        return [_legible(part) for part in entry]
    return legible(entry) if isinstance(entry, str) else entry


def _moves(moves: Sequence[Move]) -> list[object]:
    return [(move.package, move.before, move.after) for move in moves]


def _halves(text: str, mark: str) -> tuple[str, str]:
    """A log's path, or a command: its start is shared in a case, and its end among the cells."""
    start, found, end = text.rpartition(mark)
    return start + found, end


def _value(value: Value, tolerance: Tolerance | None) -> tuple[str, str]:
    numbers = ", ".join(map(repr, value.numbers[:MAX_NUMBERS])) + ", …" * (len(value.numbers) > MAX_NUMBERS)
    shape = "\N{MULTIPLICATION SIGN}".join(map(str, value.shape))
    within = f"rtol {tolerance.rtol:g}, atol {tolerance.atol:g}" if tolerance else ""
    return f"[{numbers}] ({shape})" if value.shape else numbers, within


def _environment(result: CheckResult) -> tuple[tuple[str, str], ...]:
    facts = {
        "device": result.device.name + " (emulated: no CUDA kernel is run)" * result.device.emulated,
        "GPUs": ", ".join(result.gpus),
        "runtime": result.runtime,
        "image": result.image,
        "python": result.python,
    }
    return (*((name, fact) for name, fact in facts.items() if fact), *result.packages.items())


def _changes(report: RunResult) -> dict[Key, tuple[str, Change]]:
    kinds = {"recovered": report.news.recoveries, "known": report.news.known, "new": new_failures(report)}
    return {change.result.key: (kind, change) for kind, changes in kinds.items() for change in changes}


def page_data(report: RunResult) -> dict[str, Any]:
    cells, checks = _Table[str](), _Table[tuple[str, str]]()
    shared, locks = _Table[Hashable](), _Table[tuple[Move, ...]](_moves)
    changes = _changes(report)
    drifts = {(drift.result.key, drift.name): drift.detail for drift in report.news.drifts}

    def change_of(result: CheckResult) -> Hashable:
        if result.key not in changes:
            return None
        kind, change = changes[result.key]
        cause = change.cause and (str(change.cause.culprit or ""), change.cause.evidence)
        return kind, change.before, change.since and moment(change.since), locks(tuple(change.moved)), cause

    def row(result: CheckResult) -> list[int]:
        values = tuple(
            (name, *_value(value, result.tolerances.get(name)), drifts.get((result.key, name)))
            for name, value in result.values.items()
        )
        past = report.timeline.verdicts.get(result.key, ())[-MAX_RUNS:]
        details = (
            (result.reason, str(result.failure or ""), rate(result), result.reused),
            result.output,
            _environment(result),
            "".join(DIGITS[verdict] for verdict in past),
            change_of(result),
            values,
            *_halves(result.log, "/"),
            *_halves(result.rerun, " --check "),
        )
        place = checks((result.case, result.check)), cells(result.cell)
        return [*place, int(DIGITS[result.verdict]), round(result.seconds * 1000), *map(shared, details)]

    results = [row(result) for result in report.results]
    moves = {cells(cell): locks(tuple(moved)) for cell, moved in report.news.moves.items()}
    return {
        "compared": report.news.since is not None,
        "runs": [moment(run) for run in report.timeline.runs[-MAX_RUNS:]],
        "results": results,
        "moves": moves,
        "cells": cells.entries(),
        "checks": checks.entries(),
        "shared": shared.entries(),
        "locks": locks.entries(),
    }
