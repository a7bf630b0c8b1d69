"""Files as RUN instructions, for a Dockerfile that has no build context and no heredocs."""

import base64
import posixpath
import shlex
from collections.abc import Iterator

MAX_COMMAND = 96_000
"""A RUN is one argument to the shell, and Linux allows one 128 KiB."""
MAX_LINE = 2_000


def _readable_lines(content: bytes) -> list[str] | None:
    """None unless writing them back, each with a newline, gives the same bytes."""
    try:
        *lines, rest = content.decode().split("\n")
    except UnicodeDecodeError:
        return None
    plain = all(len(line) <= MAX_LINE and line.replace("\t", "").isprintable() for line in lines)
    return lines if plain and not rest else None


def _batches(lines: list[str]) -> Iterator[str]:
    batch, size = [], 0
    for line in lines:
        # Always quoted, so that no line can start with the # of a Dockerfile's comment.
        batch.append("    '" + line.replace("'", "'\\''") + "' \\\n")
        size += len(batch[-1].encode())
        if size > MAX_COMMAND:
            yield "".join(batch)
            batch, size = [], 0
    if batch:
        yield "".join(batch)


def embedded(path: str, content: bytes, *, executable: bool = False) -> str:
    """Text stays readable, and anything else is base64. `path` must be printable."""
    lines, decode = _readable_lines(content), ""
    if lines is None:
        lines, decode = base64.encodebytes(content).decode().splitlines(), "| base64 -d "
    target = shlex.quote(path)
    steps = [f"printf '%s\\n' \\\n{batch}    {decode}>> {target}" for batch in _batches(lines)]
    steps = steps or [f"touch {target}"]
    steps[0] = f"mkdir -p {shlex.quote(posixpath.dirname(path))} && {steps[0]}"
    steps[-1] += f" && chmod +x {target}" if executable else ""
    return "\n".join(f"RUN {step}" for step in steps)
