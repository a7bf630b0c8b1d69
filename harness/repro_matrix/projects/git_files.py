"""Writes the files of a commit into the store, as git keeps them: no filter or attribute is applied."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from repro_matrix.errors import ConfigError
from repro_matrix.projects.git import Commit, Entry, Repository, open_repository
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.checkout import BUILD_FILES, MAX_BYTES, Checkout, tagged_version
from repro_matrix.spec.git_source import GitSource
from repro_matrix.store.store import Store, content_key

MAX_FILES = 100_000
MAX_PATH = 4096
LINK, PROGRAM, SUBMODULE = "120000", "100755", "160000"


def checked_out(environment: Environment, store: Store, commits: Sequence[str] = ()) -> Environment:
    """The environment with its repositories as `project` and `siblings`. `commits` replace their `rev`."""
    sources = environment.repositories
    if commits:
        sources = tuple(replace(each, rev=commit) for each, commit in zip(sources, commits, strict=True))
    if not sources:
        return environment
    project, *siblings = (check_out(source, store) for source in sources)
    return replace(environment, project=project, siblings=tuple(siblings))


def check_out(source: GitSource, store: Store) -> Checkout:
    repository = open_repository(source, store)
    return files_at(repository, repository.commit(source.rev))


def files_at(repository: Repository, commit: Commit, below: PurePosixPath | None = None) -> Checkout:
    """With `below`, the project is that folder of the repository. The rest is written around it."""
    source, store = repository.source, repository.store
    entries = _plain_files(repository, commit)
    folder = store.entry("checkouts", content_key(commit.hash, source.name, len(entries)))
    with store.exclusive(str(folder)):
        if not folder.exists():
            with store.scratch() as scratch:
                _write(repository, entries, scratch / "new" / source.name)
                (scratch / "new").replace(folder)
    root, files = folder / source.name, tuple(sorted(entries))
    if below and below.name:
        inside = (name.removeprefix(f"{below}/") for name in files if name.startswith(f"{below}/"))
        root, files = root / below, tuple(inside)
    tagged = tagged_version(root, files, lambda: repository.describe(commit.hash))
    return Checkout(root, files, source.extras, tagged, source.place, commit.hash, commit.date)


def _plain_files(repository: Repository, commit: Commit) -> dict[str, Entry]:
    """A link becomes a copy of what it leads to. One that leads out of the repository is left out."""
    place = f"{repository.source.place}: at {commit.hash[:10]}"
    entries = repository.entries(commit.hash)
    for path in entries:
        if {"", ".", "..", ".git"}.intersection(path.lower().split("/")):
            raise ConfigError(f"{place}, it has a file at {path!r}, which git forbids. Name another commit.")
        if (
            entries[path].size is None
            and entries[path].mode != SUBMODULE
            and path.endswith((".py", *BUILD_FILES))
        ):
            advice = "If it is a partial clone, clone it again without --filter."
            raise ConfigError(f"{place}, the repository lacks the content of {path!r}. {advice}")
    files = {path: each for path, each in entries.items() if each.size is not None and each.mode != LINK}
    links = {
        path: each for path, each in entries.items() if each.mode == LINK and 0 < (each.size or 0) < MAX_PATH
    }
    below: dict[str, list[str]] = {}
    for path in files if links else ():
        for name in (path, *map(str, Path(path).parents[:-1])):
            below.setdefault(name, []).append(path)
    for link, text in zip(links, repository.contents([each.object for each in links.values()]), strict=True):
        target = posixpath.normpath(posixpath.join(posixpath.dirname(link), text.decode(errors="replace")))
        if len(files) <= MAX_FILES:
            files |= {link + path.removeprefix(target): entries[path] for path in below.get(target, ())}
    if len(files) > MAX_FILES or sum(each.size or 0 for each in files.values()) > MAX_BYTES:
        raise ConfigError(
            f"{place}, it has over {MAX_FILES:,} files or {MAX_BYTES >> 20} MiB, and it is copied into each "
            "cell. Use a release of it, or a repository without the large files."
        )
    return files


def _write(repository: Repository, entries: Mapping[str, Entry], root: Path) -> None:
    root.mkdir(parents=True)
    contents = repository.contents([entry.object for entry in entries.values()])
    for (name, entry), content in zip(entries.items(), contents, strict=True):
        path = root / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        except OSError as error:
            raise ConfigError(
                f"{repository.source.place}: its file {name[:200]!r} cannot be written: {error.strerror}. "
                "Check the disk, or name another commit."
            ) from error
        path.chmod(0o755 if entry.mode == PROGRAM else 0o644)
