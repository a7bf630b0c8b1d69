"""Each cell runs in a locked-down container."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from docker.errors import APIError
from docker.types import DeviceRequest, Mount

from repro_matrix.backends.docker.builder import STORE_VOLUME
from repro_matrix.backends.docker.engine import Engine, asking, streaming
from repro_matrix.backends.layout import PREFIX, ROOT, USER, WITH_OPEN_FILES
from repro_matrix.backends.prepared import Launch, PreparedEnvironment
from repro_matrix.devices.discovery import GpuAccess
from repro_matrix.errors import BrokenError
from repro_matrix.spec.cell import Limits
from repro_matrix.system.archives import packed
from repro_matrix.system.files import files_below
from repro_matrix.system.processes import Completed, watched_lines

PROJECT = f"{ROOT}/project"
MAX_PROCESSES = 4096
HOSTS = b"127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n"
WITHOUT_GROUP_RIGHTS = {"/": 0o705, "opt": 0o705, "tmp": 0o1707}
"""Linux asks fuse-overlayfs for a folder's access list on every path through it, unless the folder's group
has no rights. That made TensorFlow import 2.5 times slower. Only a GPU can put a check in root's group."""


def _mountable(folder: Path) -> bool:
    """Whether the container's user could read all of it. A link may point outside the mount."""
    paths = [folder, *folder.rglob("*")]
    return not any(p.is_symlink() or ~p.stat().st_mode & (0o005 if p.is_dir() else 0o004) for p in paths)


def gpu_settings(access: GpuAccess, info: Mapping[str, Any], *, podman: bool = False) -> dict[str, Any]:
    """NVIDIA GPUs go by CDI where the engine lists them so, and otherwise as `--gpus` asks for them.

    Podman lists none, and drops any other request without a word.
    """
    names = [f"nvidia.com/gpu={uuid}" for uuid in access.nvidia]
    if not names:
        requests = []
    elif podman or set(names) <= {device.get("ID") for device in info.get("DiscoveredDevices") or ()}:
        requests = [DeviceRequest(driver="cdi", device_ids=names)]
    elif access.nvidia == ("all",):
        requests = [DeviceRequest(count=-1, capabilities=[["gpu"]])]
    else:
        requests = [DeviceRequest(device_ids=list(access.nvidia), capabilities=[["gpu"]])]
    return {
        "device_requests": requests or None,
        "devices": list(access.nodes),
        "group_add": list(access.groups),
    }


def _limit_settings(limits: Limits, engine: Engine) -> dict[str, Any]:
    """Only those that the engine enforces, since it may refuse to start a container with the others."""
    settings = {"shm_size": limits.shm}
    if engine.enforces("memory"):
        settings |= {"mem_limit": limits.memory, "memswap_limit": limits.memory}
    if engine.enforces("pids"):
        settings["pids_limit"] = MAX_PROCESSES
    if limits.cpus and engine.enforces("cpu"):
        settings["nano_cpus"] = int(min(limits.cpus, engine.info["NCPU"]) * 1e9)
    return settings


