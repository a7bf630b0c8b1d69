"""`repro init`: a first matrix, an example case and the workflows, for a project that has none."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from repro_matrix.errors import ConfigError
from repro_matrix.exports.json_schema import KINDS, schema_path
from repro_matrix.exports.starter import github, texts
from repro_matrix.exports.starter.draft import Draft, draft_matrix
from repro_matrix.monitor import Monitor
from repro_matrix.packages.index import Index
from repro_matrix.packages.network import Indexes
from repro_matrix.spec.checkout import Checkout, read_checkout
from repro_matrix.spec.suite import suite_files

MATRIX = "matrix.yaml"


@dataclass(frozen=True)
class Started:
    sources: Sequence[str]
    """The project's files that were read."""
    matrix: str | None
    """Its text, unless there was one already."""
    written: Sequence[Path]
    kept: Sequence[Path]
    notes: Sequence[str]


def _project(folder: Path) -> Checkout | None:
    try:
        return read_checkout(".", folder / MATRIX, str(folder))
    except ConfigError:  # it has no packaging or requirements, or is too large, which `run` explains
        return None


def _suite(draft: Draft, folder: Path, project: Checkout | None, notes: list[str]) -> list[str]:
    """The `cases` entries. With a project there need be none: its own suite is found."""
    if draft.declared.installable:
        if project and not suite_files(project):
            notes.append("The project has no pytest file. Once it has, remove `cases` from the matrix.")
            return ["cases"]
        return []
    suites = [name for name in ("tests", "test") if any((folder / name).rglob("test_*.py"))]
    if not suites:
        return []
    code = [*folder.glob("*.py"), *folder.glob("*/__init__.py"), *folder.glob("src/**/*.py")]
    if any(path.parent.name != suites[0] for path in code):
        notes.append(
            f"{suites[0]}/ is not in the matrix, as the code that it tests cannot be installed. "
            "Add a requirements.txt, or a [project] table to pyproject.toml, "
            "and then `project: .` to the environment."
        )
        return []
    return [suites[0], "cases"]


def _from_the_root(folder: Path, notes: list[str]) -> str:
    here = folder.resolve()
    root = next((above for above in (here, *here.parents) if (above / ".git").exists()), here)
    if root != here:
        notes.append(f"GitHub reads workflows only at a repository's root. Move .github to {root}.")
    return here.relative_to(root).as_posix()


def _created(folder: Path, files: dict[str, str]) -> Iterator[Path]:
    for name, text in files.items():
        path = folder / name
        if os.path.lexists(path):
            continue
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            advice = "Clear the way and run this again; it writes only what is missing."
            raise ConfigError(f"{path}: cannot be written: {error.strerror}. {advice}") from error
        yield path


def init(folder: Path, package: str | None, source: str | None, monitor: Monitor) -> Started:
    if not folder.is_dir():
        raise ConfigError(f"{folder}: is not a folder. Name the project's.")
    source = github.installed_source() if source is None else github.checked_source(source)
    files: dict[str, str] = {}
    sources, notes, matrix = [], [], None
    if not os.path.lexists(folder / MATRIX):
        with monitor.step("choose versions"):
            project = _project(folder)
            draft = draft_matrix(folder, project, package, Index(Indexes.expand((), "repro init"), monitor))
        sources, notes = draft.sources, draft.notes
        matrix = texts.matrix_text(draft, _suite(draft, folder, project, notes))
        if not any(path.is_file() for path in (folder / "cases").rglob("*.py")):
            files["cases/example/test_example.py"] = texts.example_test(draft, folder)
            files["cases/example/case.yaml"] = texts.EXAMPLE_CASE
    elif package:
        raise ConfigError(
            f"{folder / MATRIX}: exists, and is never overwritten. Add {package} to it by hand."
        )
    files |= {f"{texts.SCHEMAS}/{p.name}": p.read_text(encoding="utf-8") for p in map(schema_path, KINDS)}
    files |= github.github_files(github.ACTION, source or "", _from_the_root(folder, notes))
    files[MATRIX] = matrix or ""  # last, so that a run that fails part way can be repeated
    written = list(_created(folder, files))
    if not written:
        raise ConfigError(f"{folder / MATRIX}: exists, as do the workflows. To start again, remove them.")
    if (action := folder / github.ACTION / "action.yml") in written and not source:
        notes.append(
            "The workflows cannot run yet: this copy of repro-matrix was not installed from an address that "
            f"a runner could reach. Set SOURCE in {action} to one, as git+https://HOST/REPOSITORY@COMMIT."
        )
    kept = [folder / name for name in files if folder / name not in written]
    return Started(sources, matrix, written, kept, notes)
