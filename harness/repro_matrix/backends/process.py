"""Checks and installers as plain processes on this machine."""

import logging
import os
import shlex
import shutil
import signal
import subprocess
import tarfile
import tempfile
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from repro_matrix.backends.prepared import Launch, PreparedEnvironment
from repro_matrix.errors import BrokenError
from repro_matrix.monitor import Monitor
from repro_matrix.system.archives import Files, write_files
from repro_matrix.system.owners import claimed, marked
from repro_matrix.system.processes import Completed, Listener, run_process, signal_group, watched_lines

logger = logging.getLogger(__name__)
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def _send(process: subprocess.Popen[bytes], data: bytes) -> None:
    """Nothing is left in a buffer, which could not be flushed once the process has ended."""
    assert process.stdin
    while data:
        data = data[os.write(process.stdin.fileno(), data) :]


@dataclass(frozen=True)
class Invocation:
    """A process to start on this machine."""

    command: Sequence[str]
    cwd: Path
    env: Mapping[str, str]


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Outside the store. The next run removes it if this one is killed."""
    with (
        tempfile.TemporaryDirectory(prefix="repro-", ignore_cleanup_errors=True) as name,
        claimed(Path(name)),
    ):
        yield Path(name)


@dataclass(frozen=True, kw_only=True)
class ProcessEnvironment(PreparedEnvironment):
    """Each launch gets a temporary folder and, unless `keeps_variables`, none of the caller's variables."""

    monitor: Monitor

    @contextmanager
    def _invocation(self, launch: Launch, command: Sequence[str], cwd: str | None) -> Iterator[Invocation]:
        """Lay out the files. Only a shell has a `cwd` among them."""
        with temporary_folder() as root:
            write_files(root, launch.files)
            for folder in ("data", "home", "tmp"):
                (root / folder).mkdir()
            for key, source in launch.data.items():
                (root / "data" / key).symlink_to(source)
            clean = {"PATH": SYSTEM_PATH, "HOME": str(root / "home"), "LANG": "C.UTF-8"}
            env = dict(os.environ) if self.features.keeps_variables else clean
            env["PATH"] = os.pathsep.join([os.path.dirname(self.python), env.get("PATH", SYSTEM_PATH)])
            if self.project:
                shutil.copytree(self.project, root / "project")
                env |= {"PYTHONUSERBASE": f"{root}/project", "PATH": f"{root}/project/bin:{env['PATH']}"}
            env |= {"TMPDIR": str(root / "tmp"), "REPRO_DATA": str(root / "data"), **launch.env}
            yield Invocation(command, root / (cwd or ""), env)

    def stream(
        self, launch: Launch, arguments: Sequence[str], silence: float
    ) -> Generator[bytes, None, None]:
        with (
            self._invocation(launch, [self.python, *arguments], None) as call,
            tempfile.TemporaryFile() as errors,
        ):
            logger.debug("start %s in %s", shlex.join(call.command), call.cwd)
            process = subprocess.Popen(
                call.command,
                cwd=call.cwd,
                env=marked(call.env),
                stdin=subprocess.DEVNULL if launch.input is None else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            )
            with process:
                assert process.stdout
                try:
                    # SIGTERM lets the agent end its workers, which have groups of their own.
                    with self.monitor.stoppable(lambda: signal_group(process, signal.SIGTERM)):
                        lines = watched_lines(process.stdout, silence, lambda: signal_group(process))
                        with closing(lines):
                            yield from launch.answering(lines, partial(_send, process))
                        process.wait()
                finally:
                    process.terminate()
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(15)
                    process.kill()
            if process.returncode:
                errors.seek(0)
                said = Completed(process.returncode, "", errors.read().decode(errors="replace")).tail()
                raise BrokenError(f"the agent ended with status {process.returncode}\n{said}".strip())

    def interact(self, launch: Launch, command: Sequence[str], cwd: str) -> int:
        with self._invocation(launch, command, cwd) as call:
            env = {"TERM": os.environ.get("TERM", "dumb"), **call.env}
            return subprocess.run(call.command, cwd=call.cwd, env=env, check=False).returncode


class LocalBuilder:
    def __init__(self, python: Path, scratch: Path, store: Path, monitor: Monitor) -> None:
        self.python = str(python)
        self.scratch = str(scratch)
        self.store = str(store)
        self._monitor = monitor

    def put(self, files: Files) -> None:
        write_files(Path(self.scratch), files)

    def tool(self, program: Path) -> str:
        return str(program)

    def run(
        self, command: Sequence[str], env: Mapping[str, str] | None = None, listener: Listener | None = None
    ) -> Completed:
        clean = {"PATH": SYSTEM_PATH, "HOME": self.scratch, "TMPDIR": self.scratch, "LANG": "C.UTF-8"}
        return run_process(command, self._monitor, clean | dict(env or {}), self.scratch, listener)

    def export(self, folder: str, into: IO[bytes]) -> None:
        with tarfile.open(fileobj=into, mode="w") as archive:
            archive.add(folder, os.path.basename(folder))
