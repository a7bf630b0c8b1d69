"""What happened to one check in one cell: raw facts, no opinion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

FailureKind = Literal["exception", "signal", "timeout", "oom", "exit", "output", "warning"]


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    message: str
    type: str | None = None
    module: str | None = None
    signal: str | None = None
    status: int | None = None
    asserted: bool = False
    """It is an assertion, or the check's own code raised it."""
    asserted_at: str | None = None
    """For an assertion: its file and line in the case."""
    assertion: str | None = None
    """For an assertion: its file and its text, which stay the same when lines are added above it.

    For printed text: the key of case.yaml that it broke, and that key's text.
    """

    def __str__(self) -> str:
        label = self.type or self.signal or {"oom": "out of memory", "timeout": "timeout"}.get(self.kind)
        return ": ".join(filter(None, [label, self.message.strip()]))


@dataclass(frozen=True)
class Frame:
    """One entry of a traceback."""

    path: str
    """Relative to the copy of the case or the project, if it lies there. Otherwise as Python gives it."""
    line: int
    function: str
    source: str = ""


@dataclass(frozen=True)
class Warned:
    """A warning that Python showed."""

    category: str
    message: str
    module: str | None = None
    """The module that defines its category."""


@dataclass(frozen=True)
class Emulation:
    """What the GPU emulator recorded in the check's process, up to the check's end."""

    skipped: bool = False
    """Whether any kernel was launched and its results were not computed."""
    reads: tuple[str, ...] = ()
    """Values that were invented, because no kernel had computed them."""
    gaps: tuple[str, ...] = ()
    """Calls that are not emulated."""
    first_skipped: str = ""
    """The operator or kernel with which the skipping began."""
    pinned: bool = False
    """Whether a skipped kernel could reach pinned host memory, which the host reads unseen."""
    computed: bool = False
    """Whether CPU kernels computed any operator's results."""
    drawn: bool = False
    """Whether they drew random numbers from a generator that the check had seeded."""

    @classmethod
    def from_journal(cls, events: Mapping[str, Sequence[str]]) -> "Emulation":
        return cls(
            skipped=bool(events["skip"]),
            reads=tuple(events["read"]),
            gaps=tuple(events["gap"]),
            first_skipped=next(iter(events["skip"]), ""),
            pinned=bool(events["pinned"]),
            computed=bool(events["computed"]),
            drawn=bool(events["drawn"]),
        )


@dataclass(frozen=True)
class Value:
    """A number, whose shape is empty, or an array that a check recorded."""

    shape: tuple[int, ...]
    numbers: tuple[int | float, ...]
    """Row by row."""


@dataclass(frozen=True)
class Observation:
    """With no `failure`, `skipped` or `problem`, the check passed."""

    case: str
    check: str
    failure: Failure | None = None
    skipped: str | None = None
    """Why it did not run, or skipped itself."""
    problem: str | None = None
    """What went wrong around the check, so that nothing was learnt about it."""
    xfail: bool = False
    """pytest expected a failure. With no `failure`, a strict xfail passed."""
    notes: tuple[str, ...] = ()
    output: str = ""
    seconds: float = 0.0
    emulation: Emulation | None = None
    reruns: tuple["Observation", ...] = ()
    """The same check, with other invented values."""
    values: Mapping[str, Value] = field(default_factory=dict)
    forked: bool = False
    """Its process was a copy of one that had imported its file, and not started cold."""
    cell_failed: bool = False
    """Its `problem` stopped the whole cell."""
    later_failures: tuple[Failure, ...] = ()
    """Those that followed `failure`: in a subtest, in the teardown, or as the process ended."""
    missing_program: str | None = None
    """The program that a command names, if the `problem` is that the environment lacks it."""
    printed: str = ""
    """The standard output alone, of a script or a command."""
    printed_is_cut: bool = False
    """It printed so much that the middle of `printed` is left out."""
    warnings: tuple[Warned, ...] = ()
    """Those of a script or a command, each once."""
    frames: tuple[Frame, ...] = ()
    """The traceback of `failure`, if that is an exception. The innermost frame is last."""
    missing_imports: tuple[str, ...] = ()
    """The modules for want of which it was skipped, or was not collected."""
    uncollected: int = 0
    """How many test functions it stands for, if pytest never collected them."""
