"""A warm matrix of 6 cells and 50 checks: `repro run`, against tox-uv in parallel.

tox gets the same Python build and the same locks, and runs each cell's checks in one process, with no
container. Both have built their environments and run once before the clock starts. Each also runs the
other's way: tox with a fork for each check, and we with one process a file.
"""

import json
import os
import sys
from functools import partial
from pathlib import Path

from pairs import REPRO, parser, print_table, race, row, run
from workload import CHECKS, FILE, TESTS, checked, project, same_python

AXIS = {"more-itertools": ["8.7.0", "8.8.0", "8.9.0", "8.10.0", "8.11.0", "8.12.0"]}
CELLS = 6
PEER, FORKED, SHARED = "tox-uv in parallel", "the same, with pytest-forked", "repro, isolation: file"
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
    pytest-forked
    py
commands = pytest -q cases {{posargs:-p no:pytest_forked}}
"""


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--framework", choices=TESTS, default="tensorflow")
    options.add_argument("--lock", type=Path, help="a matrix.lock to start from, or to keep if it is missing")
    options.add_argument("--shared-only", action="store_true", help="leave out the slow, isolated turns")
    arguments = options.parse_args()
    with project(arguments.framework, AXIS, CELLS, arguments.lock) as (folder, result):
        exported = json.loads(run(*REPRO, "export", "tox", "-o", "locks.ini", "--json", "-", cwd=folder))
        names = ", ".join(environment["name"] for environment in exported["environments"])
        (folder / "tox.ini").write_text(TOX.format(names=names, python=same_python(folder, result["python"])))
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}

        def tox(*flags: str) -> None:
            command = (sys.executable, "-m", "tox", "run-parallel", "--parallel-no-spinner", *flags)
            run(*command, cwd=folder, env=env)

        def isolate(name: str) -> None:
            isolation = "file" if name == SHARED else "check"
            (folder / FILE).with_name("case.yaml").write_text(f"isolation: {isolation}")

        tox()
        ours = partial(checked, folder, CELLS)
        contenders = {PEER: tox, SHARED: ours}
        if not arguments.shared_only:
            contenders |= {FORKED: partial(tox, "--", "--forked"), "repro": ours}
        medians = race(contenders, arguments.rounds, isolate)
    work = f"A warm matrix of {CELLS} cells, {CHECKS} {arguments.framework} checks each"
    shared = row(f"{work}, with `isolation: file`", medians, PEER, SHARED)
    isolated = [] if arguments.shared_only else [row(work, medians, peer) for peer in (PEER, FORKED)]
    print_table([shared, *isolated])


if __name__ == "__main__":
    main()
