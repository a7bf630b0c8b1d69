"""A project that is not built: it lists its requirements in a file, and runs from its root."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from repro_matrix.projects.conda_file import CondaFile, read_conda_file
from repro_matrix.projects.listing import Listing, from_file
from repro_matrix.spec.checkout import REQUIREMENT_FILES, Checkout
from repro_matrix.spec.text import MAX_SETTINGS_BYTES, read_bytes

ELSEWHERE = re.compile(
    r"requirements/(base|common|main|requirements|runtime)\.txt"
    r"|(env|environment|install|requirements|setup|src)/requirements\.txt"
)
"""Where a project keeps them, if not at its top."""


@dataclass(frozen=True)
class Listed:
    python: str = ""
    """The Pythons that its authors used, as a specifier. Others may work too."""
    requires: Sequence[str] = ()
    from_conda: Sequence[str] = ()
    """Those of `requires` that were written for conda."""
    unusable: Sequence[str] = ()
    """Where each line is that names no package of an index."""


def is_package(project: Checkout) -> bool:
    """Many a pyproject.toml or setup.cfg holds only the settings of linters."""
    if not project.commit and not set(REQUIREMENT_FILES).intersection(project.files):
        return True
    tools = project.pyproject.get("tool")
    if "setup.py" in project.files or "build-system" in project.pyproject:
        return True
    if isinstance(tools, dict) and "poetry" in tools:
        return True
    if isinstance(table := project.pyproject.get("project"), dict):
        return not project.commit or "scripts" in table or _has_module(project, str(table.get("name", "")))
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


def listed_requirements(project: Checkout) -> Listed:
    """From its requirements.txt, or else its environment.yml. A commit may include only its own files."""
    inside = project.root if project.commit else None
    conda_files = [name for name in REQUIREMENT_FILES[1:] if name in project.files]
    conda = read_conda_file(project.root / conda_files[0], inside) if conda_files else CondaFile()
    pip_files = [name for name in project.files if name == "requirements.txt"]
    if not (pip_files or conda_files):
        pip_files = [name for name in project.files if ELSEWHERE.fullmatch(name)]
    listing: Listing = from_file(project.root / pip_files[0], inside) if pip_files else conda.pip
    from_conda = [] if pip_files else conda.conda
    return Listed(
        conda.python, [*from_conda, *map(_public, listing.requirements)], from_conda, listing.unusable
    )
