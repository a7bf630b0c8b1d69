"""The file that an export writes: whole or not at all, and never over something else."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from repro_matrix.errors import ConfigError
from repro_matrix.system.files import replacing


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
    stack = ExitStack()
    try:
        target.resolve().parent.mkdir(parents=True, exist_ok=True)
        draft = stack.enter_context(replacing(target))
    except OSError as error:
        raise ConfigError(f"{target}: cannot be written: {error.strerror}. Choose another -o.") from error
    with stack:
        yield draft
