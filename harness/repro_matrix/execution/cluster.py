"""`--executor ray`: this machine locks, and the nodes of a Ray cluster build and run."""

import os
from collections.abc import Callable, Sequence

from repro_matrix.errors import BrokenError, Interrupted, ReproError, UnavailableError
from repro_matrix.execution.examine import Examined, Executor, Task, examine, stopped
from repro_matrix.execution.nodes.link import ADVICE, Link, cluster_address, knock, linked
from repro_matrix.execution.nodes.parcel import Parcel, pack
from repro_matrix.execution.nodes.work import Terms
from repro_matrix.session import Session
from repro_matrix.system.threads import default_jobs, in_parallel

CONNECTING = 120.0
Done = Callable[[Examined], None]


def on_ray(interpreter: str | None) -> Executor:
    address = cluster_address()
    if interpreter and os.sep in interpreter and not interpreter.startswith("~"):
        interpreter = os.path.abspath(interpreter)

    def execute(session: Session, tasks: Sequence[Task], done: Done) -> None:
        monitor = session.monitor
        # `auto` is settled here, or a node with no engine would run checks outside a container.
        terms = Terms(session.backend.name, interpreter, session.platform)
        with linked(address, monitor) as link:
            gpus = _connect(link, address)
            ready = in_parallel(
                lambda task: _prepare(session, task, gpus, done), tasks, default_jobs(), monitor
            )
            if parcels := [parcel for parcel in ready if parcel]:
                link.send((terms, parcels, pack([parcel.task for parcel in parcels])))
                try:
                    _gather(session, link, {parcel.id: parcel.task for parcel in parcels}, done)
                except Interrupted:
                    monitor.note("Stopping, and removing what is unfinished.")
                    raise

    return execute


def _connect(link: Link, address: str) -> int:
    """The most GPUs that one node has."""
    try:
        with link.monitor.step("connect to the Ray cluster"):
            knock(address)
            gpus: list[int] = link.receive(CONNECTING)
    except BrokenError as error:
        where = "on this machine" if address == "auto" else f"at {address}"
        raise BrokenError(f"no Ray cluster can be used {where}: {error}\n{ADVICE}") from error
    if not gpus:
        raise BrokenError("the Ray cluster has no node with a CPU. Start its workers first.")
    return max(gpus)


def _prepare(session: Session, task: Task, gpus: int, done: Done) -> Parcel | None:
    """None if the cell is answered here, since it has nothing to run or cannot run."""
    cell, environment = task.cell, task.cell.environment
    if all(case.applies(session.facts(cell)) is False for case in task.cases):
        done(examine(session, task))
        return None
    try:
        if cell.device.is_real_gpu and cell.device.count > gpus:
            need = f"{cell.device.name} needs {cell.device.count} GPU{'s' * (cell.device.count > 1)}"
            raise UnavailableError(
                f"{need}, and no node of the Ray cluster has {'so many' if gpus else 'one'}"
            )
        if not session.backend.features.installs:
            return Parcel(task, session.locks.known(environment, session.platform), environment.id)
        lock = session.lock(environment)
        images = session.backend.images
        installed = session.lock_for(environment, cell.device) or lock
        return Parcel(task, lock, images.tag_of(environment, installed) if images else environment.id)
    except ReproError as error:
        done(stopped(session, task, error))
        return None


def _gather(session: Session, link: Link, due: dict[str, Task], done: Done) -> None:
    while due:
        try:
            message = link.receive()
        except BrokenError as error:
            for task in due.values():
                done(stopped(session, task, BrokenError(f"lost the Ray cluster: {error}")))
            return
        match message:
            case "note", text:
                link.monitor.note(text)
            case "broken", cell, why:
                done(stopped(session, due.pop(cell), BrokenError(why)))
            case "answer", cell, examined:
                examined.observed.cell = due.pop(cell).cell  # with this machine's paths again
                done(examined)
