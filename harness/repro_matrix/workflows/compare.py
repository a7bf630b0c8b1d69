"""`repro compare`: run checks on real hardware and on an emulated GPU like it, and pair the results."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from repro_matrix.errors import BrokenError, ConfigError, UnavailableError
from repro_matrix.execution.run import run_cells
from repro_matrix.results.agreement import Comparison, compare
from repro_matrix.results.run_result import RunResult
from repro_matrix.session import Session
from repro_matrix.spec.adhoc import Adhoc
from repro_matrix.spec.cell import Cell
from repro_matrix.spec.device import Device
from repro_matrix.spec.selection import Filters
from repro_matrix.workflows.options import Options
from repro_matrix.workflows.try_ import open_adhoc, raise_if_mistaken

DEFAULT_DEVICES = ("cuda", "cuda-x2")
"""The second is used only where there are two GPUs."""


@dataclass(frozen=True)
class Compared:
    run: RunResult
    comparisons: list[Comparison]


def _twin(session: Session, device: Device) -> Device:
    """An emulated device with the real one's count, memory and capability. Raises UnavailableError."""
    if device.emulated or device.kind == "rocm" or not device.count:
        raise ConfigError(
            f"--device {device.name}: an emulated GPU cannot be compared with it. "
            "Name real NVIDIA GPUs, such as cuda or cuda-x2, or else cpu."
        )
    twin = Device(f"{device.name}-emulated", "cuda", device.count, emulated=True)
    session.backend.require_device(twin)
    gpus = session.backend.require_device(device)
    return replace(twin, memory=gpus[0].memory, capability=gpus[0].capability) if gpus else twin


def compare_with_hardware(target: Path, adhoc: Adhoc, filters: Filters, options: Options) -> Compared:
    optional = () if adhoc.devices else DEFAULT_DEVICES[1:]
    on_devices = replace(adhoc, devices=adhoc.devices or DEFAULT_DEVICES)
    with open_adhoc(target, on_devices, filters, options) as (session, plan):
        cells, twins = [], {}
        for cell in plan.selection.cells:
            try:
                twin = Cell(cell.environment, _twin(session, cell.device))
            except UnavailableError as lack:
                if cell.device.name in optional:
                    continue
                raise BrokenError(
                    f"nothing can be compared here: {lack}. Use an x86-64 Linux machine with an NVIDIA GPU, "
                    "or compare with the CPU: --device cpu"
                ) from lack
            cells += [cell, twin]
            twins[cell.id] = twin.id
        run = run_cells(session, replace(plan, selection=replace(plan.selection, cells=cells)), options)
    raise_if_mistaken(run)
    if run.error:
        raise run.error
    ignoring_values = {case.id for case in plan.cases if case.ignores_values}
    # A twin has no name that `--cell` could choose, so its command reruns the pair.
    real_cells = {twin: real for real, twin in twins.items()}
    command = ["repro", "compare", str(target), *adhoc.flags, *options.flags]
    results = [
        replace(r, rerun=shlex.join([*command, "--cell", real_cells.get(r.cell, r.cell), "--case", r.case]))
        for r in run.report.results
    ]
    return Compared(replace(run.report, results=results), list(compare(results, twins, ignoring_values)))
