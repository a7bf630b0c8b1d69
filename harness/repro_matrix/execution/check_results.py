"""Results as records: plain data, with a log's path and a command that reruns each."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from repro_matrix.agent.names import glob_matches
from repro_matrix.execution.judge import Result
from repro_matrix.execution.logs import RunFolder
from repro_matrix.results.check_result import CheckResult, DeviceSummary, Tolerance
from repro_matrix.results.verdict import Verdict
from repro_matrix.spec.case import Case

KEPT_OUTPUT = 8000


def records_of(
    results: Sequence[Result], cases: Sequence[Case], folder: RunFolder, command: Sequence[str]
) -> list[CheckResult]:
    """Of one cell. `command` starts its run again, before any filter."""
    by_id = {case.id: case for case in cases}
    packages = {result.with_pytest: result for result in results}
    shared = {with_pytest: result.packages for with_pytest, result in packages.items()}
    absolute = RunFolder(folder.path.absolute())
    return [
        _record(result, by_id[result.seen.case], shared[result.with_pytest], absolute.log_of(result), command)
        for result in results
    ]


def _tolerances(result: Result, case: Case) -> dict[str, Tolerance]:
    """The first entry that names a value wins."""
    return {
        name: Tolerance(entry.rtol, entry.atol)
        for name in result.seen.values
        for glob, entry in reversed(case.settings.tolerances.items())
        if glob_matches(glob, name)
    }


def _record(
    result: Result, case: Case, packages: Mapping[str, str], log: Path, command: Sequence[str]
) -> CheckResult:
    seen, observed, failure = result.seen, result.observed, result.seen.failure
    place, device, environment = observed.place, observed.cell.device, observed.cell.environment
    rerun = [*command, "--cell", result.cell, "--case", seen.case]
    rerun += [] if result.needs_company else ["--check", seen.check]
    requests = (environment.python, *environment.requests)
    return CheckResult(
        cell=result.cell,
        case=seen.case,
        check=seen.check,
        verdict=result.verdict,
        reason=result.reason,
        runtime=result.runtime,
        device=DeviceSummary(device.name, device.kind, device.count, device.emulated),
        failure=failure and failure.bare,
        seconds=seen.seconds,
        python=observed.installed.python if observed.installed else None,
        packages=packages,
        image=place.image if place else None,
        base=place.base if place else None,
        apt=place.apt if place else {},
        gpus=tuple(gpu.name for gpu in observed.gpus),
        log=str(log),
        output="" if result.verdict is Verdict.PASSED else seen.output[-KEPT_OUTPUT:],
        rerun=shlex.join(rerun),
        floating=tuple(request.name for request in requests if request.kind in ("latest", "series")),
        cell_failed=observed.error is not None and seen.problem == str(observed.error),
        runs=result.runs,
        surprises=result.surprises or int(result.is_surprise),
        values=seen.values,
        tolerances=_tolerances(result, case),
    )
