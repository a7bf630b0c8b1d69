"""Tells that files have changed, without reading them."""

from collections.abc import Iterable
from pathlib import Path


def stamps(files: Iterable[Path]) -> list[tuple[str, int, int, int]]:
    """List each file's path, size and times, and leave out those that are gone.

    `cp -p` and `tar` can put back the time of modification, but not the time of the last change of status.
    """
    found = []
    for path in files:
        try:
            status = path.stat()
        except OSError:
            continue
        found.append((str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return found
