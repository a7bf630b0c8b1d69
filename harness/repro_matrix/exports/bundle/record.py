"""A run's results as a manifest."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from pydantic import ValidationError

from repro_matrix.backends.layout import PREFIX
from repro_matrix.errors import ConfigError
from repro_matrix.execution.judge import Result
from repro_matrix.execution.observe import CellObservation
from repro_matrix.exports.bundle.machine import describe_machine
from repro_matrix.exports.bundle.manifest import VERSION, Found, Manifest, explain
from repro_matrix.results.verdict import NOT_CONCLUSIVE
from repro_matrix.session import Session
from repro_matrix.spec.case import Case

MAX_MESSAGE = 20_000
Fields = dict[str, object]


def found_in(observed: CellObservation) -> Found | None:
    installed, place = observed.installed, observed.place
    if not (installed and place):
        return None
    packages = dict(sorted({**installed.tooling, **installed.versions(observed.cell.environment)}.items()))
    # Not validated: in a replay, this is a stranger's image speaking.
    return Found.model_construct(
        python=installed.python, packages=packages, base=place.base, apt=dict(place.apt)
    )


def top_of(case: Case) -> str:
    """A folder's name may be a package's. But a lone script's is as likely to be its owner's."""
    is_lone = case.id in case.files and "__init__.py" not in case.files
    return "case" if is_lone else case.root.resolve().name or "case"


def _portable(message: str, session: Session, observed: CellObservation, case: Case) -> str:
    """A message may name this machine's folders."""
    copy = rf"(/repro-\w+/case/){re.escape(case.root.resolve().name)}(?![\w-])"
    message = re.sub(copy, lambda found: found[1] + top_of(case), message)
    if session.runtime.name != "docker" and observed.place:
        for folder, stand_in in (
            (observed.place.prefix, PREFIX),
            (session.store.root, "/store"),
            (Path.cwd(), "/project"),
            (tempfile.gettempdir(), "/tmp"),
            (Path.home(), "/home/repro"),
        ):
            if len(Path(folder).parts) > 1:
                message = re.sub(rf"(?<![\w.-]){re.escape(str(folder))}(?![\w-])", stand_in, message)
    return message[:MAX_MESSAGE]


def _case(case: Case) -> Fields:
    return {
        "id": case.id,
        "top": top_of(case),
        "folder": case.folder.relative_to(case.root).as_posix() if case.folder != case.root else None,
        "files": case.files,
        "executable": [name for name in case.files if (case.root / name).stat().st_mode & 0o100],
        "scripts": case.scripts,
        "tests": case.tests,
        "settings": case.settings,
    }


def _result(session: Session, result: Result, case: Case) -> Fields:
    seen, failure = result.seen, result.seen.failure
    saved = failure and asdict(
        replace(failure, message=_portable(failure.message, session, result.observed, case))
    )
    return {"case": seen.case, "check": seen.check, "verdict": result.verdict, "failure": saved}


def _cell(session: Session, results: Sequence[Result], cases: Mapping[str, Case]) -> Fields:
    observed = results[0].observed
    return {
        "device": asdict(observed.cell.device),
        "gpus": [
            {"name": g.name, "memory": g.memory or None, "capability": g.capability} for g in observed.gpus
        ],
        "results": [_result(session, result, cases[result.seen.case]) for result in results],
    }


def _environment(session: Session, cells: Sequence[Sequence[Result]], cases: Mapping[str, Case]) -> Fields:
    observed = cells[0][0].observed
    environment = observed.cell.environment
    return {
        "name": environment.name,
        "python": environment.python.text,
        "packages": [{"name": r.name, "version": r.text, "marker": r.marker} for r in environment.packages],
        "conda": [{"name": r.name, "version": r.text} for r in environment.conda],
        "axes": environment.axes,
        "apt": environment.apt,
        "base": environment.base,
        "env": environment.env,
        "limits": dict(environment.limits),
        "used": {
            "index": bool(environment.index),
            "network": environment.network,
            "data": list(environment.data),
        },
        "lock": session.lock(environment),
        "found": found_in(observed),
        "cells": [_cell(session, results, cases) for results in cells],
    }


def by_environment(results: Sequence[Result]) -> list[list[list[Result]]]:
    """By environment, then by cell. A cell in which no check came to an outcome has nothing to hand over."""
    settled = {result.cell for result in results if result.verdict not in NOT_CONCLUSIVE}
    groups: dict[str, dict[str, list[Result]]] = {}
    for result in results:
        if result.cell in settled:
            groups.setdefault(result.observed.cell.environment.id, {}).setdefault(result.cell, []).append(
                result
            )
    return [list(cells.values()) for cells in groups.values()]


def record(
    session: Session,
    groups: Sequence[Sequence[Sequence[Result]]],
    cases: Sequence[Case],
    checks: Sequence[str],
) -> Manifest:
    by_id = {case.id: case for case in cases}
    try:
        return Manifest.model_validate(
            {
                "version": VERSION,
                "machine": describe_machine(session),
                "checks": checks,
                "cases": [_case(case) for case in cases],
                "environments": [_environment(session, cells, by_id) for cells in groups],
            }
        )
    except ValidationError as invalid:
        raise ConfigError(f"a bundle cannot hold this: {explain(invalid)}. Rename or remove it.") from invalid
