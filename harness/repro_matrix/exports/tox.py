"""A matrix as a tox configuration, with a folder beside it for the locks and the script that runs a cell."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from repro_matrix.agent import facts, names
from repro_matrix.errors import ConfigError
from repro_matrix.exports.dockerfile import PARTS, hashed
from repro_matrix.exports.target import signed
from repro_matrix.exports.tox_cells import ToxCell
from repro_matrix.projects.unpackaged import is_package

SIGNATURE = "# Written by `repro export tox`"
RUNNER = "tox_cell.py"
LIMITS = (
    "Checks run in their own folders with your files and network, and with no memory limit. "
    "The tests of a file share a process, and recorded values are not compared."
)


is_tox = signed(SIGNATURE)


def folder_beside(path: Path) -> Path:
    folder = path.with_name(f"{path.name}.d")
    if not re.fullmatch(r"[\w.-]+\.ini", path.name, re.ASCII):
        raise ConfigError(f"{path}: tox could not use this name. Choose a plain one that ends in .ini.")
    if folder.exists() and not (folder / RUNNER).is_file():
        raise ConfigError(f"{folder}: exists, and is not an earlier export. Remove it, or choose another -o.")
    return folder


def named(cells: Sequence[ToxCell]) -> dict[str, ToxCell]:
    """With no hyphen, since tox would read a part such as `3.10` or `py39` as a Python to use."""
    found: dict[str, ToxCell] = {}
    for each in cells:
        name = re.sub(r"[^A-Za-z0-9.]+", "_", each.cell.id).strip("_.")
        while name in found:
            name += "_"
        found[name] = each
    return found


def caveats(cells: Mapping[str, ToxCell]) -> Iterator[str]:
    for name, each in cells.items():
        environment = each.cell.environment
        if each.refusal:
            yield f"{name} is left out of env_list, and fails if it is asked for: {each.refusal}."
            continue
        if each.left_out:
            yield f"{name} leaves out what is expected to fail: {', '.join(each.left_out)}."
        if environment.apt:
            yield f"{name} fails until you install, with apt: {' '.join(environment.apt)}."
        if environment.index:
            yield f"{name} needs its extra index in PIP_EXTRA_INDEX_URL, or for tox-uv, UV_EXTRA_INDEX_URL."
    yield LIMITS


def _section(name: str, each: ToxCell, folder: str, root: Path) -> Iterator[str]:
    yield f"\n[testenv:{name}]"
    if not each.lock:
        return
    yield f"base_python = python3.{each.lock.minor}"
    yield f"deps =\n    --no-deps\n    -r {folder}/{name}.txt"
    for source in each.cell.environment.repositories:
        advice = "Leave it out with --cell, or clone it and name the folder as `project`."
        raise ConfigError(f"{source.place}: tox cannot be given a project from git. {advice}")
    if (project := each.cell.environment.project) and is_package(project):
        # Not as tox's `package`, whose requirements would be free to move a locked version.
        relative = os.path.join(".", os.path.relpath(project.root, root))
        if not relative.isprintable():
            raise ConfigError(f"{relative!r}: a tox configuration cannot hold this name. Rename the folder.")
        path = re.sub(r"[{}#]", r"\\\g<0>", shlex.quote(relative))
        yield f"commands_pre = python -m pip install --quiet --no-deps --force-reinstall {path}"


def configuration(cells: Mapping[str, ToxCell], path: Path) -> str:
    folder = folder_beside(path).name
    lines = [
        f"{SIGNATURE}, for Linux. It needs {folder}/. Export again when the lock or the cases change.",
        *(f"# {' '.join(line.split())}" for line in caveats(cells)),
        "\n[tox]\nmin_version = 4\nskip_missing_interpreters = false\nenv_list =",
        *(f"    {name}" for name, each in cells.items() if not each.refusal),
        "\n[testenv]\npackage = skip",
        "pass_env =\n    SSL_CERT_FILE\n    REQUESTS_CA_BUNDLE",
        f"commands = python {folder}/{RUNNER} {folder}/{{env_name}}.json",
        *(line for name, each in cells.items() for line in _section(name, each, folder, path.parent)),
    ]
    return "\n".join([*lines, ""])


def companions(cells: Mapping[str, ToxCell]) -> dict[str, str]:
    """The files of the folder beside it."""
    sources = {
        RUNNER: PARTS / RUNNER,
        "tox_plugin.py": PARTS / "tox_plugin.py",
        "check_names.py": Path(names.__file__),
        "check_facts.py": Path(facts.__file__),
    }
    files = {name: source.read_text(encoding="utf-8") for name, source in sources.items()}
    for name, each in cells.items():
        files[f"{name}.json"] = json.dumps(each.description, indent=1) + "\n"
        if each.lock:
            files[f"{name}.txt"] = "".join(f"{line}\n" for line in hashed(each.packages))
    return files
