"""Finding, pulling and making images. A tag appears only once its image is whole."""

import hashlib
import io
import json
import tarfile
import tempfile
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain, islice
from typing import IO, Any

from docker.errors import NotFound
from docker.utils import parse_repository_tag

from repro_matrix.backends.docker.engine import ENGINE_FAULTS, OWNER_LABEL, Engine, asking
from repro_matrix.backends.images import Contents, Layer
from repro_matrix.errors import BrokenError
from repro_matrix.system.archives import member

MAX_LAYERS = 124
"""The engine's limit, less one for a container's own."""


@dataclass(frozen=True)
class Image:
    tag: str
    digest: str
    """The registry's digest where it came from one; otherwise its id."""
    labels: Mapping[str, str]


@dataclass(frozen=True)
class Loan:
    """The first `count` layers that another image has above a parent."""

    lender: str
    count: int


def measured(source: IO[bytes]) -> Layer:
    size = source.seek(0, io.SEEK_END)
    source.seek(0)
    return source, size


def _config(architecture: str, settings: Mapping[str, Any], layers: Sequence[str]) -> dict[str, Any]:
    return {
        "architecture": architecture,
        "os": "linux",
        "created": datetime.now(UTC).isoformat(),
        "config": settings,
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in layers]},
    }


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
        return Image(tag, digest, (found.get("Config") or {}).get("Labels") or {})

    def get(self, tag: str) -> Image:
        if image := self.find(tag):
            return image
        raise BrokenError(f"the image {tag} vanished from the engine. Run again.")

    def labelled(self, repository: str, label: str) -> list[Image]:
        """Each with its id as its digest."""
        with asking("list its images"):
            found = self._engine.api.images(filters={"reference": repository, "label": label})
        return [Image(each["RepoTags"][0], each["Id"], each["Labels"]) for each in found if each["RepoTags"]]

    def pull(self, name: str) -> Image:
        repository, tag = parse_repository_tag(name)
        with asking(f"pull {name}"):
            self._engine.follow(
                self._engine.api.pull(repository, tag or "latest", stream=True, decode=True), f"make {name}"
            )
        return self.get(name)

    def import_root(self, archive: IO[bytes], tag: str) -> None:
        repository, version = parse_repository_tag(tag)
        with asking("import a root filesystem"):
            chunks = iter(lambda: archive.read(1 << 20), b"")
            answer = self._engine.api.import_image_from_stream(chunks, repository, version)
        self._engine.follow(map(json.loads, answer.splitlines()), f"make {tag}")

    def remove(self, tag: str) -> None:
        with suppress(*ENGINE_FAULTS):
            self._engine.api.remove_image(tag)

    def commit(self, container: str, tag: str, changes: Sequence[str], labels: Mapping[str, str]) -> Image:
        repository, version = parse_repository_tag(tag)
        config = {"Labels": {**labels, OWNER_LABEL: ""}}
        with asking(f"commit {tag}"):
            self._engine.api.commit(container, repository, version, changes=list(changes), conf=config)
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
            # The classic image store reuses the layers that it has. containerd's wants them all.
            whole = "containerd" in str(self._engine.info.get("DriverStatus"))
            lower = islice(self.layers(loan.lender), len(digests)) if whole else ()
            numbered = chain(enumerate(lower), enumerate(layers, len(digests)))
            self._load(below["Architecture"], settings, digests, numbered, tag)
        return self.get(tag)

    def contents(self, tag: str) -> Contents:
        with asking(f"describe {tag}"):
            found = self._engine.api.inspect_image(tag)
        pairs = (entry.partition("=") for entry in found["Config"].get("Env") or ())
        layers = [digest.removeprefix("sha256:") for digest in found["RootFS"]["Layers"]]
        return Contents(layers, {name: value for name, _, value in pairs})

    def layers(self, tag: str) -> Generator[Layer, None, None]:
        """Lowest first. Each can be read only until the next is asked for."""
        with tempfile.TemporaryFile() as spool:
            with asking(f"save {tag}"):
                for chunk in self._engine.api.get_image(tag):
                    self._engine.monitor.checkpoint()
                    spool.write(chunk)
            spool.seek(0)
            with tarfile.open(fileobj=spool) as saved:
                for path in json.load(saved.extractfile("manifest.json") or spool)[0]["Layers"]:
                    source = saved.extractfile(path)
                    assert source
                    yield measured(source)

    def assemble(
        self, contents: Contents, layers: Iterable[Layer], tag: str, labels: Mapping[str, str]
    ) -> Image:
        """Of layers and variables alone, so with no tag, volume or health check that is not ours."""
        settings = {"Env": [f"{name}={value}" for name, value in contents.env.items()], "Labels": labels}
        with asking(f"load {tag}"):
            self._load(self._engine.api.version()["Arch"], settings, contents.layers, enumerate(layers), tag)
        return self.get(tag)

    def _load(
        self,
        architecture: str,
        settings: Mapping[str, Any],
        known: Sequence[str],
        layers: Iterable[tuple[int, Layer]],
        tag: str,
    ) -> None:
        """`layers` come with their positions. The engine checks each against its digest, which is among the
        `known` for the lowest, and is worked out on the way for the others."""

        def archive() -> Iterator[bytes]:
            """In the format of `docker save`."""
            digests = list(known)
            for position, (source, size) in layers:
                digest = hashlib.sha256()
                for chunk in member(f"{position}.tar", source, size, digest.update):
                    self._engine.monitor.checkpoint()
                    yield chunk
                if position >= len(known):
                    digests.append(digest.hexdigest())
            config = _config(architecture, settings, digests)
            names = [f"{position}.tar" for position in range(len(digests))]
            manifest = [{"Config": "config.json", "RepoTags": [tag], "Layers": names}]
            for name, document in (("config.json", config), ("manifest.json", manifest)):
                text = json.dumps(document).encode()
                yield from member(name, io.BytesIO(text), len(text))
            yield bytes(2 * tarfile.BLOCKSIZE)

        self._engine.follow(self._engine.api.load_image(archive()), f"make {tag}")
