"""The JSON that commands write. Its names are a promise: add to them, but never rename one."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from repro_matrix.execution.run import Run
from repro_matrix.packages.lockfile import Lock
from repro_matrix.results.documents import Document, result_document
from repro_matrix.spec.cell import Cell


def plan_document(cells: Sequence[tuple[Cell, Lock | None]], shards: Mapping[str, str]) -> Document:
    """`shards` gives each cell's, where they were asked for."""
    names = sorted(set(shards.values()), key=lambda name: int(name.split("/")[0]))
    return ({"shards": names} if shards else {}) | {
        "cells": [
            {
                "id": cell.id,
                "environment": cell.environment.name,
                "python": cell.environment.python.text,
                "packages": {request.name: request.text for request in cell.environment.requests},
                "device": asdict(cell.device.summary),
                "locked": lock and {"python": lock.python, "packages": lock.versions(cell.environment)},
                **({"shard": shards[cell.id]} if shards else {}),
            }
            for cell, lock in cells
        ]
    }


def results_document(run: Run) -> Document:
    error = {"error": {"message": str(run.error)}} if run.error else {}
    return error | {"results": list(map(result_document, run.report.results))}
