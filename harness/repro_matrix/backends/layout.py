"""Where things lie in an image. Exported Dockerfiles and bundles use the same places."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
FOLDER = (_PACKAGE if (_PACKAGE / "dockerfiles").is_dir() else _PACKAGE.parents[1]) / "dockerfiles"
"""Inside the package in a wheel; at the top of a checkout."""
SUITE = "bookworm"
DEFAULT_BASE = f"debian:{SUITE}-slim"
COMPILER = ("build-essential",)
PREFIX = "/opt/python"
ROOT = "repro"
USER = 10001  # as in system.Dockerfile
