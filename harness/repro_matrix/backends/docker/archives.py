"""Image archives, as each kind of engine loads and saves them. None is sent a layer that it already has."""

import hashlib
import io
import json
import tarfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO, Any

from repro_matrix.backends.images import Layer
from repro_matrix.system.archives import member

OCI = "application/vnd.oci.image"
PLAIN_TAR = f"{OCI}.layer.v1.tar"
COMPRESSED = {b"\x1f\x8b": f"{PLAIN_TAR}+gzip", b"\x28\xb5": f"{PLAIN_TAR}+zstd"}
"""By their first two bytes."""
BLOBS = "repro-matrix.blobs"
"""On the containerd store, the label that describes each layer's file. The engine's API does not."""

Descriptor = dict[str, Any]
"""An OCI descriptor: a file's `mediaType`, `digest` and `size`."""


@dataclass(frozen=True)
class NewImage:
    tag: str
    architecture: str
    settings: Mapping[str, Any]
    digests: Sequence[str]
    """Of the lowest layers as plain tars. The engine checks them. Any others are worked out on the way."""
    kept: int
    """How many of the lowest layers the engine already has."""
    layers: Iterable[Layer]
    """Those above."""


def _json(name: str, document: object) -> Iterator[bytes]:
    text = json.dumps(document).encode()
    return member(name, io.BytesIO(text), len(text))


def _blob_name(digest: str) -> str:
    return f"blobs/{digest.replace(':', '/')}"


def _described(kind: str, document: object) -> Descriptor:
    text = json.dumps(document).encode()
    digest = f"sha256:{hashlib.sha256(text).hexdigest()}"
    return {"mediaType": f"{OCI}.{kind}.v1+json", "digest": digest, "size": len(text)}


def _new_layers(image: NewImage, sent: Callable[[Descriptor], object]) -> Iterator[bytes]:
    for position, (source, size) in enumerate(image.layers, image.kept):
        digest, start = hashlib.sha256(), bytearray()

        def see(chunk: bytes, digest: Any = digest, start: bytearray = start) -> None:
            digest.update(chunk)
            start += chunk[: 2 - len(start)]

        yield from member(f"{position}.tar", source, size, see)
        kind = COMPRESSED.get(bytes(start), PLAIN_TAR)
        sent({"mediaType": kind, "digest": f"sha256:{digest.hexdigest()}", "size": size})


def _config(image: NewImage, sent: Sequence[Descriptor], labels: Mapping[str, str]) -> dict[str, Any]:
    digests = [f"sha256:{digest}" for digest in image.digests]
    digests += [each["digest"] for each in sent[len(digests) - image.kept :]]
    inherited = {name: value for name, value in image.settings["Labels"].items() if name != BLOBS}
    return {
        "architecture": image.architecture,
        "os": "linux",
        "created": datetime.now(UTC).isoformat(),
        "config": {**image.settings, "Labels": {**inherited, **labels}},
        "rootfs": {"type": "layers", "diff_ids": digests},
        "history": [{"comment": "repro-matrix"} for _ in digests],  # Podman commits only with one a layer
    }


def docker_archive(image: NewImage) -> Iterator[bytes]:
    """For Docker's classic store and for Podman. Neither reads the file of a layer that it has.

    Podman only wants that file to exist, so an empty one stands in.
    """
    sent: list[Descriptor] = []
    for position in range(image.kept):
        yield from member(f"{position}.tar", io.BytesIO(), 0)
    yield from _new_layers(image, sent.append)
    names = [f"{position}.tar" for position in range(image.kept + len(sent))]
    yield from _json("config.json", _config(image, sent, {}))
    yield from _json("manifest.json", [{"Config": "config.json", "RepoTags": [image.tag], "Layers": names}])
    yield bytes(2 * tarfile.BLOCKSIZE)


def oci_archive(image: NewImage, kept: Sequence[Descriptor]) -> Iterator[bytes]:
    """For the containerd store. It finds a file by its hash, so a layer can be sent before that is known."""
    sent: list[Descriptor] = []
    yield from _new_layers(image, sent.append)
    layers = [*kept, *sent]
    config = _config(image, sent, {BLOBS: json.dumps(layers)})
    manifest = {
        "schemaVersion": 2,
        "mediaType": f"{OCI}.manifest.v1+json",
        "config": _described("config", config),
        "layers": layers,
    }
    for kind, document in (("config", config), ("manifest", manifest)):
        yield from _json(_blob_name(_described(kind, document)["digest"]), document)
    name = {"io.containerd.image.name": f"docker.io/{'library/' * ('/' not in image.tag)}{image.tag}"}
    listed = _described("manifest", manifest) | {"annotations": name}
    yield from _json("index.json", {"schemaVersion": 2, "manifests": [listed]})
    yield from _json("oci-layout", {"imageLayoutVersion": "1.0.0"})
    yield bytes(2 * tarfile.BLOCKSIZE)


def labelled_blobs(labels: Mapping[str, str], count: int) -> list[Descriptor] | None:
    """None unless the label describes all `count` layers, since an image inherits its parent's."""
    blobs = json.loads(labels.get(BLOBS) or "[]")
    return blobs if len(blobs) == count else None


class SavedImage:
    """The output of `docker save`."""

    def __init__(self, archive: tarfile.TarFile) -> None:
        self._archive = archive
        self._entry = self._read("manifest.json")[0]

    def _read(self, name: str) -> Any:
        return json.load(self._archive.extractfile(name) or io.BytesIO())

    def layers(self) -> list[IO[bytes] | None]:
        """None for each that is listed and not included. The containerd store may lack a layer's file."""
        included = set(self._archive.getnames())
        return [self._archive.extractfile(n) if n in included else None for n in self._entry["Layers"]]

    def blobs(self) -> list[Descriptor]:
        """From the manifest of the image, among those of other platforms and of attestations."""
        included, waiting = set(self._archive.getnames()), self._read("index.json")["manifests"]
        for entry in waiting:
            if (name := _blob_name(entry["digest"])) in included:
                document = self._read(name)
                waiting += document.get("manifests", ())
                if "config" in document and _blob_name(document["config"]["digest"]) == self._entry["Config"]:
                    return [_as_oci(layer) for layer in document["layers"]]
        raise KeyError("the image's manifest")


def _as_oci(layer: Descriptor) -> Descriptor:
    compression = next((f"+{name}" for name in ("gzip", "zstd") if layer["mediaType"].endswith(name)), "")
    return {"mediaType": PLAIN_TAR + compression, "digest": layer["digest"], "size": layer["size"]}
