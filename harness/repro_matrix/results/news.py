"""What a run has to say that the runs before it did not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from repro_matrix.results.check_result import CheckResult, Key
from repro_matrix.results.verdict import Verdict

SHORT = 10
"""How much of a commit's hash is shown."""


@dataclass(frozen=True)
class Move:
    """None is absent. `python` counts as a package."""

    package: str
    before: str | None
    after: str | None

    def __str__(self) -> str:
        return f"{self.package} {self.before or 'none'} → {self.after or 'none'}"


@dataclass(frozen=True)
class CommitRange:
    """Full hashes. `after` made the change, unless one of `untested` did."""

    before: str
    after: str
    subject: str
    """The first line of the message of `after`."""
    untested: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cause:
    """What `run --bisect` found. With no `culprit`, `evidence` says why there is none."""

    culprit: Move | None
    evidence: str
    commit: CommitRange | None = None
    """Set if a commit is the cause, alone or together with a release."""


@dataclass(frozen=True)
class Change:
    result: CheckResult
    before: Verdict | None
    """The last verdict that told anything. None for a check that is new in its cell."""
    since: str | None = None
    """When the run began that first gave the present verdict, if that was an earlier one."""
    moved: Sequence[Move] = ()
    """The lock's difference from the last run in which it was as expected."""
    cause: Cause | None = None
    good_commit: str | None = None
    """The commit that its project was at in that run."""


@dataclass(frozen=True)
class Drift:
    """A recorded value that left its tolerance since the last run."""

    result: CheckResult
    name: str
    detail: str


@dataclass(frozen=True)
class Gone:
    """A check that had a result when it was last asked for, and has none now."""

    cell: str
    case: str
    check: str
    before: Verdict


@dataclass(frozen=True)
class News:
    since: str | None = None
    """When the last run began. None if there was none, and then every surprise is among `failures`."""
    failures: Sequence[Change] = ()
    recoveries: Sequence[Change] = ()
    known: Sequence[Change] = ()
    """Surprises that the last run had too."""
    releases: Mapping[Move, Sequence[str]] = field(default_factory=dict)
    """What `latest` picked up, and in which cells."""
    moves: Mapping[str, Sequence[Move]] = field(default_factory=dict)
    """By cell: every locked package that moved since it last ran."""
    drifts: Sequence[Drift] = ()
    gone: Sequence[Gone] = ()


@dataclass(frozen=True)
class Timeline:
    runs: Sequence[str] = ()
    """When each began, oldest first. The last is the present one."""
    verdicts: Mapping[Key, Sequence[Verdict | None]] = field(default_factory=dict)
    """For each present result: a verdict a run, or None where that run lacked it."""


def installed_versions(result: CheckResult) -> dict[str, str]:
    """With `python`. A package from git is `VERSION@COMMIT`, since its version alone may never change."""
    commits = {
        name: f"{result.packages.get(name, '')}@{commit[:SHORT]}"
        for name, commit in result.package_commits.items()
    }
    return {"python": result.python or "", **result.packages, **commits}


def moves_between(before: Mapping[str, str], after: Mapping[str, str]) -> list[Move]:
    """The packages whose versions differ, by name."""
    names = sorted({*before, *after})
    return [Move(n, before.get(n), after.get(n)) for n in names if before.get(n) != after.get(n)]
