"""A user's file as text."""

from io import BytesIO
from pathlib import Path
from typing import Literal

import webencodings

from repro_matrix.errors import ConfigError

MAX_BYTES = 16 * 2**20
MAX_SETTINGS_BYTES = 2**20
"""For the files of other tools: pyproject.toml, setup.cfg and tox's."""
MAX_INI_LINES = 10_000
MAX_INI_WIDTH = 10_000


def decode(data: bytes, place: str, errors: Literal["strict", "replace"] = "strict") -> str:
    """Read UTF-8, or the UTF-16 that Windows tools write, which starts with a byte order mark."""
    try:
        text: str = webencodings.decode(data, "utf-8", errors)[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{place}:{line}: is not UTF-8 text. Save the file as UTF-8.") from error
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ConfigError(f"{place}: is not text, since line {line} holds a NUL. Save it as plain UTF-8.")
    return text


def read_bytes(path: Path, limit: int) -> bytes:
    """Refuses a file of over `limit` bytes. It is read in pieces, since a pipe does not state its size."""
    data = BytesIO()
    try:
        stated = path.stat().st_size
        with path.open("rb") as file:
            while max(stated, data.tell()) <= limit and (piece := file.read(2**20)):
                data.write(piece)
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}. Check the path.") from error
    if max(stated, data.tell()) > limit:
        raise ConfigError(f"{path}: is larger than the limit of {limit >> 20:,} MiB. Split it.")
    return data.getvalue()


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    return decode(read_bytes(path, limit), str(path))


def ini_lines(path: Path, text: str | None = None) -> list[str]:
    """The lines of an INI file, or of INI `text` that it holds.

    configparser's time grows with the square of a line's length, and of the number of bad lines.
    """
    lines = (text or read_text(path, MAX_SETTINGS_BYTES)).splitlines()
    if len(lines) > MAX_INI_LINES or any(len(line) > MAX_INI_WIDTH for line in lines):
        limits = f"{MAX_INI_LINES:,} lines of {MAX_INI_WIDTH:,} characters"
        raise ConfigError(f"{path}: is over the limit of {limits}. Shorten it.")
    return lines
