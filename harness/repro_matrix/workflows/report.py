"""`repro report`: the last run again, or the files of several as one."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from repro_matrix.errors import ConfigError
from repro_matrix.execution.logs import RESULTS, UNFINISHED, RunFolder
from repro_matrix.history.record import compared, folder_of, is_overtaken, recorded, with_timeline
from repro_matrix.monitor import Monitor
from repro_matrix.reports.merge import merged
from repro_matrix.reports.results_file import read_report
from repro_matrix.results.run_result import RunResult, timestamp

ONE_NIGHT = timedelta(hours=12)


def report(sources: Sequence[Path], matrix: Path, monitor: Monitor) -> RunResult:
    folder = folder_of(matrix)
    parts = _read(sources or [last_run(folder)])
    sharded = any(part.shard for part in parts.values())
    if len(parts) == 1 and not sharded:
        ((path, only),) = parts.items()
        return with_timeline(replace(only, folder=None if sources else path.parent), folder)
    whole = merged(parts)
    if not sharded:
        return whole
    starts = sorted(datetime.fromisoformat(part.started) for part in parts.values())
    if starts[-1] - starts[0] > ONE_NIGHT:
        monitor.note(f"These shards began from {whole.started} to {timestamp(starts[-1])}. Is one left over?")
    if whole.error:  # a part is not added, or the whole would later be compared with it
        return replace(whole, news=compared(whole, folder))
    if is_overtaken(whole, timestamp(starts[-1]), folder):
        monitor.note("The history has a later run, so this one is not added to it.")
        return whole
    kept = RunFolder.create(folder, starts[-1])  # first, since a fresh checkout has no folder for the history
    whole = recorded(replace(whole, results=list(map(kept.with_final_log, whole.results))), folder, monitor)
    kept.save(whole)
    return whole


def last_run(folder: Path) -> Path:
    """The results file of the run that began last, even if it has not finished."""
    found = [path for name in (RESULTS, UNFINISHED) for path in folder.glob(f"runs/*/{name}")]
    if not found:
        raise ConfigError(f"{folder}: no run is here. Type `repro run`, or name its --json file.")
    return max(found, key=lambda path: (path.parent.name.split("-")[:2], path.stat().st_mtime_ns))


def _read(sources: Sequence[Path]) -> dict[Path, RunResult]:
    """A folder stands for every JSON file below it. A copy of a file counts once."""
    parts: dict[str, tuple[Path, RunResult]] = {}
    for source in sources:
        paths = sorted(source.rglob("*.json")) if source.is_dir() else [source]
        if not paths:
            raise ConfigError(f"{source}: holds no .json file. Put there what `repro run --json` wrote.")
        for path in paths:
            part = read_report(path)
            parts.setdefault(part.id, (path, part))
    return dict(parts.values())
