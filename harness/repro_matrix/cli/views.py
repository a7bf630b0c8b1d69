"""Shows what a workflow returned, as text and as JSON, and gives the exit status."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from rich.text import Text

from repro_matrix.backends.diagnosis import Diagnosis
from repro_matrix.cli.output import Output
from repro_matrix.packages.lockfile import Lock
from repro_matrix.reports.bisection import bisect_document, markdown
from repro_matrix.reports.documents import plan_document
from repro_matrix.results.documents import Document
from repro_matrix.search.outcome import Bisection
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.workflows import prepare
from repro_matrix.workflows.prepare import Prepared


def _versions(environment: Environment, lock: Lock | None) -> tuple[str, str]:
    """The Python and the packages that were named: as locked, or else as typed."""
    locked = lock.versions(environment) if lock else {}
    named = [f"{request.name} {locked.get(request.name, request.text)}" for request in environment.requests]
    more = [f"and {len(named) - 4} more"] if len(named) > 4 else []
    return lock.python if lock else environment.python.text, ", ".join(named[:4] + more)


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


def show_bisection(output: Output, bisection: Bisection) -> int:
    output.json(bisect_document(bisection))
    output.show(map(Text, markdown(bisection).splitlines()))
    return bisection.exit_status


def show_findings(output: Output, findings: Sequence[Diagnosis]) -> int:
    output.json({"findings": list(map(asdict, findings))})
    output.columns(
        [("part", "status", ""), *((f.name, f.status, " ".join(f.detail.split())) for f in findings)]
    )
    return 3 if any(finding.status == "problem" for finding in findings) else 0
