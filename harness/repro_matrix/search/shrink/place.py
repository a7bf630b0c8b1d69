"""Where a run of a script failed, in terms that outlast any edit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from repro_matrix.backends.job import AGENT
from repro_matrix.results.observation import Frame, Observation
from repro_matrix.search.shrink.script import Script

DUMP = re.compile(r"^.{0,200}\(most recent call first\):\n((?:  File .*\n?)*)", re.MULTILINE)
DUMPED_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)


@dataclass(frozen=True)
class Place:
    statements: tuple[frozenset[int], ...] = ()
    """For each of the script's frames, the origins of its statement. The innermost is last."""
    beyond: Frame | None = None
    """The innermost frame, if that lies outside the script. Its path is only the file's name."""
    is_in_neighbour: bool = False
    """Whether that frame is in another of the user's own files."""

    @property
    def innermost(self) -> frozenset[int]:
        return self.statements[-1] if self.statements else frozenset()

    @property
    def all(self) -> frozenset[int]:
        return frozenset().union(*self.statements)


def _dumped(seen: Observation, path: str) -> list[Frame]:
    """A process that crashes or hangs cannot report, so its stack is the one that faulthandler wrote."""
    dumps = list(DUMP.finditer(seen.output))
    crashed = [dump for dump in dumps if "Current thread" in dump[0].partition("\n")[0]]
    is_crash = seen.failure is not None and seen.failure.kind == "signal"
    chosen = (crashed if is_crash and crashed else dumps)[-1:]  # the main thread's comes last
    found = [frame for dump in chosen for frame in DUMPED_FRAME.findall(dump[1])]
    return [
        Frame(path if file.endswith(f"/{path}") else file, int(line), function)
        for file, line, function in reversed(found)
        if AGENT not in file and "runpy" not in file
    ]


def place_of(script: Script, path: str, seen: Observation) -> Place:
    """`path` is the script's, within its case."""
    is_violent = seen.failure is not None and seen.failure.kind in ("signal", "timeout")
    frames: Sequence[Frame] = _dumped(seen, path) if is_violent else seen.frames
    statements = tuple(
        frozenset(origin for each in script.at_line(frame.line) for origin in script.origins(each))
        for frame in frames
        if frame.path == path
    )
    if not frames or frames[-1].path == path:
        return Place(statements)
    last = frames[-1]
    beyond = Frame(last.path.rpartition("/")[2], last.line, last.function)
    return Place(statements, beyond, not last.path.startswith(("/", "<")) and last.path.endswith(".py"))
