"""`repro bisect`: the releases between which a check broke, or was fixed."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from repro_matrix.errors import ConfigError
from repro_matrix.frameworks import family_of
from repro_matrix.search import ends
from repro_matrix.search.bisector import Bisector
from repro_matrix.search.confirm import Side, confirm
from repro_matrix.search.criterion import Learner
from repro_matrix.search.outcome import Bisection
from repro_matrix.search.output import RUNS, printing_case, search_output
from repro_matrix.search.probes import Prober
from repro_matrix.search.releases import ReleaseAxis, read_releases
from repro_matrix.spec.adhoc import Adhoc
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.spec.request import Request, line_request
from repro_matrix.spec.selection import Filters, select_cases, select_cells
from repro_matrix.spec.target import cases_at
from repro_matrix.system.machine import Platform
from repro_matrix.system.threads import in_parallel
from repro_matrix.workflows.options import Options


@dataclass(frozen=True)
class BisectOptions:
    package: str
    good: str | None = None
    bad: str | None = None
    scan: bool = False
    pre: bool = False
    matches: Sequence[str] = ()
    repeat: int = 1
    output: bool = False


def bisect(target: Path, asked: BisectOptions, adhoc: Adhoc, filters: Filters, options: Options) -> Bisection:
    cases = adhoc.with_timeout(select_cases(cases_at(target, "repro bisect"), filters))
    if asked.output:
        _check_output_flags(asked)
        cases, asked = [printing_case(cases, filters.checks)], replace(asked, repeat=max(asked.repeat, RUNS))
    with options.session() as session:
        session.require_installs("bisect releases")
        platform = session.require_platform()
        cells = select_cells(adhoc.matrix(), filters, platform).cells
        subject = _subject(asked.package, adhoc, cells)
        cell = _one_cell(cells, subject, cases, platform)
        prober = Prober(session, cell.device, cases, filters.checks, asked.repeat, options.workers)
        start = Adhoc(python="auto" if subject.name == "python" else None).over(cell.environment)
        replay = partial(_replay, target, adhoc, filters, subject, cell)

        def environment_of(version: str) -> Environment:
            return replace(_pinned(Adhoc(), subject, version).over(start), axes=(subject.name,))

        def run(_: None) -> Bisection:
            session.backend.require_device(cell.device)
            given = [end for end in (asked.good, asked.bad) if end]
            with options.monitor.step(f"list the releases of {subject.name}"):
                axis = read_releases(subject, start, given, asked.pre, session, environment_of)
            good, bad = _positions(axis, asked)
            output = None
            if asked.output and bad is not None:
                output = search_output(axis, prober, good, bad, scan=asked.scan)
                bisector, refusal = output.bisector, output.refusal
            else:
                bisector = Bisector(axis, prober, Learner(cases, asked.matches))
                hints = _hints(axis, cells)
                refusal = (
                    ends.scan(bisector, good, bad) if asked.scan else ends.search(bisector, good, bad, hints)
                )
            findings = [] if refusal else [confirm(bisector, boundary) for boundary in bisector.boundaries]
            example = bisector.criterion.example if bisector.criterion else None
            example = findings[0].bad.judgement.seen if findings and not output else example
            return Bisection(subject.name, str(target), example, findings, refusal, bisector, replay, output)

        return in_parallel(run, [None], 1, options.monitor)[0]


def _replay(target: Path, adhoc: Adhoc, filters: Filters, subject: Request, cell: Cell, side: Side) -> str:
    as_of = side.trial.environment.as_of
    flags = replace(
        adhoc,
        python=adhoc.python or f"3.{side.lock.minor}",
        as_of=adhoc.as_of if as_of == cell.environment.as_of else as_of,
        devices=[cell.device.name] if adhoc.environment or cell.device.name != "cpu" else [],
    )
    words = ["repro", "try", str(target), *_pinned(flags, subject, side.release.version).flags]
    for flag, globs in (("--case", filters.cases), ("--check", filters.checks)):
        words += [word for glob in globs for word in (flag, glob)]
    return shlex.join(words)


def _check_output_flags(asked: BisectOptions) -> None:
    if not asked.bad:
        raise ConfigError("--output needs --bad, the release that prints the wrong thing. Add it.")
    if asked.matches:
        raise ConfigError("--match chooses a failure, and --output compares runs that do not fail. Drop one.")


def _positions(axis: ReleaseAxis, asked: BisectOptions) -> tuple[int | None, int | None]:
    """Those of the good and the bad end."""
    good = axis.position_of(asked.good, "--good") if asked.good else None
    bad = axis.position_of(asked.bad, "--bad") if asked.bad else None
    if good is not None and good == bad:
        raise ConfigError(f"--good and --bad both name {axis.label(good)}. Change one, or leave one out.")
    return good, bad


def _subject(text: str, adhoc: Adhoc, cells: Sequence[Cell]) -> Request:
    """Under the environment's own name for it: `torch` may be conda's `pytorch`."""
    subject = line_request(text, f"--package {text}")
    if subject.kind in ("exact", "latest") or subject.marker:
        raise subject.error("name the package alone, or with a range to search. Ends go in --good and --bad.")
    held = [line_request(line, "--with").name for line in adhoc.requirements] + ["python"] * bool(
        adhoc.python
    )
    if subject.name in held:
        flag = "--python" if subject.name == "python" else "--with"
        raise subject.error(
            f"{flag} would hold it still. Drop that; to bound the search, write '{subject.name}>=X'."
        )
    requests = sorted(cells[0].environment.requests, key=lambda request: request.name != subject.name)
    own = next(
        (r for r in requests if family_of(r.name) == family_of(subject.name) and r.name not in held), subject
    )
    return replace(subject, name=own.name, extras=subject.extras or own.extras)


def _pinned(adhoc: Adhoc, subject: Request, version: str) -> Adhoc:
    if subject.name == "python":
        return replace(adhoc, python=version)
    extras = f"[{','.join(subject.extras)}]" if subject.extras else ""
    return replace(adhoc, requirements=[*adhoc.requirements, f"{subject.name}{extras}=={version}"])


def _one_cell(cells: Sequence[Cell], subject: Request, cases: Sequence[Case], platform: Platform) -> Cell:
    """Cells that differ only in the package's own version count as one."""
    distinct: dict[object, Cell] = {}
    for cell in cells:
        facts = cell.typed_facts(platform)
        facts = replace(facts, packages={**facts.packages, subject.name: None}, partial=True)
        if any(case.applies(facts) is not False for case in cases):
            others = (
                r for r in (cell.environment.python, *cell.environment.requests) if r.name != subject.name
            )
            distinct.setdefault((*others, cell.device), cell)
    if not distinct:
        raise ConfigError(
            "the case's `needs` rule out this environment or device. Change --with or --device."
        )
    if len(distinct) > 1:
        listed = "".join(f"\n  {cell.id}" for cell in list(distinct.values())[:20])
        raise ConfigError(
            f"a bisect needs one cell, and these match. Choose with --device or --cell:{listed}"
        )
    return next(iter(distinct.values()))


def _hints(axis: ReleaseAxis, cells: Sequence[Cell]) -> list[int]:
    """The newest and the oldest release that the matrix names."""
    requests = [r for cell in cells for r in (cell.environment.python, *cell.environment.requests)]
    pins = {request for request in requests if request.name == axis.name and request.kind != "range"}
    named = [[p for p, release in enumerate(axis.usable) if pin.allows(release.version)] for pin in pins]
    positions = sorted({matching[-1] for matching in named if matching})
    return list(dict.fromkeys(positions[-1:] + positions[:1]))
