"""The JSON that commands write. Its names are a promise: add to them, but never rename one."""

import json
from collections.abc import Sequence
from typing import Any

from repro_matrix.environments.lockfile import Lock
from repro_matrix.execution.results import Result
from repro_matrix.outcomes.observation import Failure
from repro_matrix.reports.run_folder import Run
from repro_matrix.spec.cell import Cell
from repro_matrix.spec.device import Device

Document = dict[str, Any]


def dumps(document: Document) -> str:
    return json.dumps({"schema": 1, **document}, indent=2) + "\n"


def device_document(device: Device) -> Document:
    return {"name": device.name, "kind": device.kind, "count": device.count, "emulated": device.emulated}


def plan_document(cells: Sequence[tuple[Cell, Lock | None]]) -> Document:
    return {
        "cells": [
            {
                "id": cell.id,
                "environment": cell.environment.name,
                "python": cell.environment.python.text,
                "packages": {request.name: request.text for request in cell.environment.requests},
                "device": device_document(cell.device),
                "locked": lock and {"python": lock.python, "packages": lock.versions(cell.environment)},
            }
            for cell, lock in cells
        ]
    }


def failure_document(failure: Failure | None) -> Document | None:
    if failure is None:
        return None
    return {"kind": failure.kind, "type": failure.type, "message": failure.message, "signal": failure.signal}


def _result(run: Run, result: Result) -> Document:
    seen, place, installed = result.seen, result.visit.place, result.visit.installed
    return {
        "cell": result.cell,
        "case": seen.case,
        "check": seen.check,
        "verdict": result.verdict,
        "reason": result.reason,
        "runtime": result.runtime,
        "image": place and place.image,
        "base": place and place.base,
        "apt": dict(place.apt) if place else {},
        "seconds": seen.seconds,
        "python": installed and installed.python,
        "packages": result.packages,
        "device": device_document(result.visit.cell.device),
        "gpus": [gpu.name for gpu in result.visit.gpus],
        "failure": failure_document(seen.failure),
        "log": str(run.folder.log_of(result).absolute()),
        "rerun": run.rerun(result),
    }


def run_document(run: Run) -> Document:
    error = {"error": {"message": str(run.error)}} if run.error else {}
    return error | {"results": [_result(run, result) for result in run.results]}
