"""A warm matrix of 6 cells and 50 checks: `repro run`, against tox-uv in parallel.

tox gets the same Python build and the same locks, and runs each cell's checks in one process, with no
container. Both have built their environments and run once before the clock starts.
"""

import json
import os
import sys
from pathlib import Path

from pairs import REPRO, parser, print_table, race, row, run
from workload import CHECKS, TESTS, checked, project

AXIS = {"more-itertools": ["8.7.0", "8.8.0", "8.9.0", "8.10.0", "8.11.0", "8.12.0"]}
CELLS = 6
PEER = "tox-uv in parallel"
TOX = """\
[tox]
env_list = {names}

[testenv]
package = skip
base_python = {python}
pass_env = SSL_CERT_FILE
deps =
    --no-deps
    -r locks.ini.d/{{env_name}}.txt
commands = pytest -q cases
"""


def same_python(folder: Path, version: str) -> str:
    """The images' build of Python, on this machine."""
    answer = folder / "python.txt"
    (folder / "where.py").write_text(f"import sys\nopen({str(answer)!r}, 'w').write(sys.executable)\n")
    run(*REPRO, "try", "where.py", "--runtime", "local", "--python", version, cwd=folder)
    return answer.read_text()


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--framework", choices=TESTS, default="tensorflow")
    arguments = options.parse_args()
    with project(arguments.framework, AXIS, CELLS) as (folder, result):
        exported = json.loads(run(*REPRO, "export", "tox", "-o", "locks.ini", "--json", "-", cwd=folder))
        names = ", ".join(environment["name"] for environment in exported["environments"])
        (folder / "tox.ini").write_text(TOX.format(names=names, python=same_python(folder, result["python"])))
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}

        def tox() -> None:
            run(sys.executable, "-m", "tox", "run-parallel", "--parallel-no-spinner", cwd=folder, env=env)

        tox()
        medians = race({"repro": lambda: checked(folder, CELLS), PEER: tox}, arguments.rounds)
    work = f"A warm matrix of {CELLS} cells, {CHECKS} {arguments.framework} checks each"
    print_table([row(work, medians, PEER)])


if __name__ == "__main__":
    main()
