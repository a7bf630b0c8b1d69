"""An earlier commit of this repository, installed apart, for a benchmark to compare today's code with."""

import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pairs import run
from uv import find_uv_bin

FIRST_RELEASE = "cb18eec"
REPOSITORY = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Release:
    folder: Path
    """Its files, with its virtual environment in `.venv`."""
    repro: tuple[str, ...]
    """The command that runs its `repro`."""


@contextmanager
def release(commit: str = FIRST_RELEASE) -> Iterator[Release]:
    """It runs on this Python, and is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="repro-release-") as temporary:
        archive, folder = Path(temporary, "files.tar"), Path(temporary, "repro-matrix")
        run("git", "archive", "--output", archive, commit, cwd=REPOSITORY)
        with tarfile.open(archive) as files:
            files.extractall(folder, filter="data")
        venv = folder / ".venv"
        run(find_uv_bin(), "venv", "--python", sys.executable, venv)
        run(find_uv_bin(), "pip", "install", "--python", venv, "--compile-bytecode", folder)
        # PYTHONPATH could put today's code in place of its own.
        yield Release(folder, ("env", "-u", "PYTHONPATH", str(venv / "bin" / "repro")))
