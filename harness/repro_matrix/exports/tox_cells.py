"""What tox can do with a cell, as the description that dockerfiles/export/tox_cell.py carries out."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from repro_matrix.backends.job import Assignment
from repro_matrix.devices.setup import without_gpus
from repro_matrix.exports.checks import checks_of
from repro_matrix.packages.lockfile import Lock, Package
from repro_matrix.spec.cell import Cell
from repro_matrix.spec.pytest_files import PYTEST_SETTINGS
from repro_matrix.spec.selector import Facts, any_matches


@dataclass(frozen=True)
class ToxCell:
    cell: Cell
    refusal: str = ""
    """Why tox cannot run it."""
    lock: Lock | None = None
    cases: Sequence[dict[str, Any]] = field(default_factory=list)
    left_out: Sequence[str] = ()
    """The checks that are expected to fail here. tox has no such verdict."""

    @property
    def packages(self) -> dict[str, Package]:
        return {**(self.lock.tooling or {}), **self.lock.packages} if self.lock else {}

    @property
    def description(self) -> dict[str, Any]:
        python = {"python": f"3.{self.lock.minor}"} if self.lock else {}
        return {
            "version": 1,
            "id": self.cell.id,
            "refusal": self.refusal,
            "versions": python | {name: package.version for name, package in self.packages.items()},
            "apt": self.cell.environment.apt,
            "cases": self.cases,
            "left_out": self.left_out,
        }


def refusal_of(cell: Cell) -> str:
    """What would make the tox environment something other than the cell that it is named for."""
    environment, device = cell.environment, cell.device
    reasons = {
        "it has no emulated GPU": device.emulated,
        "it cannot give a check its GPUs": device.is_real_gpu,
        "it cannot count logical CPUs": device.kind == "cpu" and device.count > 1,
        "it installs no conda packages": environment.conda,
        "it has no base image": environment.base,
        "it mounts no data": environment.data,
    }
    return next((reason for reason, applies in reasons.items() if applies), "")


def _rules(assignment: Assignment, facts: Facts) -> Iterator[tuple[str, bool]]:
    """Globs, each with whether the checks that it covers must pass. The first that covers one decides."""
    for glob, entry in assignment.case.settings.checks.items():
        applying = [expected for expected in entry.expect if any_matches(expected.when, facts)]
        if applying and glob not in assignment.omit:
            yield glob, not applying[0].fails


def _unsupported_check(assignment: Assignment, facts: Facts) -> str:
    """Why tox cannot judge one of the checks that must pass, if it cannot."""
    case = assignment.case
    for check in (check for check in checks_of(assignment)[0] if not case.expected(check, facts)):
        if check in case.settings.commands:
            return f"it runs no commands, and {case.id} has '{check}'. Leave that case out with --case"
        if any(entry.judges_output for entry in case.entries(check)):
            return f"it does not watch what {check} of {case.id} prints. Leave that case out with --case"
    return ""


def _case(assignment: Assignment, cell: Cell, facts: Facts, apart: list[Path], root: Path) -> dict[str, Any]:
    case, environment = assignment.case, cell.environment
    scripts, tests = ([f for f in files if not case.expected(f, facts)] for files in checks_of(assignment))
    is_lone_file = len(case.tests) == 1 and case.id == case.tests[0]
    together = case.settings.isolation == "case"
    return {
        "id": case.id,
        "folder": os.path.relpath(case.folder, root),
        "top": os.path.relpath(case.root, root),
        "env": without_gpus(cell.device, facts.packages).over({**environment.env, **case.settings.env}),
        "timeout": case.settings.timeout or environment.limits.timeout,
        "scripts": scripts,
        "tests": case.tests,
        "batches": [tests] if together and tests else [[file] for file in tests],
        "targets": case.tests if is_lone_file else case.targets,
        "configured": any(Path(name).name in PYTEST_SETTINGS for name in case.files),
        "apart": [os.path.relpath(path, case.folder) for path in apart],
        "only": assignment.only or ["*"],
        "rules": [*((glob, False) for glob in assignment.omit), *_rules(assignment, facts)],
    }


def tox_cell(
    cell: Cell, lock: Lock, facts: Facts, work: Sequence[Assignment], others: Sequence[Path], root: Path
) -> ToxCell:
    """`others` are the places of all the matrix's cases. Paths are written from `root`."""
    cases, left_out = [], []
    for assignment in work:
        case = assignment.case
        if refusal := _unsupported_check(assignment, facts):
            return ToxCell(cell, refusal)
        own = [case.folder.resolve() / name for name in case.tests]
        apart = [
            path
            for path in others
            if path.is_relative_to(case.folder.resolve()) and not any(f.is_relative_to(path) for f in own)
        ]
        cases.append(_case(assignment, cell, facts, apart, root))
        left_out += [f"{case.id} {glob}" for glob, passes in _rules(assignment, facts) if not passes]
    if lock.addressed:
        return ToxCell(cell, "it installs no package from git, a URL or a path")
    if not any(case["scripts"] or case["batches"] for case in cases):
        return ToxCell(cell, "all its checks are expected to fail, and tox has no such verdict")
    return ToxCell(cell, "", lock, cases, left_out)