@dataclass(frozen=True, kw_only=True)
class ContainerEnvironment(PreparedEnvironment):
    engine: Engine
    image: str
    folder: str | None = None
    """The folder of the store's volume that holds its Python and packages, if the image does not."""

    @contextmanager
    def _laid_out(self, launch: Launch, owner: int, **config: Any) -> Iterator[str]:
        files = {f"{ROOT}/{name}": content for name, content in launch.files.items()}
        mounts = [self.engine.folder_mount(STORE_VOLUME, self.folder, PREFIX)] if self.folder else []
        for name, folder in launch.data.items():
            if _mountable(folder.resolve()) and self.engine.sees(folder.resolve(), self.image):
                mounts.append(Mount(f"/data/{name}", str(folder.resolve()), type="bind", read_only=True))
            else:
                files |= {
                    f"data/{name}/{path.relative_to(folder).as_posix()}": path for path in files_below(folder)
                }
        host = {
            "init": True,
            "cap_drop": ["ALL"],
            "security_opt": ["no-new-privileges"],
            "network_mode": "host" if launch.network else "none",
            **_limit_settings(launch.limits, self.engine),
            "ulimits": [{"Name": "core", "Soft": 0, "Hard": 0}],
            "mounts": mounts,
            **gpu_settings(launch.gpus, self.engine.info, podman=self.engine.is_podman),
        }
        env = {"REPRO_DATA": "/data", **launch.env}
        if project := self.project:
            files |= {
                f"{PROJECT}/{path.relative_to(project).as_posix()}": path for path in files_below(project)
            }
            env["PYTHONUSERBASE"] = f"/{PROJECT}"
            first_on_path = ["sh", "-c", 'PATH="$0:$PATH" exec "$@"', f"/{PROJECT}/bin"]
            config["command"] = [*first_on_path, *config["command"]]
        config["command"] = [*WITH_OPEN_FILES, *config["command"]]
        on_fuse = self.engine.info["Driver"] == "fuse-overlayfs"
        modes = dict(WITHOUT_GROUP_RIGHTS) if on_fuse and not launch.gpus.groups else {}
        if not launch.network:  # MPI and torchrun look up the machine's own name, and only this one resolves
            config["hostname"] = "localhost"
            if self.engine.starts_networks_slowly:
                # It still has a loopback of its own, but the engine writes no hosts file.
                config["network_disabled"] = True
                files["etc/hosts"], modes["etc"] = HOSTS, 0o755
        user = f"{USER}:{USER}"  # by number: a bundle's image could give the name to root
        with self.engine.container(self.image, host, user=user, environment=env, **config) as container:
            with packed(files, owner, modes) as archive, asking("copy the cases in"):
                self.engine.api.put_archive(container, "/", archive)
            yield container

    def stream(
        self, launch: Launch, arguments: Sequence[str], silence: float
    ) -> Generator[bytes, None, None]:
        engine, errors = self.engine, bytearray()
        command = [self.python, *arguments]

        def stdout(frames: Iterator[tuple[bytes | None, bytes | None]]) -> Iterator[bytes]:
            for out, err in frames:
                errors[:] = (errors + (err or b""))[-8192:]
                yield out or b""

        config = {"command": command, "working_dir": f"/{ROOT}", "stdin_open": launch.input is not None}
        with (
            self._laid_out(launch, 0, **config) as container,
            asking("run the checks"),
            streaming(engine.api.attach(container, stream=True, demux=True)) as frames,
            nullcontext(len) if launch.input is None else self._input_of(container) as write,
        ):
            self._start(container, launch.gpus)
            with engine.monitor.stoppable(lambda: engine.kill(container)):
                with closing(watched_lines(stdout(frames), silence, lambda: engine.kill(container))) as lines:
                    yield from launch.answering(lines, write)
                status = engine.api.wait(container, timeout=60)["StatusCode"]
        if status:
            said = Completed(status, "", errors.decode(errors="replace")).tail()
            raise BrokenError(f"the container ended with status {status}\n{said}".strip())

    @contextmanager
    def _input_of(self, container: str) -> Iterator[Callable[[bytes], object]]:
        """Yield a function that writes to the container's standard input."""
        attached = self.engine.api.attach_socket(container, {"stdin": 1, "stream": 1})
        with closing(attached), closing(getattr(attached, "_response", attached)):
            yield getattr(attached, "_sock", attached).sendall  # the SDK wraps a plain socket for reading

    def _start(self, container: str, gpus: GpuAccess) -> None:
        try:
            self.engine.api.start(container)
        except APIError as error:
            if not gpus.nvidia:
                raise
            raise BrokenError(
                f"the Docker engine could not give a container its GPU: {error.explanation}\n"
                "Install the NVIDIA Container Toolkit, or pass --runtime local."
            ) from error

    def interact(self, launch: Launch, command: Sequence[str], cwd: str) -> int:
        client = self.engine.client()  # the SDK cannot drive a terminal
        if not shutil.which(client[0]):
            raise BrokenError(
                f"a shell needs the `{client[0]}` command. Install it, or pass --runtime local."
            )
        config = {"command": list(command), "working_dir": f"/{ROOT}/{cwd}", "stdin_open": True}
        with self._laid_out(launch, USER, tty=sys.stdin.isatty(), **config) as container:
            return subprocess.run([*client, "start", "--attach", "--interactive", container]).returncode


def look(engine: Engine, image: str, command: Sequence[str], gpus: GpuAccess) -> Completed:
    """A short command's output. An engine that lacks the devices fails only as the container starts."""
    host = {"network_mode": "none", **gpu_settings(gpus, engine.info, podman=engine.is_podman)}
    with (
        engine.container(image, host, command=list(command), user="0") as container,
        asking("look for GPUs"),
        streaming(engine.api.attach(container, stream=True, stderr=False)) as output,
    ):
        try:
            engine.api.start(container)
        except APIError as error:
            return Completed(125, "", str(error.explanation))
        with engine.monitor.stoppable(lambda: engine.kill(container)):
            text = b"".join(output).decode(errors="replace")
            return Completed(engine.api.wait(container, timeout=60)["StatusCode"], text, "")
