"""What a node is sent. It shares no filesystem with the driver, so files go by value."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from repro_matrix.execution.examine import Task
from repro_matrix.packages.lockfile import Lock
from repro_matrix.system.archives import packed, unpack_files


@dataclass(frozen=True)
class Parcel:
    """One cell's work."""

    task: Task
    lock: Lock | None
    """None only for the host runtime."""
    image: str
    """Its tag. Without Docker, any name that equal environments share."""

    @property
    def id(self) -> str:
        return self.task.cell.id

    @property
    def gpus(self) -> int:
        device = self.task.cell.device
        return device.count if device.is_real_gpu else 0


@dataclass(frozen=True)
class Cargo:
    """The files of all the cells, sent once."""

    archive: bytes
    folders: Mapping[Path, str]
    """Where in the archive each of the driver's folders lies."""


def _trees(task: Task) -> Iterator[tuple[Path, Sequence[str]]]:
    yield from ((case.root, case.files) for case in task.cases)
    if project := task.cell.environment.project:
        yield project.root, project.files


def _moved(task: Task, move: Callable[[Path], Path]) -> Task:
    cases = [
        replace(case, root=move(case.root), folder=move(case.root) / case.folder.relative_to(case.root))
        for case in task.cases
    ]
    environment = task.cell.environment
    if project := environment.project:
        environment = replace(environment, project=replace(project, root=move(project.root)))
    return replace(task, cases=cases, cell=replace(task.cell, environment=environment))


def pack(tasks: Sequence[Task]) -> Cargo:
    folders: dict[Path, str] = {}
    files: dict[str, Path] = {}
    for root, names in dict.fromkeys((root, tuple(names)) for task in tasks for root, names in _trees(task)):
        # It keeps its own name, which may be a package's.
        folder = folders.setdefault(root, f"{len(folders)}/{root.resolve().name or 'case'}")
        files |= {f"{folder}/{name}": root / name for name in names}
    with packed(files) as archive:
        return Cargo(archive.read(), folders)


def unpack(task: Task, cargo: Cargo, target: Path) -> Task:
    """The same task, with its files under `target`."""
    unpack_files(io.BytesIO(cargo.archive), target)
    return _moved(task, lambda root: target / cargo.folders[root])
