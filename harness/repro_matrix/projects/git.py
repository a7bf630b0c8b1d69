"""Reads a git repository's history and files, and never its working tree.

The repository may be a stranger's, with settings that name programs. So only git's plumbing is used, which
runs no hook, filter or pager, and a repository on this machine is not allowed to fetch what it lacks.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

from repro_matrix.errors import BrokenError, ConfigError
from repro_matrix.spec.checkout import git
from repro_matrix.spec.git_source import GitSource, without_login
from repro_matrix.store.store import Store, content_key
from repro_matrix.system.processes import Completed, run_process

GIT = ("git", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "gc.auto=0")
REDIRECTING = re.compile(r"GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|NAMESPACE|\w*OBJECT_DIRECTOR\w+)")
"""Variables that would make git read another repository. They are set inside a git hook."""
READING = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
FETCHING = {"GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file", "GIT_TERMINAL_PROMPT": "0"}
GIVE_UP_WHEN_STALLED = ("-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120")
EVERYTHING = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
DEFAULT_BRANCH = "refs/kept/default"
LAST_SECOND = 32_503_679_999
"""Of the year 2999. A commit may claim any date."""


@dataclass(frozen=True)
class Commit:
    hash: str
    date: datetime
    """When it was committed."""


@dataclass(frozen=True)
class Entry:
    """One file of a commit."""

    mode: str
    object: str
    size: int | None
    """None for a submodule, and for a file whose content the repository lacks."""


def _commit(name: str, seconds: str) -> Commit:
    return Commit(name, datetime.fromtimestamp(min(int(seconds), LAST_SECOND), UTC))


def _variables(own: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not REDIRECTING.fullmatch(name)} | dict(own)


@dataclass(frozen=True)
class Repository:
    source: GitSource
    folder: Path
    """Its git directory: the user's own, or a copy in the store."""
    store: Store

    def _command(self, *arguments: str) -> list[str]:
        return [*GIT, f"--git-dir={self.folder}", *arguments]

    def _ask(self, *arguments: str) -> Completed:
        return run_process(self._command(*arguments), self.store.monitor, _variables(READING))

    def _read(self, *arguments: str) -> str:
        return self._ask(*arguments).require(f"read {self.source.public_address}").stdout

    def fetch(self, *wanted: str) -> Completed:
        """Bring these, or else every branch and tag, into the store's copy."""
        assert not self.source.path
        flags = ("--quiet", "--no-recurse-submodules", "--update-head-ok", "--prune")
        command = self._command(*GIVE_UP_WHEN_STALLED, "fetch", *flags, "--", self.source.address)
        monitor = self.store.monitor
        with self.store.exclusive(str(self.folder)), monitor.step(f"fetch {self.source.public_address}"):
            self.store.require_room()
            done = run_process([*command, *(wanted or EVERYTHING)], monitor, _variables(FETCHING))
            if not (wanted or done.status):  # by itself, since it may name no branch
                run_process([*command, f"+HEAD:{DEFAULT_BRANCH}"], monitor, _variables(FETCHING))
        return Completed(done.status, "", without_login(done.stderr))

    def find(self, rev: str) -> Commit | None:
        """A clone knows most branches only as its origin's. A bare repository's HEAD may name no branch."""
        for name in (rev, f"origin/{rev}", *(("main", "master") if rev == "HEAD" else ())):
            found = self._ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
            if not found.status and re.fullmatch(r"[0-9a-f]+\n", found.stdout):
                return self.history("--max-count=1", found.stdout.strip())[0]
        return None

    def commit(self, rev: str) -> Commit:
        found = self.find(rev)
        if not found and not self.source.path and re.fullmatch(r"[0-9a-f]{40}", rev):
            self.fetch(f"+{rev}:refs/kept/{rev}")  # such as a pull request's, which is on no branch
            found = self.find(rev)
        if not found:
            raise ConfigError(
                f"{self.source.place}: {self.source.public_address} has no commit, tag or branch '{rev}'. "
                "Check its spelling. If the repository is a shallow clone, run `git fetch --unshallow` in it."
            )
        return found

    def history(self, *options: str) -> list[Commit]:
        """The commits that `git rev-list` gives with these options, newest first."""
        rows = (line.split() for line in self._read("rev-list", "--timestamp", *options, "--").splitlines())
        return [_commit(name, at) for at, name in rows]

    def parents(self, tips: Sequence[Commit]) -> dict[Commit, list[str]]:
        """These commits and all their ancestors, each after its parents, with its parents' hashes."""
        options = ("--timestamp", "--parents", "--topo-order", "--reverse", *(tip.hash for tip in tips))
        rows = (line.split() for line in self._read("rev-list", *options, "--").splitlines())
        return {_commit(name, at): parents for at, name, *parents in rows}

    def subject(self, commit: str) -> str:
        """The first line of its message."""
        (content,) = self.contents([commit])
        return content.partition(b"\n\n")[2].strip().partition(b"\n")[0].decode(errors="replace")[:200]

    def tags(self) -> list[str]:
        return self._read("for-each-ref", "--format=%(refname:lstrip=2)", "refs/tags").splitlines()

    @property
    def is_shallow(self) -> bool:
        return self._read("rev-parse", "--is-shallow-repository").strip() == "true"

    def main_line(self) -> list[Commit]:
        """What the default branch has been, newest first."""
        return self.history("--first-parent", self.commit("HEAD").hash)

    def on_day(self, day: datetime) -> Commit:
        """What the default branch was then. If it did not exist yet, its first commit."""
        line = self.main_line()
        return next((commit for commit in line if commit.date <= day), line[-1])

    def describe(self, commit: str) -> str:
        return self._ask("describe", "--tags", "--long", commit).stdout.strip()

    def entries(self, commit: str) -> dict[str, Entry]:
        rows = self._read("ls-tree", "-r", "-z", "--full-tree", commit).split("\0")[:-1]
        listed = {path: about.split() for about, _, path in (row.partition("\t") for row in rows)}
        found = self.files([name for _, _, name in listed.values()])
        return {
            path: Entry(mode, name, file[1] if file else None)
            for (path, (mode, _, name)), file in zip(listed.items(), found, strict=True)
        }

    def _cat_file(self, option: str, names: Sequence[str]) -> Iterator[tuple[list[str], bytes]]:
        """For each name: the words of git's answer, and with --batch the content too."""
        with tempfile.TemporaryFile() as asked:
            asked.write("".join(f"{name}\n" for name in names).encode(errors="replace"))
            asked.seek(0)
            command, pipe = self._command("cat-file", option, "--buffer"), subprocess.PIPE
            with subprocess.Popen(
                command, stdin=asked, stdout=pipe, stderr=subprocess.DEVNULL, env=_variables(READING)
            ) as process:
                assert process.stdout
                for _ in names:
                    self.store.monitor.checkpoint()
                    if not (words := process.stdout.readline().decode(errors="replace").split()):
                        advice = "Check it with `git fsck`. It must not be a partial clone."
                        raise BrokenError(f"could not read {self.source.public_address}. {advice}")
                    has_content = option == "--batch" and words[-1].isdigit()
                    yield words, process.stdout.read(int(words[-1]) + 1)[:-1] if has_content else b""

    def files(self, names: Sequence[str]) -> list[tuple[str, int] | None]:
        """The hash and size of each file, or None. A name is a hash or `COMMIT:PATH`, on one line."""
        return [
            (words[0], int(words[2])) if words[1:-1] == ["blob"] and words[-1].isdigit() else None
            for words, _ in self._cat_file("--batch-check", names)
        ]

    def contents(self, hashes: Sequence[str]) -> Iterator[bytes]:
        return (content for _, content in self._cat_file("--batch", hashes))


