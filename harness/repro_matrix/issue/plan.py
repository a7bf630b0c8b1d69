"""Joins what a report says with its repositories: what to run, where, and in which environments."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

from repro_matrix.errors import listed
from repro_matrix.issue import missing
from repro_matrix.issue.commit import match_commit, own_frames
from repro_matrix.issue.missing import Missing
from repro_matrix.issue.placement import from_root, program_file, sibling_folder, working_folder
from repro_matrix.issue.repositories import Located, frames_not_at_hand, in_folder, reporters_root
from repro_matrix.issue.text.guess import Fact, Guess, Inference, Source
from repro_matrix.issue.text.inference import infer
from repro_matrix.issue.text.reading import Reading
from repro_matrix.issue.text.tracebacks import Frame
from repro_matrix.packages.index import Index
from repro_matrix.packages.pins import GRACE
from repro_matrix.projects.git import Commit, Repository
from repro_matrix.projects.git_files import files_at
from repro_matrix.projects.imports import foreign_imports
from repro_matrix.projects.provided import provided_names
from repro_matrix.spec.git_source import GitSource
from repro_matrix.system.machine import Platform

ASK_FOR_COMMIT = "Which commit did you run? Please post the output of `git rev-parse HEAD` and of `git diff`."
EDITED = re.compile(
    r"(?i)\b(?:chang|edit|modifi|updat|patch)(?:e|ed)\b[^.\n]{0,30}?([\w/-]{1,80}\.(?:json|ya?ml|toml|cfg|ini))\b"
)
COMMITS_TRIED = 3


@dataclass(frozen=True)
class Plan:
    reading: Reading
    """With the command as it is run."""
    inference: Inference
    folder: str = ""
    """Below the repository's root, where the command runs."""
    lacking: Sequence[Missing] = ()
    """What the reporter ran and we do not have."""
    imports: Sequence[str] = ()
    """The modules from elsewhere that the repository's code is sure to import."""
    files: Mapping[Frame, str] = field(default_factory=dict)
    """The reported frames that lie in a repository, each with its file there."""


def _command_facts(reading: Reading, folder: str = "") -> list[Fact]:
    if not reading.command:
        return []
    source: Source = "stated" if reading.command_is_stated else "inferred"
    evidence = reading.command_evidence + (f"; run in {folder}" if folder else "")
    return [Fact("command", reading.command.text, source, evidence)]


def _absent_program(reading: Reading, files: Sequence[str] = (), folder: str = "") -> str:
    """The file that the command runs, if neither the report nor the repository has it."""
    name = program_file(reading.command) if reading.command else ""
    own = [*reading.files, *([reading.script.name] if reading.script else [])]
    in_repository = posixpath.normpath(posixpath.join(folder, name)) in files
    return "" if name in own or in_repository else name


def plan_alone(reading: Reading, date: datetime | None, index: Index, platform: Platform) -> Plan:
    """For a report that comes with no repository."""
    inference = infer(reading, date, index, platform)
    lacking = [missing.program_file(name, False) for name in [_absent_program(reading)] if name]
    facts = [*inference.facts, *_command_facts(reading)]
    questions = [*inference.questions, *(each.question for each in lacking)]
    return Plan(reading, replace(inference, facts=facts, questions=questions), lacking=lacking)


def _day(commit: Commit, first: Guess, index: Index) -> datetime:
    """With no date, the reporter's day is no earlier than their commit and their releases."""
    pinned = (
        (release, version) for name, version in first.needed.items() for release in index.releases(name)
    )
    dates = [release.date for release, version in pinned if str(release.version) == version and release.date]
    return max([commit.date, *dates]) + GRACE


def _undated(infer_on: Callable[[datetime | None], Inference], commit: Commit, index: Index) -> Inference:
    """Where a traceback fits several releases, those of the commit's time are likelier than later ones."""
    inference = infer_on(None)
    if _day(commit, inference.guesses[0], index) > commit.date + GRACE:
        then = infer_on(commit.date + GRACE)
        known = {(fact.name, fact.source) for fact in inference.facts if fact.source != "assumed"}
        if known <= {(fact.name, fact.source) for fact in then.facts}:
            own_day = then.guesses[0].as_of
            guesses = [replace(g, as_of=None) if g.as_of == own_day else g for g in then.guesses]
            inference = replace(then, guesses=guesses)
    day = _day(commit, inference.guesses[0], index)
    dated = Fact(
        "date", f"{day:%Y-%m-%d}", "assumed", "after the commit and the pins; --date gives a better one"
    )
    return replace(inference, facts=[dated if fact.name == "date" else fact for fact in inference.facts])


def _sibling(repository: Repository, reading: Reading, day: datetime) -> Located:
    match = match_commit(repository, reading.traceback, day)
    commit = match.commits[0] if match.commits else repository.on_day(day)
    if reading.command:
        repository = in_folder(repository, sibling_folder(reading.command, repository.entries(commit.hash)))
    if match.commits:
        return Located(repository, match, [commit], "inferred", "its frames in the traceback")
    return Located(repository, match, [commit], "assumed", f"its default branch on {day:%Y-%m-%d}")


