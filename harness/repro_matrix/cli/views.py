"""Shows the cells of `plan`, and the environments of `lock` and `build`, as text and as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from repro_matrix.cli.output import Output
from repro_matrix.errors import listed
from repro_matrix.packages.lockfile import Lock
from repro_matrix.results.documents import Document
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.workflows import prepare
from repro_matrix.workflows.prepare import Prepared


def _versions(environment: Environment, lock: Lock | None) -> tuple[str, str]:
    """The Python and the packages that were named: as locked, or else as typed."""
    locked = lock.versions(environment) if lock else {}
    named = [f"{request.name} {locked.get(request.name, request.text)}" for request in environment.requests]
    return lock.python if lock else environment.python.text, listed(named, 4)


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


def show_plan(output: Output, cells: Sequence[tuple[Cell, Lock | None]], shards: Mapping[str, str]) -> int:
    rows = [(cell.id, "yes" if lock else "no", *_versions(cell.environment, lock)) for cell, lock in cells]
    output.json(plan_document(cells, shards))
    heading = ("cell", "locked", "python", "packages")
    output.columns(
        [("shard", *heading), *((shards[row[0]], *row) for row in rows)] if shards else [heading, *rows]
    )
    return 0


def _prepared_document(item: Prepared) -> Document:
    return {
        "id": item.environment.id,
        "platform": item.platform,
        "status": item.status,
        "reason": str(item.error or ""),
        "python": item.lock and item.lock.python,
        "packages": item.lock.versions(item.environment) if item.lock else {},
        "image": item.info and item.info.image,
    }


def show_prepared(output: Output, prepared: Sequence[Prepared]) -> int:
    rows = []
    for item in prepared:
        python, packages = _versions(item.environment, item.lock)
        made = item.info and (item.info.image or item.info.prefix)
        detail = str(item.error) if item.status == "skipped" else made or packages
        rows.append((item.environment.id, item.platform, item.status, python, detail))
    problems = list(dict.fromkeys(str(item.error) for item in prepared if item.status == "broken"))
    error = {"error": {"message": "\n".join(problems)}} if problems else {}
    output.json(error | {"environments": list(map(_prepared_document, prepared))})
    output.columns([("environment", "platform", "status", "python", ""), *rows])
    for problem in problems:
        output.complain(problem)
    return prepare.exit_status(prepared)
