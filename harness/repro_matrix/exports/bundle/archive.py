"""A bundle's zip. Only what its checked manifest lists is read, so no name in the zip becomes a path."""

import io
import json
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from repro_matrix.backends.images import ImageStore, Layer
from repro_matrix.errors import ConfigError
from repro_matrix.exports.bundle.manifest import (
    ASK_AGAIN,
    Manifest,
    SavedCase,
    SavedFiles,
    SavedImage,
    parse_manifest,
)
from repro_matrix.spec.case import Case

MANIFEST = "manifest.json"
MAX_MANIFEST_BYTES = 32 * 2**20
MAX_FILE_BYTES = 2**30
"""All but the layers, unpacked."""
MAX_FILES = 100_000
MAX_LAYER_BYTES = 100 * 2**30
ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)
"""An encrypted member raises RuntimeError, and an offset that is out of range OSError."""


def case_folder(number: int, top: str) -> str:
    return f"cases/{number}/{top}"


def project_folder(number: int, top: str) -> str:
    return f"projects/{number}/{top}"


def installed_folder(environment: int) -> str:
    return f"installed/{environment}"


def source_name(sha256: str, filename: str) -> str:
    return f"sources/{sha256}/{filename}"


def _layer_name(digest: str) -> str:
    return f"layers/{digest}.tar"


def _folders(manifest: Manifest) -> Iterator[tuple[str, SavedCase | SavedFiles]]:
    yield from ((case_folder(n, case.top), case) for n, case in enumerate(manifest.cases))
    yield from ((project_folder(n, project.top), project) for n, project in enumerate(manifest.projects))
    for number, environment in enumerate(manifest.environments):
        if environment.image and environment.image.project:
            yield installed_folder(number), environment.image.project


def _file_names(manifest: Manifest) -> list[str]:
    names = [f"{folder}/{name}" for folder, saved in _folders(manifest) for name in saved.files]
    names += [source_name(sha256, filename) for sha256, filename in manifest.sources.items()]
    return names + [f"emulator/{name}" for name in manifest.emulator]


def is_bundle(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except ZIP_FAULTS:
        return False
    return MANIFEST in names and any(name.startswith("cases/0/") for name in names)


def write_bundle(path: Path, manifest: Manifest, cases: Sequence[Case], others: Mapping[str, Path]) -> None:
    """`others` are the files that are of no case, by their names in the zip."""
    sources = dict(others)
    for number, (case, saved) in enumerate(zip(cases, manifest.cases, strict=True)):
        sources |= {f"{case_folder(number, saved.top)}/{name}": case.root / name for name in case.files}
    text = json.dumps(manifest.model_dump(mode="json", exclude_defaults=True), indent=1) + "\n"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr(MANIFEST, text)
        for name in _file_names(manifest):
            archive.write(sources[name], name)


def add_image(path: Path, images: ImageStore, tag: str) -> None:
    """A layer that images share is kept once. The fastest compression gets most of the gain."""
    digests = images.contents(tag).layers
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        closing(images.layers(tag)) as layers,
    ):
        for name, (source, _) in zip(map(_layer_name, digests), layers, strict=True):
            if name not in archive.namelist():
                with archive.open(name, "w", force_zip64=True) as target:
                    shutil.copyfileobj(source, target, 1 << 20)


@contextmanager
def _undamaged(place: str) -> Iterator[None]:
    try:
        yield
    except ZIP_FAULTS as error:
        raise ConfigError(f"{place}: cannot be unpacked: {error}. Download the bundle again.") from error


class _Member(io.BufferedIOBase):
    """Damage shows only as it is read, which may be deep inside a request to the engine."""

    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self._place = f"{archive.filename}: {name}"
        with _undamaged(self._place):
            self._source = archive.open(name)

    def read(self, size: int | None = -1) -> bytes:
        with _undamaged(self._place):
            return self._source.read(-1 if size is None else size)

    def close(self) -> None:
        if hasattr(self, "_source"):
            self._source.close()
        super().close()


def _require(archive: zipfile.ZipFile, names: Sequence[str], limit: int, what: str) -> None:
    """A member never unpacks to more than its stated size, so those can be added up beforehand."""
    members: Mapping[str, zipfile.ZipInfo] = {info.filename: info for info in archive.infolist()}
    for name in names:
        if name not in members:
            raise ConfigError(f"{archive.filename}: has no {name}, so it is not a whole bundle. {ASK_AGAIN}")
        if stat.S_IFMT(members[name].external_attr >> 16) not in (0, stat.S_IFREG):
            raise ConfigError(f"{archive.filename}: {name}: is a link or a special file. {ASK_AGAIN}")
        # Python unpacks the other kinds a block at a time, however large the block turns out.
        if members[name].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ConfigError(f"{archive.filename}: {name}: is not compressed with deflate. {ASK_AGAIN}")
    if len(names) > MAX_FILES or sum(members[name].file_size for name in names) > limit:
        size = f"{limit >> 30} GiB" if limit >> 30 else f"{limit >> 20} MiB"
        passed = f"{MAX_FILES:,} files" if len(names) > MAX_FILES else f"{size} unpacked"
        raise ConfigError(f"{archive.filename}: {what} over the limit of {passed}. Export fewer at once.")


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest
    archive: zipfile.ZipFile

    def unpack(self, folder: Path) -> None:
        """All but the layers, as plain files."""
        manifest = self.manifest
        executable = {f"{top}/{name}" for top, saved in _folders(manifest) for name in saved.executable}
        for name in _file_names(manifest):
            path = folder / name
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(0o755 if name in executable else 0o644, exist_ok=False)
            except OSError as error:
                raise ConfigError(
                    f"{self.path}: {name}: cannot be made: {error.strerror}. {ASK_AGAIN}"
                ) from error
            with _Member(self.archive, name) as source, path.open("wb") as target:
                shutil.copyfileobj(source, target)

    def layers(self, image: SavedImage) -> Iterator[Layer]:
        for name in map(_layer_name, image.layers):
            with _Member(self.archive, name) as source:
                yield cast(IO[bytes], source), self.archive.getinfo(name).file_size


@contextmanager
def open_bundle(path: Path) -> Iterator[Bundle]:
    try:
        archive = zipfile.ZipFile(path)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}. Give a bundle's zip file.") from error
    except ZIP_FAULTS as error:
        raise ConfigError(
            f"{path}: is not a zip file, or is cut short. Give the file that `repro export bundle` wrote."
        ) from error
    with archive:
        _require(archive, [MANIFEST], MAX_MANIFEST_BYTES, "its manifest is")
        with _Member(archive, MANIFEST) as source:
            manifest = parse_manifest(source.read(MAX_MANIFEST_BYTES), f"{path}: {MANIFEST}")
        _require(archive, _file_names(manifest), MAX_FILE_BYTES, "its cases are")
        layers = {digest for e in manifest.environments if e.image for digest in e.image.layers}
        _require(archive, sorted(map(_layer_name, layers)), MAX_LAYER_BYTES, "its images are")
        yield Bundle(path, manifest, archive)
