"""Several results files as one run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from repro_matrix.errors import ConfigError
from repro_matrix.results.check_result import CheckResult, Key
from repro_matrix.results.news import Move, News
from repro_matrix.results.run_result import RunResult, Scope, finalize
from repro_matrix.store.store import content_key

MAX_NAMES = 12


def _missing(parts: Mapping[Path, RunResult]) -> str:
    """Which shards are. Raises if the files do not belong together."""
    shards = {path: part.shard for path, part in parts.items() if part.shard}
    if not shards:
        return ""
    first, example = next(iter(shards.items()))
    seen: dict[int, Path] = {}
    inputs: dict[str, tuple[str, Path]] = {}
    for path, part in parts.items():
        if not part.shard and not part.results:
            continue  # all that a shard wrote that could not start
        if not part.shard or (part.shard.plan, part.shard.count) != (example.plan, example.count):
            raise ConfigError(
                f"{path} and {first} are not shards of one run: the matrix, the code, the filters or N "
                "differ. Remove the stale file, and run its shard again."
            )
        for name, key in part.shard.inputs.items():
            other_key, other = inputs.setdefault(name, (key, path))
            if key != other_key:
                raise ConfigError(
                    f"{path} and {other} are not shards of one run: {name} differs. "
                    "Remove the stale file, and run its shard again with the same lock and data."
                )
        if seen.setdefault(part.shard.index, path) != path:
            name = f"{part.shard.index}/{example.count}"
            raise ConfigError(f"{path} and {seen[part.shard.index]} are both shard {name}. Keep one.")
    absent = [f"{index}/{example.count}" for index in range(1, example.count + 1) if index not in seen]
    if not absent:
        return ""
    listed = ", ".join(absent[:MAX_NAMES]) + ", ..." * (len(absent) > MAX_NAMES)
    subject = f"shards {listed} are" if len(absent) > 1 else f"shard {listed} is"
    return f"{subject} missing, so this is not the whole run. Run again with --shard {absent[0]}."


def _results(parts: Mapping[Path, RunResult]) -> list[CheckResult]:
    """In the order of a plain run."""
    origins: dict[Key, Path] = {}
    for path, part in parts.items():
        for result in part.results:
            if origins.setdefault(result.key, path) is not path:
                raise ConfigError(
                    f"{path} and {origins[result.key]} both have {result.check} on {result.cell}. "
                    "Give files whose cells differ."
                )
    shards = [part.shard for part in parts.values() if part.shard]
    order = {cell: n for shard in shards for cell, n in zip(shard.cells, shard.positions, strict=False)}
    return sorted((r for part in parts.values() for r in part.results), key=lambda r: order.get(r.cell, 0))


def _news(all_news: Sequence[News]) -> News:
    releases: dict[Move, list[str]] = {}
    for news in all_news:
        for move, cells in news.releases.items():
            releases.setdefault(move, []).extend(cells)
    return News(
        max(filter(None, (news.since for news in all_news)), default=None),
        [change for news in all_news for change in news.failures],
        [change for news in all_news for change in news.recoveries],
        [change for news in all_news for change in news.known],
        releases,
        {cell: moves for news in all_news for cell, moves in news.moves.items()},
        [drift for news in all_news for drift in news.drifts],
        [gone for news in all_news for gone in news.gone],
    )


def _scope(reports: Sequence[RunResult]) -> Scope | None:
    """The cells of all, if they chose their cases and checks alike."""
    scopes = [report.scope for report in reports if report.scope]
    scopes = [scope for scope in scopes if scope.arguments][:1] or scopes  # these mark the whole
    if not scopes or any((s.cases, s.checks) != (scopes[0].cases, scopes[0].checks) for s in scopes):
        return None
    return replace(scopes[0], cells=[cell for scope in scopes for cell in scope.cells])


def merged(parts: Mapping[Path, RunResult]) -> RunResult:
    reports = list(parts.values())
    errors = [_missing(parts), *(f"{path}: {part.error}" for path, part in parts.items() if part.error)]
    started = min(report.started for report in reports)
    stamp = started.translate(str.maketrans("T", "-", "-:Z"))
    busy = [report for report in reports if not report.shard or report.shard.cells] or reports
    return finalize(
        RunResult(
            f"{stamp}-{content_key(sorted(report.id for report in reports))[:8]}",
            started,
            _results(parts),
            2 if any(report.exit_status == 2 for report in reports) else 0,
            "\n".join(filter(None, errors)),
            _news([report.news for report in reports]),
            unsuited=[case for case in busy[0].unsuited if all(case in report.unsuited for report in busy)],
            strict=any(report.strict for report in reports),
            scope=_scope(reports),
        )
    )
