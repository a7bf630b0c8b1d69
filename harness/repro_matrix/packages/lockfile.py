"""matrix.lock: names, versions and hashes per platform, and no address."""

from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import AfterValidator, Field, model_validator

from repro_matrix.errors import BrokenError, ConfigError
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.document import Document, Model, matching
from repro_matrix.spec.git_source import FULL_HASH
from repro_matrix.store.store import Store
from repro_matrix.system.files import write_whole
from repro_matrix.system.machine import Platform

HEADER = "# Written by `repro lock`. Commit it; `repro lock --upgrade` resolves it afresh.\n"


TOOLING = "repro-tooling"
"""The folder, in the Python's prefix, that holds pytest. Only pytest checks have it on their path."""


def _real_date(text: str) -> str:
    try:
        datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"the date {text} does not exist.") from None
    return text


Word = Annotated[str, matching(r"\w[\w.+!-]*", "a name or a version")]
Sha256 = Annotated[str, matching(r"[0-9a-f]{64}", "a SHA-256 hash")]
Timestamp = Annotated[
    str,
    matching(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", "a UTC timestamp"),
    AfterValidator(_real_date),
]


class CondaPackage(Model):
    version: Word
    build: Word
    sha256: Sha256


def _plain_folder(text: str) -> str:
    if not text.isprintable() or {"", ".", ".."} & set(text.split("/")):
        raise ValueError(f"{text!r} is not a folder inside the package.")
    return text


def _is_none(value: object) -> bool:
    return value is None


Commit = Annotated[str, matching(FULL_HASH, "a commit's full hash")]


class Package(Model):
    version: Annotated[
        str, matching(r"(\d+!)?\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?(\+[\w.]+)?", "a version")
    ]
    sha256: Annotated[list[Sha256], Field(min_length=1)]
    via: Literal["source", "pip", "git", "url", "path"] | None = None
    """`source`: built from a source distribution. `pip`: its metadata is too loose for uv. The others are
    kinds of address. Then `sha256` is the hash of the file, or of an archive of the folder or the commit."""
    origin: Word | None = Field(default=None, exclude_if=_is_none, repr=False)
    """A hash of its address."""
    metadata: Word | None = Field(default=None, exclude_if=_is_none, repr=False)
    """For a path: a hash of what it requires. While that stays, an edit to it moves no other package."""
    commit: Commit | None = Field(default=None, exclude_if=_is_none, repr=False)
    subdirectory: Annotated[str, AfterValidator(_plain_folder)] | None = Field(
        default=None, exclude_if=_is_none, repr=False
    )

    @property
    def is_addressed(self) -> bool:
        return self.via in ("git", "url", "path")


class ProjectLock(Model):
    """What the user's project required when this was resolved. The project itself is in no image."""

    name: Word | None = None
    """None if it is not a package."""
    requires: list[str] = Field(default_factory=list)
    commit: Commit | None = None
    """If it is from git."""


class Lock(Model):
    """One environment on one platform."""

    python: Annotated[str, matching(r"3\.\d+\.\d+\w*", "a Python version")]
    as_of: Timestamp
    conda: dict[Word, CondaPackage]
    provided: dict[Word, Word] = Field(default_factory=dict)
    """The Python distributions inside the conda packages."""
    packages: dict[Word, Package] = Field(default_factory=dict)
    tooling: dict[Word, Package] | None = None
    """pytest and what it lacks, kept apart from the packages under test. None until a case needs it."""
    project: ProjectLock | None = None
    siblings: list[ProjectLock] = Field(default_factory=list)

    @property
    def projects(self) -> list[ProjectLock]:
        return [self.project, *self.siblings] if self.project else []

    @property
    def commits(self) -> list[str]:
        """Of the project and its siblings, if they are from git."""
        return [project.commit for project in self.projects if project.commit]

    @property
    def addressed(self) -> dict[str, Package]:
        """The packages that come from git, a URL or a path."""
        return {name: package for name, package in self.packages.items() if package.is_addressed}

    @property
    def package_commits(self) -> dict[str, str]:
        return {name: package.commit for name, package in self.packages.items() if package.commit}

    @property
    def minor(self) -> int:
        return int(self.python.split(".")[1])

    @property
    def contents(self) -> dict[str, Any]:
        """All that decides what is installed. The date matters only to what is built from source."""
        built = any(package.via for package in self.packages.values())
        return self.model_dump(exclude={"project", "siblings"} if built else {"project", "siblings", "as_of"})

    def versions(self, environment: Environment) -> dict[str, str]:
        """What a selector sees. conda's C libraries are left out, as their names clash with PyPI's."""
        asked = {r.name: self.conda[r.name].version for r in environment.conda if r.name in self.conda}
        return self.provided | asked | {name: package.version for name, package in self.packages.items()}


class Entry(Model):
    digest: str
    locked: dict[Platform, Lock] = Field(default_factory=dict)
    unavailable: dict[Platform, str] = Field(default_factory=dict)
    """Why a platform has no build."""


class LockModel(Model):
    version: str
    environments: dict[str, Entry] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_interpreters(self) -> Self:
        for name, entry in self.environments.items():
            if any("python" not in lock.conda for lock in entry.locked.values()):
                raise ValueError(f"the entry '{name}' lists no python under conda.")
        return self


class _Dumper(yaml.SafeDumper):
    """One line a package, so that a diff shows what moved."""

    def represent_mapping(self, tag: str, mapping: Any, flow_style: bool | None = None) -> yaml.MappingNode:
        return super().represent_mapping(tag, mapping, flow_style="sha256" in mapping)


class LockFile:
    def __init__(self, path: Path, store: Store) -> None:
        self.path = path
        self._store = store
        self._hold(self._read())

    def _hold(self, entries: dict[str, Entry]) -> None:
        self._by_digest = {entry.digest: entry for entry in reversed(entries.values())}
        self._entries = entries

    def _read(self) -> dict[str, Entry]:
        try:
            return (
                dict(Document.read(self.path).validate(LockModel).environments) if self.path.exists() else {}
            )
        except ConfigError as error:
            raise ConfigError(
                f"{error}\nRestore the lock from version control, or delete it to lock afresh."
            ) from error

    def find(self, environment: Environment, platform: Platform) -> Lock | str | None:
        """The lock, or why the platform has none. Found by content, so a rename keeps its versions."""
        for entry in (self._entries.get(environment.id), self._by_digest.get(environment.digest)):
            if entry and entry.digest == environment.digest:
                return entry.locked.get(platform) or entry.unavailable.get(platform)
        return None

    def record(self, environment: Environment, platform: Platform, outcome: Lock | str) -> None:
        own = self._entries.get(environment.id)
        if own and own.digest == environment.digest and self.find(environment, platform) == outcome:
            return
        with self._store.exclusive(str(self.path.resolve())):
            entries = self._read()  # another run may have written since we read
            same = [
                e
                for e in (entries.get(environment.id), *entries.values())
                if e and e.digest == environment.digest
            ]
            old = same[0] if same else Entry(digest=environment.digest)
            outcomes: dict[Platform, Lock | str] = {**old.locked, **old.unavailable, platform: outcome}
            entries[environment.id] = Entry(
                digest=environment.digest,
                locked={p: o for p, o in sorted(outcomes.items()) if isinstance(o, Lock)},
                unavailable={p: o for p, o in sorted(outcomes.items()) if isinstance(o, str)},
            )
            self._write(entries)

    def tidy(self, current: Collection[Environment]) -> None:
        """Drop the entries of environments that are gone, but not one that a renamed environment uses."""
        with self._store.exclusive(str(self.path.resolve())):
            entries = self._read()
            ids = {environment.id for environment in current}
            borrowed = {environment.digest for environment in current if environment.id not in entries}
            kept = {name: entry for name, entry in entries.items() if name in ids or entry.digest in borrowed}
            if kept != entries:
                self._write(kept)

    def _write(self, entries: dict[str, Entry]) -> None:
        body = {name: entries[name].model_dump(exclude_defaults=True) for name in sorted(entries)}
        text = yaml.dump({"version": 1, "environments": body}, Dumper=_Dumper, sort_keys=False, width=10**6)
        try:
            write_whole(self.path, (HEADER + text).encode())
        except OSError as error:
            raise BrokenError(
                f"{self.path}: cannot be written: {error.strerror}. Make its folder writable."
            ) from error
        self._hold(entries)
