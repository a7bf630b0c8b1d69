"""`repro replay`: run a bundle's checks from its locks, and compare with what it recorded."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from repro_matrix.agent.names import may_reach, selects
from repro_matrix.errors import BrokenError, ConfigError, UnavailableError
from repro_matrix.execution.logs import Run
from repro_matrix.execution.run import RunPlan, run_cells
from repro_matrix.exports.bundle import compare
from repro_matrix.exports.bundle.archive import open_bundle
from repro_matrix.exports.bundle.machine import describe_machine
from repro_matrix.exports.bundle.replaying import bundle_lab
from repro_matrix.exports.bundle.restore import Given, Grants, emulating, restore_cases, restore_cells
from repro_matrix.packages.network import Indexes
from repro_matrix.reports.replay import Replay, contents
from repro_matrix.results.verdict import NOT_CONCLUSIVE
from repro_matrix.session import Session, runtime_for_strangers
from repro_matrix.spec.adhoc import Adhoc
from repro_matrix.spec.case import Case
from repro_matrix.spec.matrix import Matrix
from repro_matrix.spec.selection import Filters, Selection, select_cases, select_cells
from repro_matrix.workflows.options import Options


def replay(path: Path, grants: Grants, filters: Filters, options: Options) -> Replay:
    store = options.store
    if grants.indexes:
        Indexes.expand(grants.indexes, "--index")  # or its slip would be laid at the bundle's door
    with open_bundle(path) as bundle, store.scratch() as unpacked:
        manifest = bundle.manifest
        given = _chosen(restore_cells(bundle, grants), filters, path)
        bundle.unpack(unpacked)
        cases = select_cases(restore_cases(bundle, unpacked), filters)
        runtime = runtime_for_strangers(options.runtime, store)
        from_image = manifest.offline and runtime == "docker"
        for each in {each.cell.environment.id: each for each in given}.values():
            options.monitor.note(contents(each, from_image=from_image))
        with bundle_lab(runtime, store, bundle, given, unpacked) as session:
            machine = describe_machine(session)
            given = [_on_a_device_here(session, each) for each in given]
            flags = [*["--network"] * grants.network, *Adhoc(indexes=grants.indexes).flags, *options.flags]
            selection = Selection([each.cell for each in given], machine.architecture)
            checks = filters.checks or manifest.checks
            command = ["repro", "replay", str(path), *flags]
            # A verdict is against the case, and would be misread as against the bundle.
            work = RunPlan(selection, cases, checks, store.root, command, summary=lambda _: "done")
            run = run_cells(session, work, options)
    if run.error and filters.checks:
        raise run.error
    for error in (result.observed.error for result in run.results):
        if from_image and isinstance(error, ConfigError):  # its image is damaged
            raise error
    matches = [match for each in given for match in _matches(each, run, cases, filters.checks)]
    differences = list(compare.outcome_differences(matches))
    for each in given:
        differences += compare.cell_differences(each, [r for r in run.results if r.cell == each.cell.id])
    differences += compare.machine_differences(manifest.machine, machine)
    return Replay(replace(run, error=None), matches, differences)


def _chosen(given: Sequence[Given], filters: Filters, path: Path) -> list[Given]:
    matrix = Matrix(path, tuple(each.cell for each in given), {}, (), {}, {})
    ids = {cell.id for cell in select_cells(matrix, filters, "linux-x86_64").cells}  # no selector reads it
    return [each for each in given if each.cell.id in ids]


def _on_a_device_here(session: Session, given: Given) -> Given:
    device = given.cell.device
    if device.kind == "cuda" and device.is_real_gpu:
        try:
            session.hardware.require(device)
        except (UnavailableError, BrokenError) as lack:
            session.store.monitor.note(f"{given.cell.id} runs on an emulated GPU here: {lack}.")
            return emulating(given)
    return given


def _matches(given: Given, run: Run, cases: Sequence[Case], only: Sequence[str]) -> Iterator[compare.Match]:
    def wanted(check: str, case: Case) -> bool:
        unimported = check in case.tests
        return any(selects(glob, check) or (unimported and may_reach(glob, check)) for glob in only or ["*"])

    for case in cases:
        results = [r for r in run.results if (r.cell, r.seen.case) == (given.cell.id, case.id)]
        for saved in given.saved.results:
            if saved.case == case.id and saved.verdict not in NOT_CONCLUSIVE and wanted(saved.check, case):
                yield compare.match(given, saved, results, case)
