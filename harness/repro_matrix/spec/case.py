"""A case: a folder about one bug, its checks, and what case.yaml expects of them."""

import re
import signal
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from repro_matrix.agent.names import covers
from repro_matrix.errors import did_you_mean
from repro_matrix.results.observation import FailureKind
from repro_matrix.results.signature import Signature
from repro_matrix.spec.document import Many, Model, Seconds, Variables
from repro_matrix.spec.selector import Facts, Selector, Selectors, any_matches
from repro_matrix.spec.yaml_text import Location

# Linux's names, whatever the host is: checks run on Linux.
SIGNALS = {"SIGBUS", "SIGKILL", "SIGTRAP", "SIGSYS", "SIGPIPE", *signal.Signals.__members__}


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


class Fails(Model):
    type: str | None = None
    message: str | None = None
    pattern: Annotated[str, AfterValidator(_regex)] | None = None
    signal: Annotated[str, AfterValidator(_signal)] | None = None
    timeout: bool = False
    oom: bool = False

    @model_validator(mode="after")
    def _identifies_one_failure(self) -> Self:
        kinds = [key for key in ("type", "signal", "timeout", "oom") if getattr(self, key)]
        if len(kinds) > 1:
            raise ValueError(f"no failure has both {kinds[0]} and {kinds[1]}. For either, write a list.")
        if not (kinds or self.message or self.pattern):
            raise ValueError("say which failure, with type, message, pattern, signal, timeout or oom.")
        return self

    @property
    def signature(self) -> Signature:
        kind: FailureKind | None = "timeout" if self.timeout else "oom" if self.oom else None
        return Signature(kind, self.type, self.message, self.pattern, self.signal)


class Expectation(Model):
    when: Selectors | None = None
    fails: Many[Fails] = Field(default_factory=list)


class CheckModel(Model):
    needs: Selectors | None = None
    expect: Many[Expectation] = Field(default_factory=list)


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
    timeout: Seconds | None = None
    env: Variables = Field(default_factory=dict)
    values: Literal["ignored"] | None = None
    isolation: Literal["check", "file", "case"] = "check"
    tolerances: dict[str, ToleranceModel] = Field(default_factory=dict)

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
        entries = [entry for glob, entry in self.settings.checks.items() if covers(glob, check)]
        return [fails.signature for entry in entries for expected in entry.expect for fails in expected.fails]

    def expected(self, check: str, facts: Facts) -> Sequence[Signature]:
        """The failures that this check should show here. With none, it must pass."""
        for glob, entry in self.settings.checks.items():
            for expectation in entry.expect if covers(glob, check) else ():
                if any_matches(expectation.when, facts):
                    return [fails.signature for fails in expectation.fails]
        return []
