"""A case: a folder about one bug, its checks, and what case.yaml expects of them."""

import builtins
import re
import signal
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from repro_matrix.agent.names import covers
from repro_matrix.agent.texts import plain
from repro_matrix.errors import did_you_mean
from repro_matrix.results.accepted import AcceptedFailure
from repro_matrix.results.observation import FailureKind
from repro_matrix.results.signature import Signature
from repro_matrix.spec.command import Command, parse_command
from repro_matrix.spec.document import Many, Model, Name, Seconds, Variables, matching
from repro_matrix.spec.pytest_arguments import artifact_glob
from repro_matrix.spec.selector import Facts, Selector, Selectors, any_matches
from repro_matrix.spec.yaml_text import Location

# Linux's names, whatever the host is: checks run on Linux.
SIGNALS = {"SIGBUS", "SIGKILL", "SIGTRAP", "SIGSYS", "SIGPIPE", *signal.Signals.__members__}
KINDS: tuple[FailureKind, ...] = ("timeout", "oom", "output", "warning")
"""The kinds of failure that `fails` has a key for."""
BUILTIN_WARNINGS = [name for name in dir(builtins) if name.endswith("Warning")]
MAX_TEXT = 100_000


def _signal(text: str) -> str:
    name = "SIG" + text.upper().removeprefix("SIG")
    if name not in SIGNALS:
        raise ValueError(
            f"'{text}' is not a signal's name. {did_you_mean(name, ['SIGSEGV', 'SIGABRT', *SIGNALS])}"
        )
    return name


