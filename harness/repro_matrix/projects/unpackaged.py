"""A project that is not built: it lists its requirements in a file, and runs from its root."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from repro_matrix.projects.conda_file import CondaFile, read_conda_file
from repro_matrix.projects.listing import Listing, from_file
from repro_matrix.spec.checkout import CONDA_FILES, REQUIREMENT_FILES, Checkout
from repro_matrix.spec.requirements import RequirementLine
from repro_matrix.spec.text import MAX_SETTINGS_BYTES, read_bytes


@dataclass(frozen=True)
class Listed:
    python: str = ""
    """The Pythons that its authors used, as a specifier. Others may work too."""
    requires: Sequence[str] = ()
    from_conda: Sequence[str] = ()
    """Those of `requires` that were written for conda."""
    unusable: Sequence[str] = ()
    """Where each line is that names no package of an index."""
    addressed: Sequence[RequirementLine] = ()
    """Those of them that name an address."""


def _tool(project: Checkout, name: str) -> dict[str, Any]:
    tools = project.pyproject.get("tool")
    table = tools.get(name) if isinstance(tools, dict) else None
    return table if isinstance(table, dict) else {}


def is_package(project: Checkout) -> bool:
    """Many a pyproject.toml or setup.cfg holds only the settings of linters."""
    poetry, uv = _tool(project, "poetry"), _tool(project, "uv")
    if False in (poetry.get("package-mode"), uv.get("package")):
        return False
    if "setup.py" in project.files or "build-system" in project.pyproject or poetry or uv.get("package"):
        return True
    if isinstance(table := project.pyproject.get("project"), dict):
        # uv builds nothing that has no [build-system], so such a project may never have been built.
        is_unproven = project.commit or uv or "uv.lock" in project.files
        return not is_unproven or "scripts" in table or _has_module(project, str(table.get("name", "")))
    if not (project.commit or uv) and not set(REQUIREMENT_FILES).intersection(project.files):
        return True
    settings = (
        read_bytes(project.root / "setup.cfg", MAX_SETTINGS_BYTES) if "setup.cfg" in project.files else b""
    )
    return b"[options]" in settings


def _has_module(project: Checkout, name: str) -> bool:
    """An application with loose scripts has a [project] table too, and no build back end can package it."""
    module = re.sub(r"[-.]", "_", name.lower())
    return any(file.lower().startswith(("src/", f"{module}/", f"{module}.py")) for file in project.files)


def _public(requirement: Requirement) -> str:
    """A build such as +cu110 comes from an index that only the file's options name."""
    requirement.specifier = SpecifierSet(re.sub(r"\+[\w.]+", "", str(requirement.specifier)))
    return str(requirement)


def requirements_file(project: Checkout) -> str | None:
    """The one that its requirements are read from."""
    return next((name for name in REQUIREMENT_FILES if name in project.files), None)


def listed_requirements(project: Checkout) -> Listed:
    """From its requirements.txt, or else its environment.yml. A commit may include only its own files."""
    inside = project.root if project.commit else None
    conda_files = [name for name in CONDA_FILES if name in project.files]
    conda = read_conda_file(project.root / conda_files[0], inside) if conda_files else CondaFile()
    pip_file = None if (file := requirements_file(project)) in CONDA_FILES else file
    listing: Listing = from_file(project.root / pip_file, inside) if pip_file else conda.pip
    from_conda = [] if pip_file else conda.conda
    return Listed(
        conda.python,
        [*from_conda, *map(_public, listing.requirements)],
        from_conda,
        listing.unusable,
        listing.addressed,
    )
