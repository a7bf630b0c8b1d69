"""The user's own project, as `project:` names it: its files, and what its pyproject.toml declares."""

import hashlib
import os
import re
import subprocess
import tomllib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from repro_matrix.errors import ConfigError
from repro_matrix.spec.limits import MAX_DEPTH, within_limits
from repro_matrix.spec.text import MAX_SETTINGS_BYTES, read_text
from repro_matrix.spec.workspace import member_folders

BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
CONDA_FILES = ("environment.yml", "environment.yaml")
ELSEWHERE = (
    *(f"requirements/{name}.txt" for name in ("requirements", "base", "common", "main", "runtime")),
    *(f"{folder}/requirements.txt" for folder in ("env", "environment", "install", "setup", "src")),
)
"""Where a project keeps its requirements, if not at its top."""
REQUIREMENT_FILES = ("requirements.txt", *CONDA_FILES, *ELSEWHERE)
"""A project needs no packaging if it has one of these."""
MAX_BYTES = 512 * 2**20
LITTER = ("__pycache__", "node_modules")
LONG_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+){{{MAX_DEPTH}}}""")
"""tomllib's memory grows with the square of the number of dots in a key."""


@dataclass(frozen=True)
class Checkout:
    root: Path
    files: tuple[str, ...]
    extras: tuple[str, ...] = ()
    """Its extras, or its dependency groups."""
    tagged: str = ""
    """Its version as git's tags give it, for build backends that would ask git."""
    place: str = field(default="", compare=False)
    commit: str = ""
    """The full hash, if the files are those of a commit and not of a working tree."""
    date: datetime | None = None
    """The commit's."""
    is_member: bool = False
    """It is one of another checkout's `members`."""

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(self.tagged.encode())
        for name in self.files:
            digest.update(os.fsencode(name) + hashlib.sha256((self.root / name).read_bytes()).digest())
        for member in self.members:
            if self.root not in member.root.parents:
                digest.update(member.digest.encode())
        return digest.hexdigest()[:16]

    @cached_property
    def members(self) -> tuple["Checkout", ...]:
        """The other projects of its uv workspace that are installed with it."""
        if self.is_member or "pyproject.toml" not in self.files:
            return ()
        folders = member_folders(self.root, read_toml, look_above=not self.commit)
        return tuple(member for member in map(self._member, folders) if "pyproject.toml" in member.files)

    def _member(self, folder: Path) -> "Checkout":
        if self.root.resolve() in folder.parents:
            below = f"{folder.relative_to(self.root.resolve()).as_posix()}/"
            files = [name.removeprefix(below) for name in self.files if name.startswith(below)]
        else:
            files = _files_of(folder)
        tagged = tagged_version(folder, files, lambda: "" if self.commit else _described(folder))
        return replace(self, root=folder, files=tuple(files), extras=(), tagged=tagged, is_member=True)

    @cached_property
    def pyproject(self) -> dict[str, Any]:
        return read_toml(self.root / "pyproject.toml")


def read_toml(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    text = read_text(path, MAX_SETTINGS_BYTES) if path.is_file() else ""
    if LONG_KEY.search(text):
        raise ConfigError(f"{path}: has a key that is nested more than {MAX_DEPTH} levels deep. Flatten it.")
    try:
        with within_limits(path):
            return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: not valid TOML: {error}. Correct it.") from error


def read_checkout(text: str, matrix: Path, place: str) -> Checkout:
    """From `path` or `path[extra,...]`, relative to the matrix."""
    path, _, extras = (
        text.removesuffix("]").rpartition("[") if "[" in text and text.endswith("]") else (text, "", "")
    )
    root = (matrix.parent / path.strip()).resolve()
    if not any(os.path.isfile(root / name) for name in (*BUILD_FILES, *REQUIREMENT_FILES)):
        lacking = "no pyproject.toml or setup.py, and no requirements.txt or environment.yml"
        advice = "Name the project's top folder, as in `project: .` or `project: .[test]`."
        raise ConfigError(f"{place}: '{path}' has {lacking}. {advice}")
    own = {path.resolve() for path in (matrix, *map(matrix.with_suffix, (".lock", ".accepted.yaml")))}
    files = [name for name in _files_of(root) if root / name not in own]
    sizes = {name: (root / name).stat().st_size for name in files}
    if sum(sizes.values()) > MAX_BYTES:
        raise ConfigError(
            f"{place}: the project is copied into each cell, and is over {MAX_BYTES >> 20} MiB. Have git "
            f"ignore large files such as '{max(sizes, key=sizes.__getitem__)}', and give them as `data`."
        )
    tagged = tagged_version(root, files, lambda: _described(root))
    return Checkout(root, tuple(files), extra_names([extras]), tagged, place)


def _files_of(root: Path) -> list[str]:
    found = {name for name in _tracked(root) or files_on_disk(root) if not re.search(r"(^|/)\.repro\b", name)}
    return sorted(name for name in found if (root / name).is_file())


def _described(root: Path) -> str:
    return git(root, "describe", "--tags", "--long")


def extra_names(texts: Iterable[str]) -> tuple[str, ...]:
    """Each text is one name, or several with commas between."""
    names = (name.strip() for text in texts for name in text.split(","))
    return tuple(sorted({canonicalize_name(name) for name in names if name}))


def git(root: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", "-C", str(root), *arguments], capture_output=True, check=False)
    except OSError:
        return ""
    return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")


def _tracked(root: Path) -> list[str]:
    """What git tracks or could. Nothing where it is no checkout, or lies in an ignored folder of one."""
    names = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")[:-1]
    if not set(names) & {*BUILD_FILES, *REQUIREMENT_FILES}:
        return []
    parents = {parent for name in names for parent in Path(name).parents}
    litter = {parent for parent in parents if parent.name and is_litter(root / parent, hidden=False)}
    kept = [name for name in names if not (litter and litter.intersection(Path(name).parents))]
    folders = [name.rstrip("/") for name in kept if (root / name).is_dir()]  # submodules, and links
    return kept + [f"{folder}/{name}" for folder in folders for name in files_on_disk(root / folder)]


def is_litter(folder: Path, *, hidden: bool) -> bool:
    """Caches and virtual environments. With `hidden`, every hidden folder too."""
    signs = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
    named = folder.name in LITTER or (hidden and folder.name.startswith("."))
    return named or any(os.path.exists(folder / sign) for sign in signs)


def files_on_disk(root: Path) -> list[str]:
    """Whatever git thinks of them, less caches, builds, hidden folders and virtual environments."""
    names = []
    for parent, folders, files in os.walk(root):
        here = Path(parent)
        built = ("build", "dist") if here == root else ()
        folders[:] = [f for f in folders if f not in built and not is_litter(here / f, hidden=True)]
        names += [
            (here / name).relative_to(root).as_posix() for name in files if name not in (".git", ".env")
        ]
    return names


def tagged_version(root: Path, files: Collection[str], describe: Callable[[], str]) -> str:
    """The version that git's tags give, if its build would ask git. `describe` runs `git describe`."""
    texts = b"".join((root / name).read_bytes() for name in BUILD_FILES if name in files)
    if "PKG-INFO" in files or not re.search(rb"[-_\"']scm|-vcs|dynamic[-_]versioning|\bpbr\b", texts):
        return ""
    found = re.search(r"(\d+(?:\.\d+)*\w*)-(\d+)-g\w+$", describe())
    return (found[1] + (f"+{found[2]}" if int(found[2]) else "")) if found else "0"
