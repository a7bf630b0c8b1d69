"""Where things lie in an image. Exported Dockerfiles and bundles use the same places."""

import os
from pathlib import Path

from repro_matrix.system.machine import Platform

_PACKAGE = Path(__file__).parents[1]
FOLDER = (_PACKAGE if (_PACKAGE / "dockerfiles").is_dir() else _PACKAGE.parents[1]) / "dockerfiles"
"""Inside the package in a wheel; at the top of a checkout."""
SUITE = "bookworm"
DEFAULT_BASE = f"debian:{SUITE}-slim"
ARCHITECTURES: dict[Platform, str] = {"linux-x86_64": "amd64", "linux-aarch64": "arm64"}
"""As Debian and the engines name them."""
COMPILER = ("build-essential",)
PREFIX = "/opt/python"
WITH_OPEN_FILES = ("sh", "-c", 'ulimit -n 65536 2>/dev/null || ulimit -n "$(ulimit -Hn)"; exec "$@"', "sh")
"""Goes before a command. Engines allow anything from 1,024 open files to a million, and refuse to start a
container that asks for more than they have. So the limit is set from inside."""
UNUSED_MODULES = r"/python3\.\d+/(test|idlelib|lib2to3|turtledemo|tkinter|pydoc_data|site-packages)/"
"""The parts of a Python's library that are not worth compiling."""
ROOT = "repro"
USER = 10001  # as in system.Dockerfile


def may_pull() -> bool:
    return os.environ.get("REPRO_PULL") != "never"