def _sources(chosen: Sequence[tuple[Repository, Commit]]) -> tuple[GitSource, ...]:
    sources: dict[str, GitSource] = {}
    for position, (repository, commit) in enumerate(chosen, 1):
        source = repository.source
        folder = f"{source.name}-{position}" if source.name in sources else source.name
        sources[folder] = replace(source, rev=commit.hash, folder=folder)
    return tuple(sources.values())


def _worth_trying(commits: Sequence[Commit]) -> list[Commit]:
    """The likeliest, the oldest and the middle one. A fix may leave every line of the traceback in place."""
    by_date = sorted(commits, key=lambda commit: commit.date)
    return list(dict.fromkeys([commits[0], by_date[0], by_date[len(by_date) // 2], by_date[-1]]))[
        :COMMITS_TRIED
    ]


def _doubts(main: Located, date: datetime | None) -> list[str]:
    """Why a pass would not speak for the reporter's code."""
    if files := sorted({main.match.paths[frame] for frame in main.match.misfits}):
        named = listed((missing.code(file) for file in files), 3)
        return [
            f"The traceback's lines in {named} are not those of the commit that was run. {ASK_FOR_COMMIT}"
        ]
    is_open = main.source == "assumed" or len(main.commits) > COMMITS_TRIED
    return [ASK_FOR_COMMIT] if is_open and not date else []


def _import_doubts(reading: Reading, provided: Collection[str]) -> list[str]:
    """We install the repositories, and the reporter may not have."""
    modules = (missing.missing_module(symptom.failure) or "" for symptom in reading.symptoms)
    own = [module for module in modules if module.partition(".")[0] in provided]
    return [
        f"{missing.code(module)} can be imported here. How did you install the project?" for module in own
    ]


def _lacking(reading: Reading, placed: Collection[Frame]) -> Iterator[Missing]:
    """The reporter's own files and settings."""
    known = {frame.path for frame in placed}
    frames = frames_not_at_hand(reading, [f for f in own_frames(reading.traceback) if f.path not in known])
    yield from map(missing.own_file, list(dict.fromkeys(frame.path for frame in frames))[:3])
    prose = "\n".join(line.text for line in reading.report.lines if line.by_reporter and not line.fence)
    edited = [name for name in dict.fromkeys(EDITED.findall(prose)) if name not in reading.files]
    yield from map(missing.edited_file, edited[:3])


def _commit_fact(name: str, located: Located) -> Fact:
    return Fact(name, located.commits[0].hash[:10], located.source, located.evidence)


def plan_in_repositories(
    reading: Reading,
    main: Located,
    others: Sequence[Repository],
    given_date: datetime | None,
    index: Index,
    platform: Platform,
) -> Plan:
    date, root, folder = given_date or reading.report.date, reporters_root(main.match), ""
    main = replace(main, repository=in_folder(main.repository, posixpath.basename(root)))
    checkout = files_at(main.repository, main.commits[0])
    if command := reading.command:
        folder = working_folder(
            replace(reading, command=from_root(command, root)), main.match, checkout.files
        )
        reading = replace(reading, command=from_root(command, root, folder))
    beside = [files_at(each, each.on_day(date or main.commits[0].date)) for each in others]
    provided = {name for each in (checkout, *beside) for name in provided_names(each)}
    infer_on = partial(
        infer, reading, index=index, platform=platform, provided=provided or {checkout.root.name}
    )
    inference = infer_on(given_date) if date else _undated(infer_on, main.commits[0], index)

    def with_siblings(commit: Commit) -> tuple[list[Located], tuple[GitSource, ...]]:
        day = date or _day(commit, inference.guesses[0], index)
        siblings = [_sibling(each, reading, day) for each in others]
        chosen = [(main.repository, commit), *((each.repository, each.commits[0]) for each in siblings)]
        return siblings, _sources(chosen)

    siblings, sources = with_siblings(main.commits[0])
    first, *rest = (replace(guess, repositories=sources) for guess in inference.guesses)
    on_device = [guess for guess in rest[:1] if guess.device != first.device]
    elsewhere = [
        replace(
            first, repositories=with_siblings(commit)[1], why=f"at {commit.hash[:10]}, which fits as well"
        )
        for commit in _worth_trying(main.commits)[1:]
    ]
    facts = [
        *inference.facts,
        _commit_fact("commit", main),
        *(_commit_fact(f"../{each.repository.source.name}", each) for each in siblings),
    ]
    absent = [
        missing.program_file(name, True)
        for name in [_absent_program(reading, checkout.files, folder)]
        if name
    ]
    inference = replace(
        inference,
        facts=[*facts, *_command_facts(reading, folder)],
        guesses=[first, *on_device, *elsewhere, *rest[len(on_device) :]],
        questions=[*inference.questions, *(each.question for each in absent)],
        doubts=[*inference.doubts, *_doubts(main, date), *_import_doubts(reading, provided)],
    )
    start = (
        posixpath.normpath(posixpath.join(folder, program_file(reading.command))) if reading.command else ""
    )
    imports = foreign_imports(checkout, [start, *main.match.paths.values()])
    imports = [module for module in imports if module.partition(".")[0] not in provided]
    files = {frame: path for each in (main, *siblings) for frame, path in each.match.paths.items()}
    return Plan(reading, inference, folder, absent or list(_lacking(reading, files)), imports, files)
