"""Gives an environment's modules bytecode, without which TensorFlow imports three times slower."""

import json
from collections.abc import Sequence

from repro_matrix.backends.layout import FOLDER
from repro_matrix.packages.install import importable
from repro_matrix.packages.lockfile import Lock
from repro_matrix.packages.uv import Uv

SCRIPT = FOLDER / "bytecode.py"


def compile_bytecode(uv: Uv, lock: Lock, prefix: str, only: Sequence[str] | None = None) -> None:
    """Compile every module, or `only` these files. A failure costs only speed, so it is ignored."""
    uv.builder.put({SCRIPT.name: SCRIPT.read_bytes(), "listed.json": json.dumps(only).encode()})
    cache = f"{uv.cache}/bytecode"  # so that it is evicted with the downloads
    choice = ("all", cache) if only is None else ("listed", cache, "listed.json")
    uv.shell(*uv.launcher, uv.python, "-IS", SCRIPT.name, *choice, *importable(prefix, lock))
