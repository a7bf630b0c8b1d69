"""The repositories that a report is about: which commit of each, and in which folder."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import PurePosixPath

from repro_matrix.errors import ConfigError
from repro_matrix.issue.commit import CommitMatch, match_commit, own_frames
from repro_matrix.issue.text import names
from repro_matrix.issue.text.github import repository_of
from repro_matrix.issue.text.guess import Source
from repro_matrix.issue.text.reading import Reading
from repro_matrix.issue.text.tracebacks import Frame
from repro_matrix.projects.git import Commit, Repository, open_repository
from repro_matrix.spec.git_source import FOLDER_NAME, GitSource
from repro_matrix.store.store import Store

NAMED_COMMIT = re.compile(
    r"(?i)(?:\b(?:commit|revision|rev|sha|hash|head|checkout)\b\W{0,4}|@)([0-9a-f]{7,40})\b"
)
SPEAKS_OF_HEALTH = re.compile(r"(?i)\b(work|fix|good|fine|pass|before)")
MAX_NAMED = 10


@dataclass(frozen=True)
class Located:
    """A repository, with what the report says about its commit."""

    repository: Repository
    match: CommitMatch
    commits: Sequence[Commit]
    """The likeliest first. There is at least one."""
    source: Source
    evidence: str


def default_repository(reading: Reading) -> str | None:
    """The issue's own, if the traceback may have frames in it. A released package needs none."""
    if not (address := repository_of(reading.report.url)):
        return None
    name = GitSource(address).name.lower()
    frames = frames_not_at_hand(reading, own_frames(reading.traceback))
    folders = {part.lower() for frame in own_frames(reading.traceback) for part in frame.path.split("/")[:-1]}
    if frames and folders & {name, f"{name}-main", f"{name}-master"}:
        return address
    is_released = names.kin(names.of_word(name) or name) in map(names.kin, reading.frames)
    return address if frames and not is_released else None


def frames_not_at_hand(reading: Reading, frames: Sequence[Frame]) -> list[Frame]:
    """Those that are in neither the report's script nor its other files."""
    texts = [*reading.files.values(), *([reading.script.code] if reading.script else [])]
    at_hand = {PurePosixPath(name).name for name in reading.files}
    if reading.script:
        at_hand |= {PurePosixPath(frame.path).name for frame in reading.traceback[:1]}
    shown = {frame.path for frame in frames if frame.source and any(frame.source in text for text in texts)}
    return [f for f in frames if f.path not in shown and PurePosixPath(f.path).name not in at_hand]


def open_all(addresses: Sequence[str], store: Store) -> list[Repository]:
    """Where several would be in folders of one name, each is named after the folder above it."""
    sources = [GitSource(address, place="--repo") for address in addresses]
    if any(not address.strip() or address.startswith("-") for address in addresses):
        raise ConfigError("--repo: give a git repository's path or URL.")
    if len({source.public_address for source in sources}) < len(sources):
        raise ConfigError("--repo: one repository is given twice. Give each once.")
    counts = Counter(source.name for source in sources)
    for position, source in enumerate(sources):
        if counts[source.name] > 1:
            above = re.sub(r"[^\w.+-]", "-", PurePosixPath(source.public_address).parent.name)
            taken = not re.fullmatch(FOLDER_NAME, above) or above in (each.name for each in sources)
            sources[position] = replace(source, folder=f"{source.name}-{position + 1}" if taken else above)
    return [open_repository(source, store) for source in sources]


def in_folder(repository: Repository, name: str) -> Repository:
    if not re.fullmatch(FOLDER_NAME, name):
        return repository
    return replace(repository, source=replace(repository.source, folder=name))


def reporters_root(match: CommitMatch) -> str:
    """Where the repository lay on the reporter's machine. Empty if the traceback does not say."""
    own = own_frames(list(match.paths))
    roots = [f.path.removesuffix(f"/{match.paths[f]}") for f in own if f.path.endswith(f"/{match.paths[f]}")]
    return Counter(roots).most_common(1)[0][0] if roots else ""


def _named_revisions(reading: Reading, repository: Repository) -> Iterator[tuple[str, str]]:
    """The commits that the reporter names, and the tags of the versions that they name, with their words."""
    for line in reading.report.lines:
        if line.by_reporter and not SPEAKS_OF_HEALTH.search(line.text):
            yield from ((found[1], f"“{found[0]}”") for found in NAMED_COMMIT.finditer(line.text))
    own = names.kin(names.of_word(repository.source.name) or "")
    for mention in reading.mentions:
        if own and names.kin(mention.name) == own and not mention.works and mention.version[0].isdigit():
            yield from ((f"refs/tags/{v}{mention.version}", mention.evidence) for v in ("v", ""))


def _named_commit(reading: Reading, repository: Repository) -> tuple[Commit, str] | None:
    for rev, evidence in list(dict(_named_revisions(reading, repository)).items())[:MAX_NAMED]:
        if commit := repository.find(rev):
            return commit, evidence
    return None


def _fit(match: CommitMatch) -> str:
    return f"{len(match.paths) - len(match.misfits)} of the traceback's {len(match.paths)} frames in it fit"


def locate(
    repository: Repository, reading: Reading, date: datetime | None, rev: str | None = None
) -> Located:
    """`rev` is --commit. Otherwise the traceback decides; then a commit that is named; then the date."""
    if rev is not None:
        commit = replace(repository, source=replace(repository.source, place="--commit")).commit(rev)
        match = match_commit(repository, reading.traceback, date, commit)
        return Located(
            repository, match, [commit], "stated", f"--commit; {_fit(match)}" if match.paths else "--commit"
        )
    newest = repository.commit("HEAD")
    match, named = match_commit(repository, reading.traceback, date), _named_commit(reading, repository)
    if named and (named[0] in match.commits or not match.commits):
        return Located(repository, match, [named[0]], "stated", named[1])
    if match.commits:
        evidence = f"{_fit(match)}; no other of {match.searched:,} commits fits as well"
        if len(match.commits) > 1:
            days = sorted(f"{commit.date:%Y-%m-%d}" for commit in match.commits)
            chosen = (
                "the date decides which is tried first" if date else "with no date, the newest is tried first"
            )
            equals = f"{len(days):,} of {match.searched:,} commits fit equally, from {days[0]} to {days[-1]}"
            evidence = f"{_fit(match)}; {equals}; {chosen}"
        return Located(repository, match, match.commits, "inferred", evidence)
    if date:
        return Located(
            repository, match, [repository.on_day(date)], "assumed", "the default branch on that day"
        )
    return Located(
        repository, match, [newest], "assumed", "the newest; no traceback or date points to another"
    )
