"""Runs programs with the `apptainer` command, confined as far as a user with no privileges can be."""

import csv
import io
import os
import shutil
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import IO

from repro_matrix.backends.layout import PREFIX, ROOT, WITH_OPEN_FILES
from repro_matrix.backends.prepared import Launch
from repro_matrix.backends.process import SYSTEM_PATH, Invocation, ProcessEnvironment, temporary_folder
from repro_matrix.errors import BrokenError
from repro_matrix.monitor import Monitor
from repro_matrix.system.archives import Files, write_files
from repro_matrix.system.processes import Completed, Listener, run_process

# A site's settings usually mount its home and scratch filesystems in every container.
CONFINED = ("--containall", "--no-eval", "--no-mount", "hostfs,cwd,bind-paths")
NO_NETWORK = ("--net", "--network", "none", "--hostname", "localhost")
SEALED = ("--no-privs", *NO_NETWORK)
HOME = "/home/repro"
TOOLS = "/mnt/tools"


def apptainer() -> str:
    if found := shutil.which("apptainer"):
        return found
    raise BrokenError(
        "there is no `apptainer` command. Install Apptainer, or on a cluster try `module load apptainer`."
    )


def _mount(source: Path, target: str, *options: str) -> list[str]:
    """As CSV, which Apptainer reads, so that a path may hold a comma or a colon."""
    line = io.StringIO()
    csv.writer(line).writerow(["type=bind", f"source={source}", f"destination={target}", *options])
    return ["--mount", line.getvalue().removesuffix("\r\n")]


@dataclass(frozen=True)
class Sandbox:
    """A root filesystem, and the folders of this machine that appear in it, by their paths there."""

    root: Path
    readable: Mapping[str, Path] = field(default_factory=dict)
    writable: Mapping[str, Path] = field(default_factory=dict)
    flags: Sequence[str] = ("--no-privs",)

    def _hosts(self) -> str:
        """MPI and torchrun look up the machine's own name, and a mirror's may be known only in this file."""
        own = Path("/etc/hosts")
        if "--net" in self.flags or not own.exists():
            return "127.0.0.1 localhost\n::1 localhost\n"
        return own.read_text(encoding="utf-8", errors="replace")

    def invocation(self, command: Sequence[str], env: Mapping[str, str], cwd: str, work: Path) -> Invocation:
        """`work` holds its home and its /tmp. Variables stay off the command line, where others see them."""
        (work / "home").mkdir(exist_ok=True)
        words = [apptainer(), "--silent", "exec", *CONFINED, *self.flags, "--pwd", cwd]
        words += ["--workdir", str(work), "--home", f"{work}/home:{HOME}"]
        (work / "hosts").write_text(self._hosts(), encoding="utf-8")
        for target, source in {"/etc/hosts": work / "hosts", **self.readable}.items():
            words += _mount(source, target, "ro")
        for target, source in self.writable.items():
            words += _mount(source, target)
        given = {"LANG": "C.UTF-8", "PREPEND_PATH": f"{PREFIX}/bin", **env}
        # None of the caller's APPTAINER_ variables, which could mount more.
        outer = {
            "PATH": f"{os.environ.get('PATH', '')}:{SYSTEM_PATH}",
            "APPTAINER_CONFIGDIR": f"{work}/config",
        }
        outer |= {f"APPTAINERENV_{name}": value for name, value in given.items()}
        return Invocation([*words, str(self.root), *WITH_OPEN_FILES, *command], work, outer)


class ApptainerBuilder:
    scratch = "/mnt/scratch"
    store = "/mnt/store"
    python = f"{PREFIX}/bin/python"

    def __init__(self, sandbox: Sandbox, folder: Path, monitor: Monitor) -> None:
        """`folder` is an empty one of this machine's, which is thrown away."""
        self._folder, self._scratch = folder, folder / "scratch"
        self._scratch.mkdir()
        self._sandbox = replace(sandbox, writable={**sandbox.writable, self.scratch: self._scratch})
        self._monitor = monitor

    def _here(self, path: str) -> Path:
        """Where this machine has a path of the scratch folder. A build may have put a link in its place."""
        found = (self._scratch / PurePosixPath(self.scratch, path).relative_to(self.scratch)).resolve()
        if not found.is_relative_to(self._scratch.resolve()):
            raise BrokenError(
                f"a build made {path} a link out of its folder. Ask for a release with a wheel."
            )
        return found

    def put(self, files: Files) -> None:
        for name in files:
            self._here(name)
        write_files(self._scratch, files)

    def tool(self, program: Path) -> str:
        inside = f"{TOOLS}/{program.name}"
        self._sandbox = replace(self._sandbox, readable={**self._sandbox.readable, inside: program})
        return inside

    def run(
        self, command: Sequence[str], env: Mapping[str, str] | None = None, listener: Listener | None = None
    ) -> Completed:
        variables = {"TMPDIR": self.scratch, **(env or {})}
        call = self._sandbox.invocation(command, variables, self.scratch, self._folder)
        return run_process(call.command, self._monitor, call.env, str(call.cwd), listener)

    def export(self, folder: str, into: IO[bytes]) -> None:
        with tarfile.open(fileobj=into, mode="w") as archive:
            archive.add(self._here(folder), PurePosixPath(folder).name)


def launch_flags(launch: Launch) -> list[str]:
    """--nv and --rocm bring the driver and every GPU. The device's variables then choose among them."""
    gpus = ["--nv"] if launch.gpus.nvidia else ["--rocm"] if launch.gpus.nodes else []
    return ["--no-privs", *gpus, *(() if launch.network else NO_NETWORK)]


@dataclass(frozen=True, kw_only=True)
class ApptainerEnvironment(ProcessEnvironment):
    """Everything has the path that it has under Docker."""

    sandbox: Sandbox

    @contextmanager
    def _invocation(self, launch: Launch, command: Sequence[str], cwd: str | None) -> Iterator[Invocation]:
        with temporary_folder() as work:
            write_files(work / ROOT, launch.files)
            readable = {**self.sandbox.readable}
            readable |= {f"/data/{name}": folder.resolve() for name, folder in launch.data.items()}
            env = {"REPRO_DATA": "/data", **launch.env}
            if self.project:
                shutil.copytree(self.project, work / ROOT / "project")
                env["PYTHONUSERBASE"] = f"/{ROOT}/project"
                env["PREPEND_PATH"] = f"/{ROOT}/project/bin:{PREFIX}/bin"
            own = {f"/{ROOT}": work / ROOT}
            mounts = (readable | own, {}) if cwd is None else (readable, own)
            sandbox = Sandbox(self.sandbox.root, *mounts, launch_flags(launch))
            yield sandbox.invocation(command, env, f"/{ROOT}/{cwd or ''}", work)
