"""Edit a line of a project's module, and rerun one test in one cell: `repro run`, against pytest in a venv.

The venv has the same Python and the same locked packages, with the project installed as editable. Each turn
changes a number in the module, and the test fails unless it sees the new one.
"""

import itertools
import json
import tempfile
from pathlib import Path

from pairs import REPRO, parser, print_table, race, row, run
from peers import locked, locks_in
from uv import find_uv_bin
from workload import same_python

PEER = "pytest in a venv"
TEST = "tests/test_core.py::test_size"
PYPROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "mine"
version = "1.0"
dependencies = ["numpy"]
"""


def edit(folder: Path, size: int) -> None:
    module = f"import numpy\ndef zeros():\n    return numpy.zeros(len(str({size})))\n"
    test = f"from mine.core import zeros\ndef test_size():\n    assert zeros().size == len(str({size}))\n"
    (folder / "src/mine/core.py").write_text(module)
    (folder / "tests/test_core.py").write_text(test)


def write_project(folder: Path) -> None:
    for name in ("src/mine", "tests"):
        (folder / name).mkdir(parents=True)
    (folder / "src/mine/__init__.py").touch()
    (folder / "pyproject.toml").write_text(PYPROJECT)
    environment = {"python": "3.12", "project": ".", "packages": {"numpy": ["1.26.4", "2.1.3"]}}
    (folder / "matrix.yaml").write_text(json.dumps({"environments": {"e": environment}}))
    edit(folder, 1)


def main() -> None:
    rounds = parser(__doc__).parse_args().rounds
    with tempfile.TemporaryDirectory(prefix="benchmark-") as scratch:
        folder, venv = Path(scratch, "project"), Path(scratch, "venv")
        write_project(folder)
        ours = (*REPRO, "run", "--runtime=docker", "--cell=*-2.1.3/*", "--check", TEST)
        run(*ours, cwd=folder)
        (lock,) = locks_in(folder / "matrix.lock").values()
        pins = [f"{name}=={package.version}" for name, package in locked(lock).items()]
        run(find_uv_bin(), "venv", "--python", same_python(Path(scratch), lock.python), venv)
        run(find_uv_bin(), "pip", "install", "--python", venv, *pins, "--editable", folder)
        theirs = (venv / "bin/pytest", "-q", TEST)
        run(*theirs, cwd=folder)

        sizes = (10**power for power in itertools.count(1))  # of new lengths, which no bytecode can hide
        contenders = {"repro": lambda: run(*ours, cwd=folder), PEER: lambda: run(*theirs, cwd=folder)}
        medians = race(contenders, rounds, lambda _: edit(folder, next(sizes)))
    print_table([row("Edit a line, and rerun one test in one cell", medians, PEER)])
    print(f"Ours takes {medians['repro'] - medians[PEER]:.2f} s more.")


if __name__ == "__main__":
    main()
