"""`repro lock` and `repro build`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from more_itertools import map_reduce

from repro_matrix.backends.prepared import EnvironmentInfo
from repro_matrix.errors import ConfigError, ReproError, UnavailableError
from repro_matrix.execution.processor import session_for
from repro_matrix.packages.lockfile import Lock
from repro_matrix.session import Session
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.spec.selection import Filters
from repro_matrix.system.machine import Platform
from repro_matrix.system.threads import in_parallel
from repro_matrix.workflows.options import Options, Project
from repro_matrix.workflows.plan import plan


@dataclass
class Prepared:
    environment: Environment
    platform: Platform
    lock: Lock | None = None
    info: EnvironmentInfo | None = None
    error: ReproError | None = None

    @property
    def status(self) -> str:
        if self.error:
            return "skipped" if isinstance(self.error, UnavailableError) else "broken"
        return "built" if self.info else "locked"


def _each(items: list[Prepared], work: Callable[[Prepared], None], options: Options) -> list[Prepared]:
    def attempt(item: Prepared) -> Prepared:
        try:
            work(item)
        except ReproError as error:
            item.error = error
        options.monitor.advance(f"{item.environment.id}: {item.status}")
        return item

    options.monitor.begin(len(items), "environments")
    return in_parallel(attempt, items, options.workers, options.monitor)


def _by_environment(project: Project, filters: Filters, platform: Platform) -> dict[str, list[Cell]]:
    return map_reduce(
        (cell for cell, _ in plan(project, filters, platform)), lambda cell: cell.environment.id
    )


def lock(
    project: Project, filters: Filters, options: Options, platforms: Sequence[Platform]
) -> list[Prepared]:
    with options.session(project.locks) as session:
        session.require_installs("lock")

        def work(item: Prepared) -> None:
            item.lock = session.lock(item.environment, item.platform)

        items = [
            Prepared(cells[0].environment, platform)
            for platform in dict.fromkeys(platforms or [session.require_platform()])
            for cells in _by_environment(project, filters, platform).values()
        ]
        prepared = _each(items, work, options)
        project.locks.file.tidy([cell.environment for cell in project.matrix.cells])
        return prepared


def build(project: Project, filters: Filters, options: Options, *, push: bool = False) -> list[Prepared]:
    with replace(options, as_images=True).session(project.locks) as session:
        session.require_installs("build")
        registry = session.backend.images if push else None
        if registry:
            registry.require_registry()
        elif push:
            raise ConfigError(
                f"--push sends images, and the {session.backend.name} runtime has none. Use --runtime docker."
            )
        groups = _by_environment(project, filters, session.require_platform())

        def work(item: Prepared) -> None:
            # What is pushed is for other machines, which may have the GPUs that this one lacks.
            used = session_for(session, item.environment)
            item.platform = used.platform
            cells = groups[item.environment.id]
            runnable = _runnable(used, cells, required=not push)
            if any(cell.device.emulated for cell in runnable):
                used.emulator()  # or the first run would need a network
            # A real GPU may have a larger image than the rest. It comes last, and is the one that is named.
            devices = sorted(
                (cell.device for cell in (cells if push else runnable)), key=lambda d: d.is_real_gpu
            )
            built = [used.prepare(item.environment, device).info for device in devices]
            item.info, item.lock = built[-1], used.lock(item.environment)
            for image in dict.fromkeys(info.image for info in built):
                if registry and image:
                    registry.push(image)

        return _each(
            [Prepared(cells[0].environment, session.platform) for cells in groups.values()], work, options
        )


def _runnable(session: Session, cells: Sequence[Cell], *, required: bool) -> list[Cell]:
    """Raises if one is required, so that nothing large is downloaded for cells that could not run."""
    runnable, refusals = [], []
    for cell in cells:
        try:
            session.backend.require_device(cell.device)
            runnable.append(cell)
        except UnavailableError as refusal:
            refusals.append(refusal)
    if required and not runnable:
        raise refusals[0]
    return runnable


def exit_status(prepared: Sequence[Prepared]) -> int:
    failures = [item.error.exit_status for item in prepared if item.error and item.status == "broken"]
    return min(failures, default=0)
