"""`repro plan`: the cells that a command would work on. It uses neither the engine nor the network."""

from repro_matrix.errors import ConfigError
from repro_matrix.execution.shards import by_image, split
from repro_matrix.packages.lockfile import Lock
from repro_matrix.spec.cell import Cell
from repro_matrix.spec.selection import Filters, select_cells
from repro_matrix.system.machine import Platform
from repro_matrix.workflows.options import Project


def plan(project: Project, filters: Filters, platform: Platform) -> list[tuple[Cell, Lock | None]]:
    selection = select_cells(project.matrix, filters, platform)
    planned = []
    for cell in selection.cells:
        lock = project.locks.known(cell.environment, platform)
        facts = project.locks.facts(cell, platform)
        if lock and not selection.admits(cell, lock.python, lock.versions(cell.environment)):
            continue
        if (filters.cases or filters.checks) and all(case.applies(facts) is False for case in project.cases):
            continue
        planned.append((cell, lock))
    if not planned:
        raise ConfigError("these filters leave no cell: each matches something, but not together. Drop one.")
    return planned


def plan_shards(project: Project, filters: Filters, platform: Platform, most: int) -> dict[str, str]:
    """Each cell's, as `run --shard` takes it. There are no more than images, so none is empty."""
    cells = select_cells(project.matrix, filters, platform).cells
    count = min(most, len(by_image(cells)))
    return {cell: f"{index}/{count}" for cell, index in split(cells, count).items()}
