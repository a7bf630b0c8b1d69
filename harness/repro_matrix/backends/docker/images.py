"""Finding, pulling and making images. A tag appears only once its image is whole."""

import io
import tarfile
import tempfile
import uuid
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import IO

from docker.errors import NotFound
from docker.utils import parse_repository_tag

from repro_matrix.backends.docker.archives import (
    Descriptor,
    NewImage,
    SavedImage,
    docker_archive,
    labelled_blobs,
    oci_archive,
)
from repro_matrix.backends.docker.engine import ENGINE_FAULTS, OWNER_LABEL, Engine, asking
from repro_matrix.backends.images import Contents, Layer
from repro_matrix.backends.layout import ARCHITECTURES
from repro_matrix.errors import BrokenError
from repro_matrix.store.store import content_key
from repro_matrix.system.machine import Platform
from repro_matrix.system.owners import me

MAX_LAYERS = 124
"""The engine's limit, less one for a container's own."""
INHERITED = ("Env", "User", "WorkingDir", "Cmd", "Labels", "Volumes")


@dataclass(frozen=True)
class Image:
    tag: str
    digest: str
    """The registry's digest where it came from one; otherwise its id."""
    labels: Mapping[str, str]
    architecture: str = ""
    content: str = ""
    """A hash of its layers and settings. Unlike its digest, that stays when it is rebuilt unchanged."""


@dataclass(frozen=True)
class Loan:
    """The first `count` layers that another image has above a parent."""

    lender: str
    count: int


def measured(source: IO[bytes]) -> Layer:
    size = source.seek(0, io.SEEK_END)
    source.seek(0)
    return source, size


def short_name(tag: str) -> str:
    """Podman puts a registry's name before every tag."""
    return tag.removeprefix("localhost/").removeprefix("docker.io/")


