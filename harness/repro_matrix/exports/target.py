"""The file that an export writes: whole or not at all, and never over something else."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from repro_matrix.errors import ConfigError


def signed(signature: str) -> Callable[[Path], bool]:
    """Tells an earlier export by how it starts."""

    def is_export(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(len(signature)) == signature.encode()

    return is_export


@contextmanager
def drafted(target: Path, is_export: Callable[[Path], bool]) -> Iterator[Path]:
    """A path that, if written, becomes `target`. Enter it before the work, so that a slip costs nothing."""
    if target.is_dir():
        raise ConfigError(f"{target}: is a folder. Give a file's name with -o.")
    if target.exists() and not (target.is_file() and (not target.stat().st_size or is_export(target))):
        raise ConfigError(f"{target}: exists, and is not an earlier export. Remove it, or choose another -o.")
    real = target.resolve()
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        folder = tempfile.TemporaryDirectory(dir=real.parent, prefix=".repro-")
    except OSError as error:
        raise ConfigError(f"{target}: cannot be written: {error.strerror}. Choose another -o.") from error
    with folder:
        draft = Path(folder.name, "draft")
        yield draft
        if draft.exists():
            os.replace(draft, real)
