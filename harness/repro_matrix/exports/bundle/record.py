"""A run's results as a manifest."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

from more_itertools import map_reduce
from pydantic import ValidationError

from repro_matrix.backends.layout import PREFIX
from repro_matrix.errors import ConfigError
from repro_matrix.execution.observe import CellObservation
from repro_matrix.execution.run import Run
from repro_matrix.exports.bundle.manifest import VERSION, Found, Machine, Manifest, explain
from repro_matrix.exports.bundle.projects import Carried, executables, saved_project
from repro_matrix.results.check_result import CheckResult
from repro_matrix.results.documents import failure_document
from repro_matrix.results.verdict import NOT_CONCLUSIVE
from repro_matrix.session import Session
from repro_matrix.spec.case import Case

MAX_MESSAGE = 20_000
Fields = dict[str, object]


@dataclass(frozen=True)
class RecordedCell:
    observed: CellObservation
    results: Sequence[CheckResult]


def by_environment(run: Run) -> list[list[RecordedCell]]:
    """The cells to hand over, by environment. One in which no check passed or failed is left out."""
    cells = [
        RecordedCell(run.cells[cell], results)
        for cell, results in map_reduce(run.report.results, lambda result: result.cell).items()
        if any(result.verdict not in NOT_CONCLUSIVE for result in results)
    ]
    return list(map_reduce(cells, lambda cell: cell.observed.cell.environment.id).values())


def describe_machine(session: Session) -> Machine:
    """Where the checks run."""
    facts = asdict(session.backend.machine())
    return Machine(
        architecture=session.require_platform(),
        runtime=session.backend.name,
        tool=version("repro-matrix"),
        **facts,
    )


def found_in(observed: CellObservation) -> Found | None:
    installed, info = observed.installed, observed.info
    if not (installed and info):
        return None
    packages = dict(sorted({**installed.tooling, **installed.versions(observed.cell.environment)}.items()))
    # Not validated: in a replay, this is a stranger's image speaking.
    return Found.model_construct(
        python=installed.python, packages=packages, base=info.base, apt=dict(info.apt)
    )


def top_of(case: Case) -> str:
    """A folder's name may be a package's. But a lone script's is as likely to be its owner's."""
    is_lone = case.id in case.files and "__init__.py" not in case.files
    return "case" if is_lone else case.root.resolve().name or "case"


def _portable(message: str, session: Session, observed: CellObservation, case: Case) -> str:
    """A message may name this machine's folders."""
    copy = rf"(/repro-\w+/case/){re.escape(case.root.resolve().name)}(?![\w-])"
    message = re.sub(copy, lambda found: found[1] + top_of(case), message)
    if observed.info and not session.backend.features.hides_files:
        for folder, stand_in in (
            (observed.info.prefix, PREFIX),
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
        "executable": executables(case.root, case.files),
        "scripts": case.scripts,
        "tests": case.tests,
        "settings": case.settings,
        "project": case.project,
        "targets": case.targets if case.project else None,
    }


def _cell(session: Session, cell: RecordedCell, cases: Mapping[str, Case]) -> Fields:
    def saved(result: CheckResult) -> Fields:
        failure = failure_document(result.failure)
        if failure:
            failure["message"] = _portable(failure["message"], session, cell.observed, cases[result.case])
        return {"case": result.case, "check": result.check, "verdict": result.verdict, "failure": failure}

    gpus = cell.observed.gpus
    return {
        "device": asdict(cell.observed.cell.device),
        "gpus": [{"name": g.name, "memory": g.memory or None, "capability": g.capability} for g in gpus],
        "results": list(map(saved, cell.results)),
    }


def _environment(
    session: Session, cells: Sequence[RecordedCell], cases: Mapping[str, Case], carried: Carried
) -> Fields:
    observed = cells[0].observed
    environment = observed.cell.environment
    return {
        "name": environment.name,
        "python": environment.python.text,
        "packages": [
            {"name": r.name, "version": r.text, "marker": r.marker, "addressed": bool(r.address)}
            for r in environment.packages
        ],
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
        "resolution": environment.resolution,
        "projects": carried.add(environment, session),
        "lock": session.lock(environment),
        "found": found_in(observed),
        "cells": [_cell(session, cell, cases) for cell in cells],
    }


def record(
    session: Session,
    groups: Sequence[Sequence[RecordedCell]],
    cases: Sequence[Case],
    checks: Sequence[str],
    carried: Carried,
) -> Manifest:
    """It adds the environments' projects and sources to `carried`."""
    by_id = {case.id: case for case in cases}
    try:
        return Manifest.model_validate(
            {
                "version": VERSION,
                "machine": describe_machine(session),
                "checks": checks,
                "cases": [_case(case) for case in cases],
                "environments": [_environment(session, cells, by_id, carried) for cells in groups],
                "projects": list(map(saved_project, carried.projects.values())),
                "sources": {sha256: path.name for sha256, path in carried.sources.items()},
            }
        )
    except ValidationError as invalid:
        raise ConfigError(f"a bundle cannot hold this: {explain(invalid)}. Rename or remove it.") from invalid
