"""`repro shell`: a terminal in one cell, with its cases at hand."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from repro_matrix.backends.job import AGENT, built_into, launch_for
from repro_matrix.errors import ConfigError
from repro_matrix.execution.equipment import equipped
from repro_matrix.execution.processor import session_for
from repro_matrix.packages.lockfile import TOOLING
from repro_matrix.session import Session
from repro_matrix.spec.selection import Filters
from repro_matrix.system.threads import in_parallel
from repro_matrix.workflows.options import Options, Project
from repro_matrix.workflows.plan import plan

ANY_SHELL = ("sh", "-c", "command -v bash >/dev/null && exec bash --norc || exec sh")
WITH_PYTEST = 'export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$0" PATH="$PATH:$0/bin"; exec "$@"'


@contextmanager
def open_shell(
    project: Project, filters: Filters, options: Options, command: Sequence[str]
) -> Iterator[Callable[[], int]]:
    """Build the cell, and yield a function that takes over the terminal and returns the command's status."""
    with options.session(project.locks) as session:
        yield _prepare(session, project, filters, command)


def _prepare(
    session: Session, project: Project, filters: Filters, command: Sequence[str]
) -> Callable[[], int]:
    cells = [cell for cell, _ in plan(project, filters, session.require_platform())]
    if len(cells) > 1:
        listed = "".join(f"\n  {cell.id}" for cell in cells[:20])
        raise ConfigError(f"a shell needs one cell, and {len(cells)} match. Name one with --cell:{listed}")
    cell, environment = cells[0], cells[0].environment
    session.backend.require_device(cell.device)
    session = session_for(session, environment)
    prepared = in_parallel(partial(session.prepare, environment), [cell.device], 1, session.monitor)[0]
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
        if case.project:
            files |= {
                f"{top}/{name}": path for name, path in built_into(case.files, prepared.project).items()
            }
        if len(cases) == 1:
            cwd = posixpath.normpath(f"{top}/{case.folder.relative_to(case.root).as_posix()}")
            environment = replace(environment, env={**environment.env, **case.settings.env})
    words = list(command or ANY_SHELL)
    if prepared.info.prefix:
        words = ["sh", "-c", WITH_PYTEST, f"{prepared.info.prefix}/{TOOLING}", *words]
    if cell.device.emulated:
        session.monitor.note(
            "This GPU is emulated: torch's values come from CPU kernels, and all others are not real."
        )
        words = [prepared.python, posixpath.relpath(f"/{AGENT}", f"/{cwd}"), "emulation", *words]
    (equipment,) = in_parallel(
        session.store.holds.enter_context, [equipped(session, cell, prepared)], 1, session.monitor
    )

    return partial(prepared.interact, launch_for(environment, equipment.setup, files), words, cwd)
