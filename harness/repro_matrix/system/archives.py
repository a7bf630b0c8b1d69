"""Tar streams for the engine. Files travel this way, so that it need not share our filesystem."""

import io
import os
import shutil
import tarfile
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from repro_matrix.errors import BrokenError

Files = Mapping[str, bytes | Path]
"""Relative names, each with its content or the file to copy."""


def _entry(name: str, mode: int, owner: int) -> tarfile.TarInfo:
    entry = tarfile.TarInfo(name)
    entry.mode, entry.uid, entry.gid = mode, owner, owner
    entry.mtime = 1_000_000_000  # zip files cannot hold dates before 1980
    return entry


@contextmanager
def packed(files: Files, owner: int = 0, modes: Mapping[str, int] | None = None) -> Iterator[IO[bytes]]:
    """Readable by everyone and writable by `owner`, whatever the modes were on this machine.

    `modes` adds folders that belong to root, each with its mode.
    """
    parents = sorted({parent for name in files for parent in PurePosixPath(name).parents[:-1]})
    modes = modes or {}
    folders = [_entry(name, mode, 0) for name, mode in modes.items()]
    folders += [_entry(str(parent), 0o755, owner) for parent in parents if str(parent) not in modes]
    with tempfile.TemporaryFile() as spool:
        with tarfile.open(fileobj=spool, mode="w") as archive:
            for entry in folders:
                entry.type = tarfile.DIRTYPE
                archive.addfile(entry)
            for name, content in files.items():
                runnable = isinstance(content, Path) and content.stat().st_mode & 0o100
                entry = _entry(name, 0o755 if runnable else 0o644, owner)
                with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as source:
                    entry.size = source.seek(0, io.SEEK_END)
                    source.seek(0)
                    archive.addfile(entry, source)
        spool.seek(0)
        yield spool


def member(name: str, source: IO[bytes], size: int, see: Callable[[bytes], object] = len) -> Iterator[bytes]:
    """The next `size` bytes as one file of a tar stream. `see` is shown each piece of its content."""
    entry = _entry(name, 0o644, 0)
    entry.size = size
    yield entry.tobuf()
    left = size
    while left:
        if not (chunk := source.read(min(left, 1 << 20))):
            raise BrokenError("a layer was cut short on its way to the engine. Run again.")
        left -= len(chunk)
        see(chunk)
        yield chunk
    if padding := -size % tarfile.BLOCKSIZE:
        yield bytes(padding)


def unpack_files(source: IO[bytes], folder: Path) -> None:
    """Write a tar's files below the folder. It may hold nothing else, and no name that leads elsewhere.

    tarfile's own filters came with Python 3.11.4, and Debian 12 has 3.11.2.
    """
    with tarfile.open(fileobj=source) as archive:
        for entry in archive:
            name = PurePosixPath(entry.name)
            if (
                name.is_absolute()
                or ".." in name.parts
                or not (entry.isdir() or entry.isreg() or entry.islnk())
            ):
                raise BrokenError(f"cannot unpack '{entry.name}': it is not a plain file inside its archive.")
            if entry.isdir():
                (folder / name).mkdir(parents=True, exist_ok=True)
            elif content := archive.extractfile(entry):
                write_files(folder, {entry.name: content.read()})
                (folder / name).chmod(0o755 if entry.mode & 0o100 else 0o644)
                os.utime(folder / name, (entry.mtime, entry.mtime))  # bytecode names its source's time


def write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            shutil.copyfile(content, path)
            path.chmod(0o755 if content.stat().st_mode & 0o100 else 0o644)
