"""Turns a cell's verdicts into results: plain data, each with a log and a command that reruns it."""

import shlex
from collections.abc import Sequence
from functools import partial
from typing import Any

from repro_matrix.agent.names import glob_matches
from repro_matrix.backends.prepared import EnvironmentInfo
from repro_matrix.execution.examine import Examined
from repro_matrix.execution.judge import Judged
from repro_matrix.execution.logs import RunFolder
from repro_matrix.execution.observe import CellObservation
from repro_matrix.results.check_result import CheckResult, Tolerance
from repro_matrix.results.verdict import Verdict
from repro_matrix.spec.case import Case

KEPT_OUTPUT = 8000


def log_results(
    examined: Examined, cases: Sequence[Case], runtime: str, folder: RunFolder, command: Sequence[str]
) -> list[CheckResult]:
    """Write one cell's logs, and return its results. `command` starts the run again, before any filter."""
    by_id = {case.id: case for case in cases}
    examples = {judged.with_pytest: judged for judged in examined.results}
    packages = {with_pytest: judged.packages for with_pytest, judged in examples.items()}
    of_cell = partial(CheckResult, runtime=runtime, **_about(examined.observed))
    results = []
    for judged in examined.results:
        seen, cell = judged.seen, examined.observed.cell.id
        result = of_cell(
            case=seen.case,
            check=seen.check,
            verdict=judged.verdict,
            reason=judged.reason,
            failure=seen.failure,
            later_failures=seen.later_failures,
            seconds=seen.seconds,
            packages=packages[judged.with_pytest],
            log=str(folder.log_of((cell, seen.case, seen.check))),
            output="" if judged.verdict is Verdict.PASSED else seen.output[-KEPT_OUTPUT:],
            rerun=shlex.join([*command, "--cell", cell, *_filters(judged), *_arguments(by_id[seen.case])]),
            cell_failed=seen.cell_failed,
            runs=judged.runs,
            surprises=judged.surprises or int(judged.is_surprise),
            values=seen.values,
            tolerances=_tolerances(judged, by_id[seen.case]),
            needs_company=judged.needs_company,
            steady_numbers=judged.steady_numbers,
            missing_imports=seen.missing_imports,
            uncollected=seen.uncollected,
            accepted=(cell, seen.check) in by_id[seen.case].accepted,
        )
        crash = [str(seen.failure)] if seen.failure and seen.failure.kind != "exception" else []
        folder.write_log(result, "\n".join([seen.output, *crash, ""]))
        results.append(result)
    return results


def _tolerances(result: Judged, case: Case) -> dict[str, Tolerance]:
    """The first entry that names a value wins."""
    return {
        name: Tolerance(entry.rtol, entry.atol)
        for name in result.seen.values
        for glob, entry in reversed(case.settings.tolerances.items())
        if glob_matches(glob, name)
    }


def _arguments(case: Case) -> list[str]:
    return ["--", *case.pytest_arguments] if case.pytest_arguments else []


def _filters(judged: Judged) -> list[str]:
    """The flags that choose no more of the cell than it takes to see this again."""
    if judged.seen.cell_failed:
        return []
    case = ["--case", judged.seen.case]
    return case if judged.needs_company else [*case, "--check", judged.seen.check]


def _about(observed: CellObservation) -> dict[str, Any]:
    """The fields that all of a cell's results share."""
    info, environment = observed.info or EnvironmentInfo(), observed.cell.environment
    requests = (environment.python, *environment.requests)
    return {
        "cell": observed.cell.id,
        "device": observed.cell.device.summary,
        "python": observed.installed.python if observed.installed else None,
        "left_out": tuple(observed.installed.left_out) if observed.installed else (),
        "image": info.image,
        "base": info.base,
        "apt": info.apt,
        "caveats": info.caveats,
        "gpus": tuple(gpu.name for gpu in observed.gpus),
        "floating": tuple(request.name for request in requests if request.kind in ("latest", "series")),
    }
