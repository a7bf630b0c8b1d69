"""Finds a folder among the cases whose Python files would never run."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from more_itertools import map_reduce

from repro_matrix.errors import ConfigError
from repro_matrix.spec.case import Case
from repro_matrix.spec.discovery import CONFIGURATION, WHAT_IS_A_CHECK, is_hidden, walk
from repro_matrix.spec.outline import imported_names


def refuse_idle_folders(entries: Iterable[Path], cases: Sequence[Case]) -> None:
    """A folder beside the cases that holds Python files but no check is a helper, or a misnamed case."""
    for entry in entries:
        # A case's folder is absolute if it took a conftest.py from above, and the entry may be relative.
        top, folders = os.path.abspath(entry), (Path(os.path.abspath(case.folder)) for case in cases)
        own = {entry / folder.relative_to(top) for folder in folders if folder.is_relative_to(top)}
        if own and entry not in own:
            _refuse_idle_folders_in(entry, own)


def _refuse_idle_folders_in(entry: Path, own: set[Path]) -> None:
    """`own` are the folders of its cases."""
    holders = {above for folder in own for above in folder.parents}
    visible = [path for path in walk(entry) if path.is_file() and not is_hidden(path, entry)]
    sources = [path for path in visible if path.suffix == ".py"]
    users = [path for path in visible if path.suffix in (".py", ".sh") or path.name in CONFIGURATION]
    strays = [path for path in sources if own.isdisjoint(path.parents) and path.parent not in holders]
    by_folder = map_reduce(strays, lambda path: next(p for p in path.parents if p.parent in holders))
    for folder, files in by_folder.items():
        if not _is_helper(folder, files, users):
            raise ConfigError(
                f"{folder}: holds no check, so {files[0].name} would never run. {WHAT_IS_A_CHECK} "
                "If the folder is not meant as a case, start its name with an underscore."
            )


def _is_helper(folder: Path, files: Sequence[Path], users: Sequence[Path]) -> bool:
    """Whether a file outside it imports it, or names it in a string, a path or a search path."""
    if folder.name.startswith("_") or folder / "__init__.py" in files:
        return True
    names = {folder.name, *(file.stem for file in files)}
    name = re.escape(folder.name)
    mention = re.compile(rf"""["'/]{name}["'/]|(?<![\w-]){name}[./]\w|(?i:pythonpath).*\b{name}\b""")
    return any(
        mention.search(user.read_text("utf-8", "replace"))
        or (user.suffix == ".py" and names & imported_names(user))
        for user in users
        if folder not in user.parents
    )
