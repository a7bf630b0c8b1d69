"""`repro replay`: run a bundle's checks from its locks, and compare with what it recorded."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from repro_matrix.agent.names import may_reach, selects
from repro_matrix.errors import BrokenError, ConfigError, UnavailableError
from repro_matrix.execution.run import Run, RunPlan, run_cells
from repro_matrix.exports.bundle import compare
from repro_matrix.exports.bundle.archive import open_bundle
from repro_matrix.exports.bundle.projects import restore_sources
from repro_matrix.exports.bundle.record import RecordedCell, describe_machine
from repro_matrix.exports.bundle.restore import (
    Given,
    Grants,
    emulating,
    replay_options,
    restore_cases,
    restore_cells,
)
from repro_matrix.packages.locker import GivenLocks
from repro_matrix.packages.network import Indexes
from repro_matrix.reports.replay import Replay, contents
from repro_matrix.results.verdict import NOT_CONCLUSIVE
from repro_matrix.session import Session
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
        given = _chosen(restore_cells(bundle, grants, unpacked), filters, path)
        bundle.unpack(unpacked)
        cases = select_cases(restore_cases(bundle, unpacked), filters)
        environments = {each.cell.environment.id: each for each in given}
        locks = GivenLocks(
            {name: each.environment.lock for name, each in environments.items()},
            manifest.machine.architecture,
        )
        with options.session(locks, replay_options(bundle, given, unpacked)) as session:
            restore_sources(bundle, unpacked, store)
            from_image = manifest.offline and session.backend.images is not None
            for each in environments.values():
                options.monitor.note(contents(each, from_image=from_image))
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
    for error in (observed.error for observed in run.cells.values()):
        if from_image and isinstance(error, ConfigError):  # its image is damaged
            raise error
    ran = {r.cell for r in run.report.results if r.verdict not in NOT_CONCLUSIVE}
    is_whole = len(ran) == sum(len(environment.cells) for environment in manifest.environments)
    matches = [match for each in given for match in _matches(each, run, cases, filters.checks, is_whole)]
    differences = list(compare.outcome_differences(matches))
    for each in given:
        differences += compare.cell_differences(each, run.cells[each.cell.id])
    differences += compare.machine_differences(manifest.machine, machine)
    return Replay(run, matches, differences)


def _chosen(given: Sequence[Given], filters: Filters, path: Path) -> list[Given]:
    matrix = Matrix(path, tuple(each.cell for each in given), {}, (), {}, {})
    ids = {cell.id for cell in select_cells(matrix, filters, "linux-x86_64").cells}  # no selector reads it
    return [each for each in given if each.cell.id in ids]


def _on_a_device_here(session: Session, given: Given) -> Given:
    device = given.cell.device
    if device.kind == "cuda" and device.is_real_gpu:
        try:
            session.backend.require_device(device)
        except (UnavailableError, BrokenError) as lack:
            session.monitor.note(f"{given.cell.id} runs on an emulated GPU here: {lack}.")
            return emulating(given)
    return given


def _matches(
    given: Given, run: Run, cases: Sequence[Case], only: Sequence[str], is_whole: bool
) -> Iterator[compare.Match]:
    def wanted(check: str, case: Case) -> bool:
        unimported = check in case.tests
        return any(selects(glob, check) or (unimported and may_reach(glob, check)) for glob in only or ["*"])

    for case in cases:
        results = [r for r in run.report.results if (r.cell, r.case) == (given.cell.id, case.id)]
        here = RecordedCell(run.cells[given.cell.id], results)
        for saved in given.saved.results:
            if saved.case == case.id and saved.verdict not in NOT_CONCLUSIVE and wanted(saved.check, case):
                yield compare.match(given, saved, here, case, is_whole)