class Images:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def find(self, tag: str) -> Image | None:
        with asking(f"look for {tag}"):
            try:
                found = self._engine.api.inspect_image(tag)
            except NotFound:
                return None
        digest = next((d.partition("@")[2] for d in found.get("RepoDigests") or ()), found["Id"])
        config = found.get("Config") or {}
        settings = [config.get(key) or None for key in INHERITED]
        content = content_key(found["RootFS"].get("Layers"), settings)
        return Image(tag, digest, config.get("Labels") or {}, found.get("Architecture", ""), content)

    def get(self, tag: str) -> Image:
        if image := self.find(tag):
            return image
        raise BrokenError(f"the image {tag} vanished from the engine. Run again.")

    def labelled(self, repository: str, label: str) -> list[Image]:
        """Each with its id as its digest."""
        with asking("list its images"):
            found = self._engine.api.images(filters={"label": label})
        return [
            Image(tag, each["Id"], each["Labels"])
            for each in found
            for tag in map(short_name, each["RepoTags"] or ())
            if tag.startswith(f"{repository}:")
        ]

    def pull(self, name: str, platform: str | None = None) -> Image:
        repository, tag = parse_repository_tag(name)
        with asking(f"pull {name}"):
            events = self._engine.api.pull(
                repository, tag or "latest", stream=True, decode=True, platform=platform
            )
            self._engine.follow(events, f"make {name}")
        return self.get(name)

    def import_root(self, archive: IO[bytes], tag: str, platform: Platform) -> None:
        self.assemble(Contents((), {}), [measured(archive)], tag, {}, platform)

    def remove(self, tag: str) -> None:
        with suppress(*ENGINE_FAULTS):
            self._engine.api.remove_image(tag)

    def commit(self, container: str, tag: str, changes: Sequence[str], labels: Mapping[str, str]) -> Image:
        repository, version = parse_repository_tag(tag)
        config = {"Labels": {**labels, OWNER_LABEL: ""}}
        with asking(f"commit {tag}"):  # it is idle, and a rootless engine may be unable to pause it
            self._engine.api.commit(
                container, repository, version, changes=list(changes), conf=config, pause=False
            )
        return self.get(tag)

    def add_layers(
        self,
        parent: str,
        layers: Iterable[Layer],
        tag: str,
        labels: Mapping[str, str],
        loan: Loan | None = None,
    ) -> Image:
        """Load tars as layers. Writing them through a container instead is several times slower."""
        with asking(f"load {tag}"):
            below = self._engine.api.inspect_image(parent)
            inherited = {k: v for k, v in (below["Config"].get("Labels") or {}).items() if k != OWNER_LABEL}
            settings = {key: below["Config"].get(key) for key in ("Env", "User", "WorkingDir", "Cmd")}
            settings["Labels"] = inherited | dict(labels)
            loan = loan or Loan(parent, 0)
            digests = list(self.contents(loan.lender).layers[: len(below["RootFS"]["Layers"]) + loan.count])
            image = NewImage(tag, below["Architecture"], settings, digests, len(digests), layers)
            self._load(image, loan.lender)
        return self.get(tag)

    def contents(self, tag: str) -> Contents:
        with asking(f"describe {tag}"):
            found = self._engine.api.inspect_image(tag)
        pairs = (entry.partition("=") for entry in found["Config"].get("Env") or ())
        layers = [digest.removeprefix("sha256:") for digest in found["RootFS"]["Layers"]]
        return Contents(layers, {name: value for name, _, value in pairs})

    @contextmanager
    def _saved(self, tag: str) -> Iterator[SavedImage]:
        with tempfile.TemporaryFile() as spool:
            with asking(f"save {tag}"):
                for chunk in self._engine.api.get_image(tag):
                    self._engine.monitor.checkpoint()
                    spool.write(chunk)
            spool.seek(0)
            with tarfile.open(fileobj=spool) as archive:
                yield SavedImage(archive)

    def layers(self, tag: str) -> Generator[Layer, None, None]:
        """Lowest first. Each can be read only until the next is asked for."""
        with self._saved(tag) as saved:
            for source in saved.layers():
                if source is None:
                    raise BrokenError(
                        f"the engine saved {tag} without one of its layers, which it holds only unpacked. "
                        "Remove the images that share its layers, and then build it, or pull its base, again."
                    )
                yield measured(source)

    def assemble(
        self,
        contents: Contents,
        layers: Iterable[Layer],
        tag: str,
        labels: Mapping[str, str],
        platform: Platform,
    ) -> Image:
        """Of layers and variables alone, so with no tag, volume or health check that is not ours."""
        settings = {"Env": [f"{name}={value}" for name, value in contents.env.items()], "Labels": labels}
        with asking(f"load {tag}"):
            self._load(NewImage(tag, ARCHITECTURES[platform], settings, contents.layers, 0, layers))
        return self.get(tag)

    def _blobs(self, tag: str) -> list[Descriptor]:
        """Only an image that we did not load is saved to learn them, which is the small one under Python."""
        if blobs := labelled_blobs(self.get(tag).labels, len(self.contents(tag).layers)):
            return blobs
        with self._saved(tag) as saved:
            return saved.blobs()

    def _load(self, image: NewImage, lender: str = "") -> None:
        """`lender` is an image that has the layers which are not sent."""
        if not self._engine.has_containerd_store:
            self._send(docker_archive(image), image.tag)
            return
        # This store tags an image before it has unpacked and checked it.
        draft = f"repro-matrix/draft:{me()}-{uuid.uuid4().hex[:8]}"
        kept = self._blobs(lender)[: image.kept] if image.kept else []
        try:
            self._send(oci_archive(replace(image, tag=draft), kept), image.tag)
            self._engine.api.tag(draft, *parse_repository_tag(image.tag))
        finally:
            self.remove(draft)

    def _send(self, archive: Iterable[bytes], tag: str) -> None:
        def chunks() -> Iterator[bytes]:
            for chunk in archive:
                self._engine.monitor.checkpoint()
                yield chunk

        self._engine.follow(self._engine.api.load_image(chunks()), f"make {tag}")
