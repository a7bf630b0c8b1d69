"""Which checks an export holds, and the files with which an image runs them by itself."""

import json
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from repro_matrix.agent.names import covers, may_reach, selects
from repro_matrix.backends.job import Assignment, run_agent
from repro_matrix.backends.layout import FOLDER, PREFIX
from repro_matrix.backends.prepared import BackendFeatures, Launch, PreparedEnvironment
from repro_matrix.devices.setup import DeviceSetup
from repro_matrix.spec.cell import Environment

RUNNER = "run_checks.py"


def checks_of(assignment: Assignment) -> tuple[list[str], list[str]]:
    """Its scripts and commands, and the pytest files that may hold a chosen test."""
    case, only = assignment.case, assignment.only or ["*"]
    kept = [f for f in (*case.programs, *case.tests) if not any(covers(glob, f) for glob in assignment.omit)]
    return (
        [file for file in kept if file in case.programs and any(selects(glob, file) for glob in only)],
        [file for file in kept if file in case.tests and any(may_reach(glob, file) for glob in only)],
    )


@dataclass(frozen=True, kw_only=True)
class _ExportedImage(PreparedEnvironment):
    """It starts nothing, and notes how the agent would have been started."""

    files: dict[str, bytes | Path] = field(default_factory=dict)

    def stream(
        self, launch: Launch, arguments: Sequence[str], silence: float
    ) -> Generator[bytes, None, None]:
        start = {"arguments": arguments, "env": {"REPRO_DATA": "/data", **launch.env}}
        self.files.update(launch.files)
        self.files["start.json"] = f"{json.dumps(start, indent=1)}\n".encode()
        yield from ()

    def interact(self, launch: Launch, command: Sequence[str], cwd: str) -> int:
        raise NotImplementedError


def runnable_files(
    work: Sequence[Assignment], environment: Environment, setup: DeviceSetup
) -> dict[str, bytes | Path]:
    """Return the agent, its job and the cases as `repro run` lays them out, and a script to start them."""
    image = _ExportedImage(
        python=f"{PREFIX}/bin/python", features=BackendFeatures(hides_files=True, limits_memory=True)
    )
    list(run_agent(image, replace(environment, data={}), setup, work))
    return image.files | {RUNNER: FOLDER / "export" / RUNNER}
