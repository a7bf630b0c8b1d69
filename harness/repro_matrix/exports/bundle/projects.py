"""A bundle's projects, and its packages from git, a URL or a path. It holds their files, and no address."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from repro_matrix.errors import ConfigError
from repro_matrix.exports.bundle.archive import Bundle, project_folder, source_name
from repro_matrix.exports.bundle.manifest import ASK_AGAIN, SavedProject
from repro_matrix.packages.fetching import keep_archive
from repro_matrix.packages.locked_sources import locked_archive
from repro_matrix.results.run_result import timestamp
from repro_matrix.session import Session
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.checkout import Checkout
from repro_matrix.store.store import Store


@dataclass
class Carried:
    """What the environments of a bundle need beside their locks. Each thing is kept once."""

    projects: dict[Path, Checkout] = field(default_factory=dict)
    """By root."""
    sources: dict[str, Path] = field(default_factory=dict)
    """By hash."""

    def add(self, environment: Environment, session: Session) -> list[int]:
        """Returns the numbers of the environment's project and its siblings."""
        lock = session.lock(environment)
        for name, package in lock.addressed.items():
            self.sources[package.sha256[0]] = locked_archive(name, environment, lock, session.backend)
        self.projects |= {project.root: project for project in environment.checkouts}
        return [list(self.projects).index(project.root) for project in environment.checkouts]

    @property
    def files(self) -> dict[str, Path]:
        """By their names in the zip."""
        files = {source_name(sha256, path.name): path for sha256, path in self.sources.items()}
        for number, project in enumerate(self.projects.values()):
            folder = project_folder(number, project.root.name)
            files |= {f"{folder}/{name}": project.root / name for name in project.files}
        return files


def executables(root: Path, names: Iterable[str]) -> list[str]:
    return [name for name in names if (root / name).stat().st_mode & 0o100]


def saved_project(project: Checkout) -> dict[str, object]:
    return {
        "top": project.root.name,
        "files": project.files,
        "executable": executables(project.root, project.files),
        "tagged": project.tagged,
        "commit": project.commit or None,
        "date": project.date and timestamp(project.date),
    }


def _checkout(saved: SavedProject, root: Path, place: str) -> Checkout:
    date = datetime.fromisoformat(saved.date) if saved.date else None
    # As a member, it looks for no workspace, whose settings could name any folder of this machine.
    return Checkout(
        root, tuple(saved.files), (), saved.tagged, place, saved.commit or "", date, is_member=True
    )


def restore_projects(bundle: Bundle, unpacked: Path) -> Sequence[Checkout]:
    return [
        _checkout(saved, unpacked / project_folder(number, saved.top), f"{bundle.path}: {saved.top}")
        for number, saved in enumerate(bundle.manifest.projects)
    ]


def restore_sources(bundle: Bundle, unpacked: Path, store: Store) -> None:
    """Put them in the store, which is where installing looks for a locked hash."""
    for sha256, filename in bundle.manifest.sources.items():
        if keep_archive(unpacked / source_name(sha256, filename), store).sha256 != sha256:
            raise ConfigError(f"{bundle.path}: {filename} does not match its hash in the lock. {ASK_AGAIN}")
