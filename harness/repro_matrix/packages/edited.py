"""Brings an earlier build of the user's project up to date with edits to its modules, without building it.

That gives the same files as a build only if the build does nothing with a module but copy it. So it is done
for the usual build back ends, where the project adds no code of its own to them.
"""

import base64
import hashlib
import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Mapping
from glob import escape
from pathlib import Path

from repro_matrix.spec.checkout import BUILD_FILES, Checkout
from repro_matrix.system.files import files_below, write_whole

COPYING_TOOLS = re.compile(
    r"(?i)(setuptools([-_]scm)?|wheel|hatchling|hatch[-_]vcs|flit[-_]core|poetry[-_]core|pdm[-_]backend"
    r"|uv[-_]build)(?![\w.-])"
)
BUILD_SCRIPTS = ("setup.py", "hatch_build.py", "hatch_plugins.py", "pdm_build.py")
RUNS_OWN_CODE = re.compile(
    r"""cmdclass|backend-path|\bcustom\b|["'](code|call)["']|^ *(build|script) *=""", re.M
)
"""How the settings of those tools name code that a build is to run."""


def _only_copies(project: Checkout) -> bool:
    tools = project.pyproject.get("build-system", {}).get("requires", [])
    settings = [name for name in (*BUILD_FILES, "hatch.toml") if name in project.files]
    return (
        all(COPYING_TOOLS.match(str(tool)) for tool in tools)
        and not set(BUILD_SCRIPTS).intersection(project.files)
        and not any(RUNS_OWN_CODE.search((project.root / name).read_text("latin-1")) for name in settings)
    )


def _may_give_metadata(project: Checkout, name: str, contents: bytes) -> bool:
    """Whether the build may read the version or the summary from this module."""
    is_static = "project" in project.pyproject and not project.pyproject["project"].get("dynamic")
    return not is_static and bool(re.search(rb"(?i)version|__init__\.py$", contents + os.fsencode(name)))


def _digest(content: bytes) -> str:
    """In the form that a wheel's RECORD has."""
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")


def digests_of(project: Checkout) -> dict[str, str]:
    return {name: _digest((project.root / name).read_bytes()) for name in project.files}


def note_build(record: Path, prefix: str, digests: Mapping[str, str]) -> None:
    """Write down which files the prefix of this name was built from."""
    write_whole(record, json.dumps({"prefix": prefix, "digests": digests}).encode())


def last_build(record: Path) -> tuple[str, dict[str, str]]:
    """The name of that prefix and the digests of its files. Both are empty if there is no record."""
    try:
        noted = json.loads(record.read_bytes())
    except (OSError, ValueError):
        return "", {}
    return noted["prefix"], noted["digests"]


def copy_with_edits(project: Checkout, built: Path, built_from: Mapping[str, str], into: Path) -> bool:
    """Copy the prefix `built` to `into`, with the edited modules. False if the project must be built."""
    now = digests_of(project)
    if not (built.is_dir() and now.keys() == built_from.keys() and _only_copies(project)):
        return False
    edited = [name for name in now if now[name] != built_from[name]]
    # An installed file is known by its content, so no two of the project's files may have had the same.
    times_seen = Counter(built_from.values())
    if any(not name.endswith(".py") or times_seen[built_from[name]] > 1 for name in edited):
        return False
    # The version may come from a file that is not installed.
    if any(_may_give_metadata(project, name, (project.root / name).read_bytes()) for name in edited):
        return False
    sources = {built_from[name]: name for name in edited}
    replaced: dict[Path, tuple[bytes, bytes]] = {}
    for path in files_below(built):
        if path.suffix == ".pyc" or path.parent.suffix == ".dist-info":
            continue
        digest = _digest(old := path.read_bytes())
        if name := sources.get(digest):
            if _may_give_metadata(project, name, old):
                return False
            replaced[path.relative_to(built)] = old, (project.root / name).read_bytes()
        elif digest not in times_seen and any(Path(name).name == path.name for name in edited):
            return False  # it was changed on the way, as a script's first line is
    shutil.copytree(built, into)
    for relative, (old, new) in replaced.items():
        _replace(into, into / relative, old, new)
    return True


def _replace(prefix: Path, module: Path, old: bytes, new: bytes) -> None:
    module.write_bytes(new)
    for bytecode in module.parent.glob(f"__pycache__/{escape(module.stem)}.*.pyc"):
        bytecode.unlink()
    for record in prefix.glob("lib/*/site-packages/*.dist-info/RECORD"):
        before, after = (f"sha256={_digest(content)},{len(content)}".encode() for content in (old, new))
        record.write_bytes(record.read_bytes().replace(before, after))
