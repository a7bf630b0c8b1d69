"""Finds the reporter's commit, by comparing a traceback's frames with the files of each commit."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from repro_matrix.issue.text.tracebacks import Frame
from repro_matrix.projects.git import Commit, Repository
from repro_matrix.spec.text import MAX_SETTINGS_BYTES

MAX_COMMITS = 20_000
MAX_FRAMES = 60
MAX_FILES = 20
MAX_DEPTH = 12
SAMPLES = 150
"""How many commits are asked whether they have a file, before the whole history is."""
SOURCE_FOLDERS = ("", "src/", "lib/", "python/")
"""Where a repository keeps the packages that it installs."""
IN_PYTHON_ITSELF = re.compile(r"(?i)/lib/python\d[\d.]*/|/python\d+/lib/|conda\d?/(envs/[^/]+/)?lib/")
DEFINITION = re.compile(r"\s*+(?:async def|def|class) (\w+)")

Offsets = Mapping[Frame, int | None]
"""For each frame: how many lines its text lies from the reported line. None if the file lacks it."""


@dataclass(frozen=True)
class CommitMatch:
    commits: Sequence[Commit] = ()
    """Those that fit equally well, the likeliest first."""
    searched: int = 0
    paths: Mapping[Frame, str] = field(default_factory=dict)
    """The frames that lie in the repository, each with its file there."""
    misfits: Sequence[Frame] = ()
    """Those of them whose text is not on the reported line."""


def own_frames(frames: Sequence[Frame]) -> list[Frame]:
    """Those in files that came with neither Python nor a wheel."""
    files = [frame for frame in frames if frame.path.endswith(".py") and not frame.installed]
    return [frame for frame in files if not IN_PYTHON_ITSELF.search(frame.path)]


def _possible_paths(frame: Frame) -> list[str]:
    """Where the frame's file may lie in a repository, the longest match first."""
    if frame.installed:
        return [folder + frame.installed for folder in SOURCE_FOLDERS]
    parts = [part for part in frame.path.split("/") if part not in ("", ".", "..")][-MAX_DEPTH:]
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _paths(repository: Repository, frames: Sequence[Frame], sample: Sequence[Commit]) -> dict[Frame, str]:
    """Give each frame the file that it is, if some commit has one."""
    possible = {frame: _possible_paths(frame) for frame in frames}
    names = sorted({path for paths in possible.values() for path in paths})
    asked = [(commit.hash, name) for commit in sample for name in names]
    found = repository.files([f"{commit}:{name}" for commit, name in asked])
    existing = {name for (_, name), file in zip(asked, found, strict=True) if file}
    paths = {}
    for frame in frames:
        if path := next((each for each in possible[frame] if each in existing), None):
            paths[frame] = path
    # A program that was started inside a subfolder names its files from there.
    unplaced = [frame for frame in own_frames(frames) if frame not in paths and frame.source]
    return paths | _by_last_part(repository, unplaced, sample[:: max(1, len(sample) // 5)])


def _by_last_part(
    repository: Repository, frames: Sequence[Frame], sample: Sequence[Commit]
) -> dict[Frame, str]:
    """Find files whose paths end as these frames' do, and that hold the frame's text."""
    paths: dict[Frame, str] = {}
    for commit in sample:
        wanted = [frame for frame in frames if frame not in paths and not re.match(r"/|~|\w:", frame.path)]
        entries = repository.entries(commit.hash) if wanted else {}
        for frame in wanted:
            ending = f"/{_possible_paths(frame)[0]}"
            named = [path for path in entries if path.endswith(ending) and path.isprintable()][:SAMPLES]
            contents = repository.contents([entries[path].object for path in named])
            offsets = {path: _offset(frame, _lines(text)) for path, text in zip(named, contents, strict=True)}
            if holding := [(offset, path) for path, offset in offsets.items() if offset is not None]:
                paths[frame] = min(holding)[1]
    return paths


def _lines(content: bytes) -> list[str]:
    return content[:MAX_SETTINGS_BYTES].decode("utf-8", "replace").split("\n")


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _in_function(frame: Frame, above: Sequence[str]) -> bool:
    """Whether the frame's function starts in these lines. With no text to go by, it must be the last to."""
    if not frame.function.isidentifier():
        return bool(frame.source)
    names = [found[1] for line in above if (found := DEFINITION.match(line))]
    return frame.function in (names if frame.source else names[-1:])


def _offset(frame: Frame, lines: Sequence[str]) -> int | None:
    """A pasted traceback may have lost the end of a long line, so only the start is compared."""
    source, reported = _squeezed(frame.source), frame.line or 1
    if not source:
        return 0 if reported <= len(lines) and _in_function(frame, lines[:reported]) else None
    numbers = [number for number, line in enumerate(lines, 1) if _squeezed(line).startswith(source)]
    nearest = min(numbers, key=lambda number: abs(number - reported), default=None)
    if nearest is None or not _in_function(frame, lines[:nearest]):
        return None
    return abs(nearest - reported) if frame.line else 0


def _offsets(repository: Repository, commits: Sequence[Commit], paths: Mapping[Frame, str]) -> list[Offsets]:
    """One for each commit. Each version of a file is read once."""
    offsets: list[dict[Frame, int | None]] = [dict.fromkeys(paths) for _ in commits]
    for path in set(paths.values()):
        frames = [frame for frame in paths if paths[frame] == path]
        files = repository.files([f"{commit.hash}:{path}" for commit in commits])
        versions = list({file[0] for file in files if file})
        by_version = {}
        for version, content in zip(versions, repository.contents(versions), strict=True):
            lines = _lines(content)
            by_version[version] = {frame: _offset(frame, lines) for frame in frames}
        for own, file in zip(offsets, files, strict=True):
            own.update(by_version[file[0]] if file else {})
    return list(offsets)


def _best(offsets: Mapping[Commit, Offsets], date: datetime | None) -> list[Commit]:
    """The text decides first. Then comes the date, and last how far an edit has moved the lines."""

    def fit(commit: Commit) -> tuple[int, int, bool, int]:
        found = [offset for offset in offsets[commit].values() if offset is not None]
        return len(found), found.count(0), date is None or commit.date <= date, -sum(found)

    fits = {commit: fit(commit) for commit in offsets}
    best = max(fits.values())
    return [commit for commit in offsets if fits[commit] == best]


def _likeliest_first(tied: Sequence[Commit], main_line: set[str], date: datetime | None) -> list[Commit]:
    """People run the default branch's newest commit. Of those after the report, the first is likeliest."""

    def rank(commit: Commit) -> tuple[bool, float]:
        is_later = date is not None and commit.date > date
        seconds = commit.date.timestamp()
        return commit.hash not in main_line, seconds if is_later else -seconds

    return sorted(tied, key=rank)


def _history(repository: Repository, date: datetime | None) -> list[Commit]:
    """Every branch's commits, or as many as are searched of those nearest to the date."""
    tips = ("--glob=refs/pull/*/head", "--branches", "--tags", "--remotes", repository.commit("HEAD").hash)
    commits = repository.history(*tips)
    if date and len(commits) > MAX_COMMITS:
        nearest = set(sorted(commits, key=lambda commit: abs(commit.date - date))[:MAX_COMMITS])
        return [commit for commit in commits if commit in nearest]
    return commits[:MAX_COMMITS]


def match_commit(
    repository: Repository, traceback: Sequence[Frame], date: datetime | None, only: Commit | None = None
) -> CommitMatch:
    """With `only`, no other commit is compared. If no frame lies in the repository, no commit is given."""
    commits = [only] if only else _history(repository, date)
    own = own_frames(traceback)
    usable = [f for f in traceback if (f.installed or f in own) and f.path.isprintable()]
    frames = list(dict.fromkeys(usable))[-MAX_FRAMES:]
    paths = _paths(repository, frames, commits[:: max(1, len(commits) // SAMPLES)])
    innermost = list(dict.fromkeys(paths[frame] for frame in reversed(frames) if frame in paths))[:MAX_FILES]
    paths = {frame: paths[frame] for frame in frames if paths.get(frame) in innermost}
    offsets = dict(zip(commits, _offsets(repository, commits, paths), strict=True))
    # A file that has a frame's name, and never had its text, is another file.
    known = {frame.path for each in offsets.values() for frame, offset in each.items() if offset is not None}
    paths = {frame: path for frame, path in paths.items() if frame.path in known or only}
    if not paths:
        return CommitMatch(searched=len(commits))
    main_line = {commit.hash for commit in repository.main_line()}
    ordered = _likeliest_first(_best(offsets, date), main_line, date)
    telling = [frame for frame in paths if frame.source or frame.function.isidentifier()]
    return CommitMatch(ordered, len(commits), paths, [f for f in telling if offsets[ordered[0]][f] != 0])
