"""Files as RUN instructions, for a Dockerfile that has no build context and no heredocs."""

import base64
import posixpath
import shlex
from collections.abc import Iterable, Iterator

from more_itertools import constrained_batches

MAX_COMMAND = 60_000
"""A RUN is one argument to the shell, and Linux allows one 128 KiB."""
MAX_LINE = 2_000


def _readable_lines(content: bytes) -> list[str] | None:
    """None unless writing them back, each with a newline, gives the same bytes."""
    try:
        *lines, rest = content.decode().split("\n")
    except UnicodeDecodeError:
        return None
    plain = all(len(line) <= MAX_LINE and line.replace("\t", "").isprintable() for line in lines)
    return lines if plain and not rest and len(lines) <= MAX_LINE else None


def _batches(texts: Iterable[str]) -> Iterator[tuple[str, ...]]:
    return constrained_batches(texts, MAX_COMMAND, get_len=lambda text: len(text.encode()), strict=False)


def writing(path: str, content: bytes, *, executable: bool = False) -> Iterator[str]:
    """Commands that make the file. Text stays readable, and the rest is base64. `path` must be printable."""
    lines, decode = _readable_lines(content), ""
    if lines is None:
        lines, decode = base64.encodebytes(content).decode().splitlines(), "| base64 -d "
    target = shlex.quote(path)
    yield f"mkdir -p {shlex.quote(posixpath.dirname(path))} && : > {target}"
    # Always quoted, so that no line can start with the # of a Dockerfile's comment.
    for batch in _batches("    '" + line.replace("'", "'\\''") + "' \\\n" for line in lines):
        yield f"printf '%s\\n' \\\n{''.join(batch)}    {decode}>> {target}"
    if executable:
        yield f"chmod +x {target}"


def instructions(commands: Iterable[str]) -> str:
    """As few as can hold them: each is a layer, which takes some engines seconds."""
    return "\n".join("RUN " + " \\\n && ".join(batch) for batch in _batches(commands))