def open_repository(source: GitSource, store: Store) -> Repository:
    """A URL is fetched into the store, unless `rev` is a full hash that is there already."""
    if not shutil.which("git"):
        raise BrokenError(
            f"{source.place}: a repository is read with git, which is not installed. Install it."
        )
    if source.path:
        return Repository(source, _git_directory(source, source.path, store), store)
    folder = store.entry("repositories", content_key(source.public_address))
    with store.exclusive(str(folder)):
        if not folder.exists():
            with store.scratch() as scratch:
                command = [*GIT, "init", "--quiet", "--bare", "--template=", str(scratch / "new")]
                run_process(command, store.monitor, _variables(READING)).require("make a git repository")
                (scratch / "new" / "HEAD").write_text(f"ref: {DEFAULT_BRANCH}\n")
                (scratch / "new").replace(folder)
    repository = Repository(source, folder, store)
    if not (source.is_fixed and repository.find(source.rev)) and (done := repository.fetch()).status:
        raise BrokenError(
            f"{source.place}: could not fetch {source.public_address}:\n{done.tail(5)}\n"
            "Check the address, or clone it yourself and give the path."
        )
    return repository


def repository_around(folder: Path, place: str, store: Store) -> tuple[Repository, PurePosixPath]:
    """The repository whose working tree holds this folder, and where in it the folder is."""
    top = Path(git(folder, "rev-parse", "--show-toplevel") or folder)
    return open_repository(GitSource(str(top), place=place), store), PurePosixPath(folder.relative_to(top))


def _git_directory(source: GitSource, path: Path, store: Store) -> Path:
    """A folder that merely lies inside some repository is refused."""
    variables = _variables(READING | {"GIT_CEILING_DIRECTORIES": str(path.parent)})
    done = run_process([*GIT, "-C", str(path), "rev-parse", "--absolute-git-dir"], store.monitor, variables)
    if done.status:
        said = done.stderr.strip().partition("\n")[0].removeprefix("fatal: ")
        raise ConfigError(
            f"{source.place}: git cannot read '{source.address}': {said}. "
            "Give a repository's top folder, or a URL that starts with https:// or ssh://."
        )
    return Path(done.stdout.removesuffix("\n"))
