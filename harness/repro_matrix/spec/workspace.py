"""The members of a uv workspace: projects of one repository that are installed together."""

from collections.abc import Callable, Mapping
from glob import iglob
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from repro_matrix.errors import ConfigError

Table = Mapping[str, Any]
Reader = Callable[[Path], Table]


def _table(parent: Table, *keys: str) -> Table:
    for key in keys:
        found = parent.get(key)
        parent = found if isinstance(found, dict) else {}
    return parent


def _matching(root: Path, workspace: Table, key: str) -> set[Path]:
    globs = workspace.get(key, [])
    if not isinstance(globs, list) or not all(isinstance(glob, str) for glob in globs):
        raise ConfigError(
            f"{root / 'pyproject.toml'}: tool.uv.workspace.{key} is not a list of folders. Correct it."
        )
    found = {(root / name).resolve() for glob in globs for name in iglob(glob, root_dir=root, recursive=True)}
    return {path for path in found if root in path.parents and (path / "pyproject.toml").is_file()}


def _listed(root: Path, pyproject: Table) -> list[Path]:
    workspace = _table(pyproject, "tool", "uv", "workspace")
    return sorted(_matching(root, workspace, "members") - _matching(root, workspace, "exclude"))


def _from_workspace(pyproject: Table) -> list[str]:
    sources = _table(pyproject, "tool", "uv", "sources")
    return [canonicalize_name(name) for name in sources if _table(sources, name).get("workspace")]


def _required_by(member: Path, root: Path, read: Reader) -> list[Path]:
    """The other members that this one names, and those that they name. The root's sources hold for all."""
    top = read(root / "pyproject.toml")
    tables = {folder: read(folder / "pyproject.toml") for folder in (root, *_listed(root, top))}
    by_name: dict[str, Path] = {
        canonicalize_name(str(_table(own, "project").get("name"))): at for at, own in tables.items()
    }
    reached = [member] if member in tables else []
    for folder in reached:
        required = canonicalize_name(
            str([tables[folder].get(key) for key in ("project", "dependency-groups")])
        )
        names = [
            *_from_workspace(tables[folder]),
            *(name for name in _from_workspace(top) if name in required),
        ]
        reached += dict.fromkeys(by_name[n] for n in names if n in by_name and by_name[n] not in reached)
    return reached[1:]


def member_folders(folder: Path, read: Reader, *, look_above: bool) -> list[Path]:
    """For a workspace's root, all its members. For one of its members, the others that it requires."""
    folder = folder.resolve()
    if own := _listed(folder, read(folder / "pyproject.toml")):
        return own
    for above in folder.parents if look_above and not (folder / ".git").exists() else ():
        if (above / "pyproject.toml").is_file():
            is_root = _table(read(above / "pyproject.toml"), "tool", "uv", "workspace")
            return _required_by(folder, above, read) if is_root else []
        if (above / ".git").exists():
            break
    return []
