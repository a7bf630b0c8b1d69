"""Writes a file whole or not at all, and lists a folder's files."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a draft's path. If the block writes the draft and ends well, the draft becomes `target`."""
    real = target.resolve()
    with tempfile.TemporaryDirectory(dir=real.parent, prefix=".repro-") as folder:
        draft = Path(folder, "draft")
        yield draft
        if draft.exists():
            os.replace(draft, real)


def write_whole(target: Path, content: bytes) -> None:
    with replacing(target) as draft:
        draft.write_bytes(content)


def files_below(folder: Path) -> Iterator[Path]:
    """Every file, through links too. Whatever copies a folder and whatever hashes it both use this."""
    ancestors: dict[str, set[str]] = {}
    for parent, folders, names in os.walk(folder, followlinks=True):
        above = ancestors.pop(parent, set()) | {os.path.realpath(parent)}
        folders[:] = sorted(name for name in folders if os.path.realpath(Path(parent, name)) not in above)
        ancestors |= {os.path.join(parent, name): above for name in folders}
        yield from (path for name in sorted(names) if (path := Path(parent, name)).is_file())
