"""A user's file as text."""

from pathlib import Path
from typing import Literal

import webencodings

from repro_matrix.errors import ConfigError

MAX_BYTES = 16 * 2**20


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


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}. Check the path.") from error
    if len(data) > MAX_BYTES:
        raise ConfigError(f"{path}: is larger than the limit of {MAX_BYTES >> 20} MiB. Split it.")
    return decode(data, str(path))
