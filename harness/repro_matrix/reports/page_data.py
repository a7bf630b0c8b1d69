"""The results as the page's scripts read them (page/model.js). What results share is stored once."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

from repro_matrix.reports.digest import BY_URGENCY, legible, moment, new_failures, rate
from repro_matrix.results.check_result import CheckResult, Key, Tolerance, stretches
from repro_matrix.results.news import Change, Move
from repro_matrix.results.observation import Value
from repro_matrix.results.run_result import RunResult
from repro_matrix.results.verdict import Verdict

T = TypeVar("T", bound=Hashable)
MAX_NUMBERS = 6
MAX_RUNS = 30
DIGITS: dict[Verdict | None, str] = {None: " "} | {verdict: str(n) for n, verdict in enumerate(BY_URGENCY)}


class _Table(dict[T, int]):
    """Gives each distinct entry a number, when it is first looked up."""

    def __init__(self, show: Callable[[T], object] = lambda entry: entry) -> None:
        self._show = show

    def __missing__(self, entry: T) -> int:
        self[entry] = number = len(self)
        return number

    def entries(self) -> list[object]:
        return [_legible(self._show(entry)) for entry in self]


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


def _past(verdicts: tuple[Verdict | None, ...]) -> str:
    return "".join(DIGITS[verdict] for verdict in verdicts[-MAX_RUNS:])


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

    past_of = cache(_past)

    def change_of(key: Key) -> Hashable:
        kind, change = changes[key]
        cause = change.cause and (str(change.cause.culprit or ""), change.cause.evidence)
        return kind, change.before, change.since and moment(change.since), locks[tuple(change.moved)], cause

    def rows(stretch: Sequence[CheckResult]) -> Iterator[tuple[int, ...]]:
        first = stretch[0]
        cell, verdict = cells[first.cell], int(DIGITS[first.verdict])
        outcome = shared[first.reason, str(first.failure or ""), rate(first), first.reused]
        environment = shared[_environment(first)]
        values = tuple(  # a result with values is alone in its stretch
            (name, *_value(value, first.tolerances.get(name)), drifts.get((first.key, name)))
            for name, value in first.values.items()
        )
        for result in stretch:
            key = result.key
            log_start, log_end = _halves(result.log, "/")
            rerun_start, rerun_end = _halves(result.rerun, " --check ")
            yield (
                checks[result.case, result.check],
                cell,
                verdict,
                round(result.seconds * 1000),
                outcome,
                shared[result.output],
                environment,
                shared[past_of(tuple(report.timeline.verdicts.get(key, ())))],
                shared[change_of(key) if key in changes else None],
                shared[values],
                shared[log_start],
                shared[log_end],
                shared[rerun_start],
                shared[rerun_end],
            )

    results = [row for stretch in stretches(report.results) for row in rows(stretch)]
    moves = {cells[cell]: locks[tuple(moved)] for cell, moved in report.news.moves.items()}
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
