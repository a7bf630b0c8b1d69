"""The files that checks leave: received from the agent, written beside the logs, and copied where asked."""

import base64
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from repro_matrix.agent.artifacts import MAX_BYTES
from repro_matrix.backends.job import Event
from repro_matrix.errors import BrokenError, shortened
from repro_matrix.execution.logs import RunFolder
from repro_matrix.monitor import Monitor
from repro_matrix.results.check_result import CheckResult, Key
from repro_matrix.spec.pytest_arguments import is_below


@dataclass
class Artifact:
    name: str
    content: bytearray = field(default_factory=bytearray)
    check: str | None = None
    """The last that ran in the process which wrote it."""


@dataclass
class Received:
    """One case's files from one cell. The agent shares a container with the checks, so it is not trusted."""

    files: list[Artifact] = field(default_factory=list)
    lost: list[tuple[str, str]] = field(default_factory=list)
    """The name of each that could not be kept, and why."""
    size: int = 0

    def add(self, event: Event) -> None:
        name = event["name"].encode("utf-8", "replace").decode()
        if not is_below(name):
            raise BrokenError(f"the agent sent the file {name[:200]!r}, which is outside the check's folder")
        if not event["start"] or not self.files:
            self.files.append(Artifact(name))
        try:
            piece = base64.b64decode(event["piece"])
        except ValueError as error:
            raise BrokenError(f"the agent's report is garbled: {error}") from error
        self.size += len(piece)
        if self.size > MAX_BYTES:
            raise BrokenError(f"the agent sent more than {MAX_BYTES >> 20} MiB of files")
        self.files[-1].content += piece

    def credit(self, check: str) -> None:
        """A process's files are sent just before its last check is reported."""
        for artifact in reversed(self.files):
            if artifact.check is not None:
                return
            artifact.check = check


def _numbered(name: PurePosixPath, number: int) -> PurePosixPath:
    """`.coverage.2` is a name that `coverage combine` finds."""
    return name if number == 1 else name.with_name(f"{name.stem}.{number}{name.suffix}")


def _write(received: Received, home: Path) -> list[tuple[str | None, str]]:
    """Write them as plain files, and return each one's check and path. A name that recurs gets a number."""
    numbers, written = dict[str, int](), []
    while received.files:
        artifact = received.files.pop(0)
        path = home / artifact.name
        try:
            while path.exists():
                numbers[artifact.name] = numbers.get(artifact.name, 1) + 1
                path = home / _numbered(PurePosixPath(artifact.name), numbers[artifact.name])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(artifact.content)
        except OSError as error:
            received.lost.append((artifact.name, error.strerror or str(error)))
        else:
            written.append((artifact.check, str(path)))
    return written


def with_artifacts(
    results: Sequence[CheckResult], by_case: Mapping[str, Received], folder: RunFolder, monitor: Monitor
) -> list[CheckResult]:
    """Write one cell's files into the run's folder, and list each in a result of its case."""
    paths: dict[Key, list[str]] = {}
    present = {result.key for result in results}
    for case, last in {result.case: result for result in results}.items():
        received = by_case.get(case, Received())
        for check, path in _write(received, folder.artifacts_of(last.cell, case)):
            key = (last.cell, case, check or "")
            paths.setdefault(key if key in present else last.key, []).append(path)
        for said in shortened(
            (f"{name!r} of {last.cell} is not kept: {why}." for name, why in received.lost), 5
        ):
            monitor.note(said)
    return [
        replace(result, artifacts=tuple(paths[result.key])) if result.key in paths else result
        for result in results
    ]


def copy_artifacts(results: Iterable[CheckResult], logs: Path, target: Path) -> None:
    """Copy the results' files to `target`, by cell and case. Some may be an earlier run's."""
    for path in (Path(path) for result in results for path in result.artifacts):
        _runs, _run, _artifacts, *below = path.relative_to(logs.absolute()).parts
        copy = target.joinpath(*below)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
