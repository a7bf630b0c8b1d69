"""A builder container: root, the host's network, the store volume, and a scratch volume."""

import hashlib
import logging
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import IO

from docker.types import Mount

from repro_matrix.backends.docker import loopback
from repro_matrix.backends.docker.engine import KIND_LABEL, Engine, asking, streaming
from repro_matrix.backends.layout import PREFIX, WITH_OPEN_FILES
from repro_matrix.store.store import require_room
from repro_matrix.system.archives import Files, packed
from repro_matrix.system.processes import Completed, Listener

logger = logging.getLogger(__name__)
STORE_VOLUME = "repro-matrix-store"


@cache
def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


class DockerBuilder:
    """Variables go to each command and not to the container, so that no commit can keep a token."""

    scratch = "/mnt/scratch"
    store = "/mnt/store"
    python = f"{PREFIX}/bin/python"

    def __init__(self, engine: Engine, image: str, container: str, *, is_sealed: bool = False) -> None:
        self.engine = engine
        self.image = image
        self.container = container
        self.is_sealed = is_sealed
        self._unsent: dict[str, bytes | Path] = {}

    def put(self, files: Files) -> None:
        """Each copy takes the engine a process, so what is in memory waits until the next command."""
        self._unsent |= files
        if any(isinstance(content, Path) for content in files.values()):
            self.send_files()

    def send_files(self) -> None:
        files, self._unsent = self._unsent, {}
        if files:
            with packed(files) as archive, asking("copy files into a builder"):
                self.engine.api.put_archive(self.container, self.scratch, archive)

    def tool(self, program: Path) -> str:
        """Kept in the store, since it may be large."""
        kept = f"{self.store}/tools/{program.name}-{_digest(program)}"
        if self.run(["test", "-x", kept]).status:
            self.put({"tool": program})
            publish = 'mkdir -p "${0%/*}" && cp tool "$0.$1" && mv "$0.$1" "$0"'
            self.run(["sh", "-c", publish, kept, self.container]).require(
                f"copy {program.name} into the store"
            )
        return kept

    def run(
        self, command: Sequence[str], env: Mapping[str, str] | None = None, listener: Listener | None = None
    ) -> Completed:
        env = loopback.with_reachable_proxies(env or {}, self.engine)
        done = self._run(command, env, listener)
        if (
            done.status
            and loopback.may_explain(done.stderr, env)
            and not (self.is_sealed or self.shares_our_network())
        ):
            return replace(done, stderr=f"{done.stderr.rstrip()}\n{loopback.REMEDY}")
        return done

    def shares_our_network(self) -> bool:
        return loopback.is_our_network(self._run(loopback.WHICH_NETWORK, {}).stdout)

    def _run(
        self, command: Sequence[str], env: Mapping[str, str], listener: Listener | None = None
    ) -> Completed:
        self.send_files()
        engine = self.engine
        stdout, stderr, heard = bytearray(), bytearray(), 0
        logger.debug("run in %s: %s", self.container, shlex.join(command))
        with engine.monitor.stoppable(lambda: engine.kill(self.container)), asking("run a build step"):
            variables = {"TMPDIR": self.scratch, **env}
            handle = engine.api.exec_create(
                self.container, [*WITH_OPEN_FILES, *command], environment=variables, workdir=self.scratch
            )
            with streaming(engine.api.exec_start(handle, stream=True, demux=True)) as frames:
                for out, err in frames:
                    stdout += out or b""
                    stderr += err or b""
                    while listener and (end := stderr.find(b"\n", heard) + 1):
                        listener(bytes(stderr[heard:end]))
                        heard = end
            status = engine.api.exec_inspect(handle)["ExitCode"]
        # No status means that the stream was cut while the command still ran.
        return Completed(
            -1 if status is None else status, *(b.decode(errors="replace") for b in (stdout, stderr))
        )

    def require_room_for_images(self, expected: int = 0) -> None:
        """containerd keeps images under a root of its own, which may not be on the volumes' disk."""
        blocks = self.run(["stat", "-fc", "%a %S", "/"]).stdout.split()
        if len(blocks) == 2:
            require_room(int(blocks[0]) * int(blocks[1]), "where the engine keeps images", expected)

    def unpack(self, archive: IO[bytes]) -> None:
        """A tar whose entries are named from the top of the store."""
        archive.seek(0)
        pieces = iter(partial(archive.read, 2**20), b"")  # a file would be sent 8 KiB at a time
        with asking("copy files into the store"):
            self.engine.api.put_archive(self.container, self.store, pieces)

    def export(self, folder: str, into: IO[bytes]) -> None:
        self.send_files()
        with asking("copy files out of a builder"):
            for chunk in self.engine.api.get_archive(self.container, folder)[0]:
                self.engine.monitor.checkpoint()
                into.write(chunk)


@contextmanager
def docker_builder(engine: Engine, image: str, *, sealed: bool = False) -> Iterator[DockerBuilder]:
    """One that is `sealed` has neither the network nor the store."""
    scratch = Mount(DockerBuilder.scratch, "")
    store = Mount(DockerBuilder.store, STORE_VOLUME, labels={KIND_LABEL: "store"})
    host = {"init": True, "network_mode": "host", "mounts": [store, scratch]}
    if sealed:
        host |= {"network_mode": "none", "mounts": [scratch], "security_opt": ["no-new-privileges"]}
    with engine.container(image, host, command=["sleep", "infinity"], user="0") as container:
        with asking("start a builder"):
            engine.api.start(container)
        yield DockerBuilder(engine, image, container, is_sealed=sealed)