def _regex(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a regular expression: {error}. For plain text, use `message`.") from error
    return text


def _command(text: str) -> str:
    parse_command(text)
    return text


def _below(text: str) -> str:
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts or "\0" in text:
        raise ValueError(
            f"'{text}' is not a folder below the project's root, or the case's. Name one that is."
        )
    return str(path)


def _printable(text: str) -> str:
    if not plain(text).strip():
        raise ValueError("is empty, so every output holds it. Write the text to look for.")
    if len(text) > MAX_TEXT:
        raise ValueError(f"is longer than {MAX_TEXT:,} characters. Give the part that matters.")
    return text


def _category(text: str) -> str:
    """A misspelt category would match no warning, and the check would always pass."""
    name = text.rpartition(".")[2]
    for meant in get_close_matches(name, BUILTIN_WARNINGS, n=1, cutoff=0.9):
        if not name.endswith(meant):
            raise ValueError(f"'{text}' is not a warning's class. Did you mean '{meant}'?")
    if name.islower():
        raise ValueError(f"'{text}' is not a warning's class. Name one, or write `error` for every warning.")
    return text


def _warning(value: object) -> object:
    """A word is a category. `error` is every warning, as in `python -W error`."""
    if isinstance(value, str):
        return {} if value == "error" else {"type": value}
    return value


class Fails(Model):
    type: str | None = None
    message: str | None = None
    pattern: Annotated[str, AfterValidator(_regex)] | None = None
    signal: Annotated[str, AfterValidator(_signal)] | None = None
    timeout: bool = False
    oom: bool = False
    output: bool = False
    warning: bool = False

    @model_validator(mode="after")
    def _identifies_one_failure(self) -> Self:
        kinds = [key for key in ("type", "signal", *KINDS) if getattr(self, key)]
        if len(kinds) > 1 and kinds != ["type", "warning"]:
            raise ValueError(f"no failure has both {kinds[0]} and {kinds[1]}. For either, write a list.")
        if not (kinds or self.message or self.pattern):
            raise ValueError(
                "say which failure, with type, message, pattern, signal, timeout, oom, output or warning."
            )
        return self

    @property
    def signature(self) -> Signature:
        kind = next((kind for kind in KINDS if getattr(self, kind)), None)
        return Signature(kind, self.type, self.message, self.pattern, self.signal)


class Expectation(Model):
    when: Selectors | None = None
    fails: Many[Fails] = Field(default_factory=list)


class WarningModel(Model):
    """Warnings that fail a check. With neither key, it is every warning."""

    type: Annotated[str, matching(r"[\w.]+", "a class's name"), AfterValidator(_category)] | None = None
    message: str | None = None


class CheckModel(Model):
    needs: Selectors | None = None
    expect: Many[Expectation] = Field(default_factory=list)
    prints: Many[Annotated[str, AfterValidator(_printable)]] = Field(default_factory=list)
    never_prints: Many[Annotated[str, AfterValidator(_printable)]] = Field(default_factory=list)
    warnings: Many[Annotated[WarningModel, BeforeValidator(_warning)]] = Field(default_factory=list)

    @property
    def judges_output(self) -> bool:
        return bool(self.prints or self.never_prints or self.warnings)


class ToleranceModel(Model):
    rtol: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0.0
    atol: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0.0


class CaseModel(Model):
    version: str = "1"
    title: str = ""
    source: str = ""
    notes: str = ""
    needs: Selectors | None = None
    checks: dict[str, CheckModel] = Field(default_factory=dict)
    scripts: Many[str] = Field(default_factory=list)
    commands: dict[Name, Annotated[str, AfterValidator(_command)]] = Field(default_factory=dict)
    workdir: Annotated[str, AfterValidator(_below)] = "."
    discover: bool = True
    timeout: Seconds | None = None
    env: Variables = Field(default_factory=dict)
    values: Literal["ignored"] | None = None
    isolation: Literal["check", "file", "case"] = "check"
    tolerances: dict[str, ToleranceModel] = Field(default_factory=dict)
    artifacts: Many[Annotated[str, AfterValidator(artifact_glob)]] = Field(default_factory=list)

    def selectors(self) -> Iterator[tuple[Location, Selector]]:
        groups: dict[Location, list[Selector] | None] = {("needs",): self.needs}
        for glob, entry in self.checks.items():
            groups["checks", glob, "needs"] = entry.needs
            groups |= {("checks", glob, "expect", i, "when"): e.when for i, e in enumerate(entry.expect)}
        for location, selectors in groups.items():
            yield from (((*location, i), selector) for i, selector in enumerate(selectors or ()))


@dataclass(frozen=True)
class Case:
    id: str
    root: Path
    """The folder that `files` are relative to. It is above `folder` where cases share a conftest.py."""
    folder: Path
    files: tuple[str, ...]
    """All that is copied into a cell."""
    scripts: tuple[str, ...]
    tests: tuple[str, ...]
    """Pytest files. These and `scripts` are relative to `folder`."""
    settings: CaseModel
    places: Mapping[str, str]
    """Where each `checks` entry is written."""
    project: tuple[str, ...] = ()
    """If it is a project's own suite: the environments that install that project. No other runs it."""
    targets: tuple[str, ...] = (".",)
    """What pytest is told to collect, from `folder`. With none, it goes by its `testpaths`."""
    empty_folders: tuple[str, ...] = ()
    """These are made beside `files`, and are relative to `root` too."""
    accepted: Mapping[tuple[str, str], Sequence[AcceptedFailure]] = field(default_factory=dict)
    """By cell and check: the failures that `repro accept` recorded."""
    pytest_arguments: tuple[str, ...] = ()
    """What was typed after `--`."""
    artifacts: tuple[str, ...] = ()
    """Globs for the files that this run brings out of each cell. Only `repro run` asks for any."""

    @property
    def commands(self) -> dict[str, Command]:
        return {name: parse_command(text) for name, text in self.settings.commands.items()}

    @property
    def programs(self) -> tuple[str, ...]:
        """The checks that are no pytest tests: its scripts and its commands."""
        return (*self.scripts, *self.settings.commands)

    @property
    def needs_pytest(self) -> bool:
        return bool(self.tests) or any(command.needs_pytest for command in self.commands.values())

    def entries(self, check: str) -> list[CheckModel]:
        """The `checks` entries that cover this check."""
        return [entry for glob, entry in self.settings.checks.items() if covers(glob, check)]

    @property
    def ignores_values(self) -> bool:
        return self.settings.values == "ignored"

    def applies(self, facts: Facts) -> bool | None:
        if self.project and facts.environment not in self.project:
            return False
        return any_matches(self.settings.needs, facts)

    def omitted(self, facts: Facts) -> list[str]:
        """The `checks` entries whose own needs rule this cell out."""
        return [
            glob for glob, entry in self.settings.checks.items() if any_matches(entry.needs, facts) is False
        ]

    def signatures(self, check: str) -> list[Signature]:
        """Every failure that is expected of this check, in any cell."""
        entries = self.entries(check)
        own = [fails.signature for entry in entries for expected in entry.expect for fails in expected.fails]
        return [*own, *(each for key, found in self.accepted.items() if key[1] == check for each in found)]

    def expected(self, check: str, facts: Facts) -> Sequence[Signature]:
        """The failures that case.yaml expects of this check here. With none, it must pass or be accepted."""
        for glob, entry in self.settings.checks.items():
            for expectation in entry.expect if covers(glob, check) else ():
                if any_matches(expectation.when, facts):
                    return [fails.signature for fails in expectation.fails]
        return []
