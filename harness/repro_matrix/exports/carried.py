"""How a Dockerfile holds a project, and packages from git, a URL or a path: one archive, and build steps."""

import io
import json
import tarfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from repro_matrix.backends.layout import FOLDER, ROOT
from repro_matrix.packages import project as building
from repro_matrix.packages.compiled import build_system, held_versions, lacking
from repro_matrix.packages.lockfile import Lock
from repro_matrix.projects.unpackaged import is_package
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.checkout import Checkout

SCRIPT = "build_carried.py"


@dataclass
class Carried:
    """Files, by their paths below /build/carried. Those below `repro` end up in the image."""

    files: dict[str, bytes | Path] = field(default_factory=dict)
    needs_compiler: bool = False

    def archive(self) -> bytes:
        """A file that is there twice, as a suite's are, is stored once."""
        content, first = io.BytesIO(), dict[Path, str]()
        with tarfile.open(fileobj=content, mode="w:xz") as archive:
            for name, source in sorted(self.files.items()):
                data = source.read_bytes() if isinstance(source, Path) else source
                entry = tarfile.TarInfo(name)
                entry.mtime = 1_000_000_000
                entry.mode = 0o755 if isinstance(source, Path) and source.stat().st_mode & 0o100 else 0o644
                if isinstance(source, Path) and first.setdefault(source, name) != name:
                    entry.type, entry.linkname = tarfile.LNKTYPE, first[source]
                    archive.addfile(entry)
                else:
                    entry.size = len(data)
                    archive.addfile(entry, io.BytesIO(data))
        return content.getvalue()


def belongs_to_project(source: bytes | Path, environment: Environment) -> bool:
    return isinstance(source, Path) and any(source.is_relative_to(p.root) for p in environment.checkouts)


def _project_step(project: Checkout, folder: str, environment: Environment, lock: Lock) -> dict[str, object]:
    step: dict[str, object] = {"folder": folder, "name": project.root.name, "version": project.tagged}
    step["is_package"] = is_package(project)
    if step["is_package"] and _is_compiled(project):
        system, held = build_system(project), held_versions(lock, environment)
        tools = list(map(str, lacking(project, system.requires, held)))
        step["among"] = {"tools": tools, "backend": system.backend, "path": system.backend_path}
    return step


def _is_compiled(project: Checkout) -> bool:
    return any(map(building.COMPILED.search, project.files))


def _copies_of(project: Checkout, job_files: Mapping[str, bytes | Path]) -> Iterator[str]:
    """The folders of the job that are copies of the project."""
    first = project.files[0]
    for name, source in job_files.items():
        if source == project.root / first and name.endswith(f"/{first}"):
            yield f"{ROOT}/{name.removesuffix(f'/{first}')}"


def carried_for(
    environment: Environment,
    lock: Lock,
    archives: Mapping[str, Path],
    job_files: Mapping[str, bytes | Path],
    tools_date: str,
) -> Carried | None:
    """`archives` has the file of each package from an address. `job_files` are the agent's and the cases'."""
    if not (environment.project or archives):
        return None
    carried, packages, projects = Carried(), [], []
    for name, archive in archives.items():
        package, path = lock.packages[name], f"sources/{name}/{archive.name}"
        carried.files[path] = archive
        carried.needs_compiler |= archive.suffix != ".whl"
        packages.append(
            {"file": path, "subdirectory": package.subdirectory or "", "version": package.version}
        )
    for number, project in enumerate(environment.checkouts):
        carried.files |= {f"projects/{number}/source/{name}": project.root / name for name in project.files}
        carried.needs_compiler |= _is_compiled(project)
        projects.append(_project_step(project, f"projects/{number}", environment, lock))
    copies = list(_copies_of(environment.project, job_files)) if environment.project else []
    plan = {"date": tools_date, "packages": packages, "projects": projects, "copies": copies}
    carried.files |= {
        "plan.json": json.dumps(plan, indent=1).encode(),
        SCRIPT: FOLDER / "export" / SCRIPT,
        "build_hook.py": Path(building.__file__).with_name("build_hook.py"),
        **{
            f"{ROOT}/{name}": file
            for name, file in job_files.items()
            if belongs_to_project(file, environment)
        },
    }
    return carried
