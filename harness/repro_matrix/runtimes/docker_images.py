"""Finding, pulling and making images. A tag appears only once its image is whole."""

import hashlib
import io
import json
import tarfile
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO, Any

from docker.errors import NotFound
from docker.utils import parse_repository_tag

from repro_matrix.errors import BrokenError
from repro_matrix.runtimes.archives import member
from repro_matrix.runtimes.engine import ENGINE_FAULTS, OWNER_LABEL, Engine, asking


@dataclass(frozen=True)
class Image:
    tag: str
    digest: str
    """The registry's digest where it came from one; otherwise its id."""
    labels: Mapping[str, str]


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

    def pull(self, name: str) -> Image:
        repository, tag = parse_repository_tag(name)
        with asking(f"pull {name}"):
            self._follow(self._engine.api.pull(repository, tag or "latest", stream=True, decode=True), name)
        return self.get(name)

    def import_root(self, archive: IO[bytes], tag: str) -> None:
        repository, version = parse_repository_tag(tag)
        with asking("import a root filesystem"):
            chunks = iter(lambda: archive.read(1 << 20), b"")
            answer = self._engine.api.import_image_from_stream(chunks, repository, version)
        self._follow(map(json.loads, answer.splitlines()), tag)

    def remove(self, tag: str) -> None:
        with suppress(*ENGINE_FAULTS):
            self._engine.api.remove_image(tag)

    def commit(self, container: str, tag: str, changes: Sequence[str], labels: Mapping[str, str]) -> Image:
        repository, version = parse_repository_tag(tag)
        config = {"Labels": {**labels, OWNER_LABEL: ""}}
        with asking(f"commit {tag}"):
            self._engine.api.commit(container, repository, version, changes=list(changes), conf=config)
        return self.get(tag)

    def add_layer(self, parent: str, layer: IO[bytes], tag: str, labels: Mapping[str, str]) -> Image:
        """Load a tar as a layer. Writing it through a container instead is several times slower."""
        with asking(f"load {tag}"):
            below = self._engine.api.inspect_image(parent)
            layer.seek(0)
            digest = hashlib.file_digest(layer, "sha256").hexdigest()  # type: ignore[call-overload]
            inherited = {k: v for k, v in (below["Config"].get("Labels") or {}).items() if k != OWNER_LABEL}
            config = {
                "architecture": below["Architecture"],
                "os": "linux",
                "created": datetime.now(UTC).isoformat(),
                "config": {key: below["Config"].get(key) for key in ("Env", "User", "WorkingDir", "Cmd")}
                | {"Labels": inherited | dict(labels)},
                "rootfs": {"type": "layers", "diff_ids": [*below["RootFS"]["Layers"], f"sha256:{digest}"]},
            }
            # The classic image store reuses the layers that it has. containerd's wants them all.
            whole = "containerd" in str(self._engine.info.get("DriverStatus"))
            self._follow(self._engine.api.load_image(self._archive(parent, config, layer, tag, whole)), tag)
        return self.get(tag)

    def _archive(
        self, parent: str, config: dict[str, Any], layer: IO[bytes], tag: str, whole: bool
    ) -> Iterator[bytes]:
        """An image in the format of `docker save`."""
        names = [f"{index}.tar" for index in range(len(config["rootfs"]["diff_ids"]))]
        manifest = [{"Config": "config.json", "RepoTags": [tag], "Layers": names}]
        if whole:
            yield from self._parent_layers(parent, names)
        size = layer.seek(0, io.SEEK_END)
        layer.seek(0)
        for chunk in member(names[-1], layer, size):
            self._engine.monitor.checkpoint()
            yield chunk
        for name, document in (("config.json", config), ("manifest.json", manifest)):
            text = json.dumps(document).encode()
            yield from member(name, io.BytesIO(text), len(text))
        yield bytes(2 * tarfile.BLOCKSIZE)

    def _parent_layers(self, parent: str, names: Sequence[str]) -> Iterator[bytes]:
        with tempfile.TemporaryFile() as spool:
            spool.writelines(self._engine.api.get_image(parent))
            spool.seek(0)
            with tarfile.open(fileobj=spool) as saved:
                paths = json.load(saved.extractfile("manifest.json") or spool)[0]["Layers"]
                for name, path in zip(names, paths, strict=False):
                    source = saved.extractfile(path)
                    assert source
                    size = source.seek(0, io.SEEK_END)
                    source.seek(0)
                    yield from member(name, source, size)

    def _follow(self, events: Iterable[dict[str, Any]], name: str) -> None:
        """The engine reports failures inside these streams, and the SDK raises nothing."""
        for event in events:
            self._engine.monitor.checkpoint()
            if "error" in event:
                raise BrokenError(f"the Docker engine could not make {name}: {event['error']}")
