"""Images built by hand from our locks. Their wheels are served from this machine, so no turn downloads."""

import hashlib
import io
import os
import shutil
import tarfile
import tempfile
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from pairs import run
from uv import find_uv_bin

from repro_matrix.backends.base import PrepareOptions
from repro_matrix.backends.docker.backend import DockerBackend
from repro_matrix.packages.index import File, index_for
from repro_matrix.packages.lockfile import Lock, LockModel, Package
from repro_matrix.packages.sources import Sources
from repro_matrix.packages.tags import Target
from repro_matrix.packages.uv import open_uv
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.document import Document
from repro_matrix.spec.request import python_request
from repro_matrix.store.store import Store
from repro_matrix.system.machine import host_platform

CASE = Path(__file__).parents[1] / "cases/tf-add-float64"
PACKAGE = "tensorflow-cpu"
PLAIN = Environment("peer", python_request("auto", ""))
PIP = "pip install --no-cache-dir --disable-pip-version-check"
UV = "uv pip install --system --no-cache --compile-bytecode"


def locks_in(path: Path) -> dict[str, Lock]:
    entries = Document.read(path).validate(LockModel).environments
    return {name: lock for name, entry in entries.items() if (lock := entry.locked.get(host_platform()))}


def locked(lock: Lock) -> dict[str, Package]:
    return {**(lock.tooling or {}), **lock.packages}


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@dataclass(frozen=True)
class Peers:
    folder: Path
    store: Store
    address: str
    label: str
    """Images that have it, or are built on one that has, are removed at the end."""

    @property
    def backend(self) -> DockerBackend:
        return DockerBackend("docker", self.store, PrepareOptions())

    @property
    def from_wheels(self) -> list[str]:
        return ["--no-deps", "--require-hashes", "--no-index", "--find-links", self.address]

    def requirements(self, lock: Lock, less: Mapping[str, Package] = {}) -> str:
        """Each file is fetched as it is first named."""
        wanted = {name: package for name, package in locked(lock).items() if less.get(name) != package}
        return "".join(
            f"{name}=={package.version} --hash=sha256:{self._wheel(lock, name, package)}\n"
            for name, package in wanted.items()
        )

    def _wheel(self, lock: Lock, name: str, package: Package) -> str:
        index, wheels = index_for(PLAIN, self.store), self.folder / "wheels"
        files = [f for f in index.files(name, package.version) if f.digests.get("sha256") in package.sha256]
        if package.via:
            return self._built(lock, files[0])
        file = Target(lock.minor, host_platform()).wheels(files)[0]
        if not (wheels / file.filename).exists():
            index.download(file, wheels)
        return file.digests["sha256"]

    def _built(self, lock: Lock, source: File) -> str:
        """The wheel that we built from a source distribution, so that no peer has to."""
        when, content = datetime.fromisoformat(lock.as_of), io.BytesIO()
        with (
            open_uv(self.backend, PLAIN, lock.conda) as uv,
            Sources(self.backend, PLAIN, lock.conda, when) as sources,
        ):
            uv.builder.export(
                sources.wheel_folder(uv, source, f"numpy=={lock.packages['numpy'].version}"), content
            )
        content.seek(0)
        with tarfile.open(fileobj=content) as archive:
            entry = next(entry for entry in archive if entry.isfile())
            path = self.folder / "wheels" / Path(entry.name).name
            if not path.exists():
                path.write_bytes(archive.extractfile(entry).read())
        return hashlib.sha256(path.read_bytes()).hexdigest()

    def build(self, *lines: str, files: Mapping[str, str | Path] = {}) -> str:
        """With the legacy builder and none of its cached steps."""
        tag = f"repro-matrix/peer:{uuid.uuid4().hex[:12]}"
        with tempfile.TemporaryDirectory(dir=self.folder) as context:
            for name, content in {**files, "Dockerfile": "\n".join(lines)}.items():
                if isinstance(content, Path):
                    shutil.copy(content, Path(context, name))
                else:
                    Path(context, name).write_text(content, encoding="utf-8")
            flags = ("--no-cache", "--force-rm", "--network=host", "--tag", tag)
            run("docker", "build", *flags, context, env=os.environ | {"DOCKER_BUILDKIT": "0"})
        return tag

    def base(self, parent: str) -> str:
        return self.build(f"FROM {parent}", f"LABEL {self.label} repro-matrix.kind=peer", "USER root")

    def with_pip(self, python: str) -> str:
        """As Docker's own Python images have it."""
        return self.build(f"FROM {self.base(python)}", "RUN python -m ensurepip --default-pip")

    def with_uv(self, python: str) -> str:
        return self.build(
            f"FROM {self.base(python)}", "COPY uv /usr/local/bin/", files={"uv": Path(find_uv_bin())}
        )

    def install(self, parent: str, installer: str, requirements: str) -> str:
        command = f"RUN {installer} {' '.join(self.from_wheels)} -r /tmp/requirements.txt"
        lines = (f"FROM {parent}", "COPY requirements.txt /tmp/", command)
        return self.build(*lines, files={"requirements.txt": requirements})

    def images(self, *labels: str) -> list[str]:
        """Newest first."""
        filters = [f"--filter=label={label}" for label in (self.label, *labels)]
        return run(
            "docker", "images", "--format={{.Repository}}:{{.Tag}}", "--filter=dangling=false", *filters
        ).split()


def container_of(image: str, case: Path) -> list[str]:
    """The start of a command that runs in this image, in the case's folder, with no network."""
    return ["docker", "run", "--rm", "--network=none", f"--volume={case}:/case:ro", "--workdir=/case", image]


def remove(images: list[str]) -> None:
    if images:
        run("docker", "rmi", *images)
        images.clear()


@contextmanager
def set_up_peers(folder: Path, store: Store) -> Iterator[Peers]:
    (folder / "wheels").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder / "wheels")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        peers = Peers(folder, store, address, f"repro-matrix.benchmark={uuid.uuid4().hex}")
        try:
            yield peers
        finally:
            server.shutdown()
            remove(peers.images())
