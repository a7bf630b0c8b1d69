"""`repro shrink`: the least script, and the fewest packages, that still fail in the same way."""

import shlex
from dataclasses import replace
from pathlib import Path

from repro_matrix.errors import ConfigError, Interrupted, ReproError, listed
from repro_matrix.packages.locker import FileLocks, GivenLocks, LockSource
from repro_matrix.packages.lockfile import LockFile
from repro_matrix.search.probes import Prober, ProbeRequest
from repro_matrix.search.shrink.shrinker import Shrinker, ShrinkOptions, Shrunk
from repro_matrix.spec.adhoc import Adhoc
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Cell
from repro_matrix.spec.request import line_request, names_address
from repro_matrix.spec.selection import Filters, select_cells
from repro_matrix.spec.target import cases_at
from repro_matrix.system.files import write_whole
from repro_matrix.system.threads import in_parallel
from repro_matrix.workflows.options import Options


def _one_case(target: Path, output: Path, adhoc: Adhoc) -> Case:
    cases = adhoc.with_timeout(cases_at(target, "repro shrink"))
    if len(cases) > 1:
        raise ConfigError(f"{target}: holds {len(cases)} cases. Give one script, or one case's folder.")
    inputs = [*(cases[0].root / name for name in cases[0].files), adhoc.file]
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise ConfigError(f"-o {output}: that file is an input, and would be lost. Choose another.")
    return cases[0]


def _replay(shrunk: Shrunk, cell: Cell, output: Path, adhoc: Adhoc, options: Options) -> str:
    """The command that runs the result with the packages that are left."""
    lock, flags = shrunk.request.lock, adhoc
    if lock and shrunk.dropped and not adhoc.environment:
        pins = [
            f"{request.name}{f'[{extras}]' if (extras := ','.join(request.extras)) else ''}=={request.text}"
            for request in shrunk.request.environment.packages
            if not request.address
        ]
        pins += [
            line
            for line in adhoc.requirements
            if names_address(line) and line_request(line, "--with", adhoc.file).name in lock.addressed
        ]
        flags = replace(adhoc, requirements=pins, python=f"3.{lock.minor}", as_of=lock.as_of)
    chosen = ["--cell", cell.id] if adhoc.environment else []
    return shlex.join(["repro", "try", str(output), *flags.flags, *chosen, *options.flags])


def shrink(
    target: Path,
    output: Path,
    asked: ShrinkOptions,
    adhoc: Adhoc,
    filters: Filters,
    options: Options,
) -> tuple[Shrunk, str]:
    """Write the result to `output`, and return it with the command that runs it.

    If the work is cut short, the best script so far is written.
    """
    case, matrix = _one_case(target, output, adhoc), adhoc.matrix()
    is_locked = bool(adhoc.environment) and not adhoc.changes_versions
    locks: LockSource = (
        FileLocks(LockFile(matrix.lock_path, options.store), False) if is_locked else GivenLocks()
    )
    with options.session(locks) as session:
        cells = select_cells(matrix, filters, session.require_platform()).cells
        if len(cells) != 1:
            found = listed((cell.id for cell in cells), 10) or "none"
            raise ConfigError(
                f"shrinking needs one cell, and these match: {found}. Choose with --device or --cell."
            )
        cell, lock = cells[0], None
        if is_locked and session.backend.features.installs:
            lock = in_parallel(session.lock, [cell.environment], 1, options.monitor)[0]
        shrinker = Shrinker(
            Prober(session, cell.device, [case]), ProbeRequest(cell.environment, lock), None, asked
        )
        try:
            shrunk = in_parallel(Shrinker.run, [shrinker], 1, options.monitor)[0]
        except (Interrupted, ReproError):
            if best := shrinker.so_far():
                write_whole(output, best.script.encode())
                options.monitor.note(
                    f"{output} holds the best so far: {best.lines_after} lines, not confirmed."
                )
            raise
    if shrunk.failure:
        write_whole(output, shrunk.script.encode())
    return shrunk, _replay(shrunk, cell, output, adhoc, options)
