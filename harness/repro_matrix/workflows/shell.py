"""`repro shell`: a terminal in one cell, with its cases at hand."""

import posixpath
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from repro_matrix.backends.job import AGENT, launch_for
from repro_matrix.errors import ConfigError
from repro_matrix.execution.equipment import equipped
from repro_matrix.packages.workshop import TOOLING
from repro_matrix.spec.selection import Filters
from repro_matrix.system.threads import in_parallel
from repro_matrix.workflows.options import Options, Project
from repro_matrix.workflows.plan import plan

ANY_SHELL = ("sh", "-c", "command -v bash >/dev/null && exec bash --norc || exec sh")
WITH_PYTEST = 'export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$0" PATH="$PATH:$0/bin"; exec "$@"'


def open_shell(
    project: Project, filters: Filters, options: Options, command: Sequence[str]
) -> Callable[[], int]:
    """Builds the cell. What it returns takes over the terminal, and gives the command's exit status."""
    session = options.session(project.locks)
    cells = [cell for cell, _ in plan(project, filters, session.require_runtime())]
    if len(cells) > 1:
        listed = "".join(f"\n  {cell.id}" for cell in cells[:20])
        raise ConfigError(f"a shell needs one cell, and {len(cells)} match. Name one with --cell:{listed}")
    cell, environment = cells[0], cells[0].environment
    session.hardware.require(cell.device)
    place = in_parallel(session.place, [environment], 1, options.monitor)[0]
    python, packages = session.contents(environment)
    facts = replace(session.facts(cell), python=python, packages=packages, partial=False)
    cases = [case for case in project.cases if case.applies(facts) is not False]

    files: dict[str, bytes | Path] = {"cases/.keep": b""}
    cwd = "cases"
    for case in cases:
        # Cases that share files keep their places below one root; any other has a folder of its own.
        shares = case.root != case.folder
        top = "cases" if shares or case.id in case.files else f"cases/{case.id}"
        files |= {f"{top}/{name}": case.root / name for name in case.files}
        if len(cases) == 1:
            cwd = posixpath.normpath(f"{top}/{case.folder.relative_to(case.root).as_posix()}")
            environment = replace(environment, env={**environment.env, **case.settings.env})
    words = list(command or ANY_SHELL)
    if place.prefix:
        words = ["sh", "-c", WITH_PYTEST, f"{place.prefix}/{TOOLING}", *words]
    if cell.device.emulated:
        options.monitor.note(
            "This GPU is emulated: kernels are skipped, so the values they give are not real."
        )
        words = [place.location.python, posixpath.relpath(f"/{AGENT}", f"/{cwd}"), "emulation", *words]
    lease = ExitStack()
    (equipment,) = in_parallel(lease.enter_context, [equipped(session, cell, place)], 1, options.monitor)

    def enter() -> int:
        with lease:
            return session.runtime.interact(
                place.location, launch_for(environment, equipment.setup, files), words, cwd
            )

    return enter
