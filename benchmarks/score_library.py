"""Takes real projects through `init` and `run`, and compares each test's outcome with plain pytest's in the
same environment. A project is a release's source distribution, or a folder, which is copied first.

usage: python benchmarks/score_library.py [--runtime NAME] [--cell GLOB] transforms3d==0.4.2 [FOLDER]...
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from more_itertools import map_reduce
from pairs import REPRO

from repro_matrix.monitor import Monitor
from repro_matrix.packages.index import Index
from repro_matrix.packages.network import Indexes

AS_PYTEST_SAYS = {"regressed": "failed", "fixed": "failed", "reproduced": "xfailed"}
NO_TEST = "pytest found no test in this file"
MARK = "outcomes: "
PLAIN_PYTEST = f"""
import json, sys, pytest
outcomes = {{}}
class Notes:
    def pytest_collectreport(self, report):
        if not report.passed:
            outcomes[report.nodeid] = report.outcome
    def pytest_runtest_logreport(self, report):
        outcome = "xfailed" if report.skipped and hasattr(report, "wasxfail") else report.outcome
        if outcomes.get(report.nodeid, "passed") == "passed" or report.failed:
            outcomes[report.nodeid] = outcome
if __name__ == "__main__":
    pytest.main(["--ignore=cases", "--continue-on-collection-errors", *sys.argv[1:]], plugins=[Notes()])
    print("\\n{MARK}" + json.dumps(outcomes))
"""


def copied(project: str, folder: Path) -> Path:
    if Path(project).is_dir():
        return Path(shutil.copytree(project, folder / Path(project).resolve().name, symlinks=True))
    index = Index(Indexes.expand((), ""), Monitor())
    source = next(file for file in index.files(*project.split("==")) if file.package_type == "sdist")
    shutil.unpack_archive(index.download(source, folder)[0], folder / "source", filter="data")
    return next((folder / "source").iterdir())


def output_of(root: Path, *arguments: str) -> str:
    return subprocess.run(
        [*REPRO, *arguments], cwd=root, stdout=subprocess.PIPE, text=True, check=False
    ).stdout


def plain_outcomes(root: Path, runtime: str, cell: str, case: str) -> dict[str, str]:
    where = ("--runtime", runtime, "--cell", cell, "--case", case)
    said = output_of(root, "shell", *where, "--", "python", "-c", PLAIN_PYTEST)
    return dict(json.loads(said.rpartition(MARK)[2])) if MARK in said else {}


def counts(outcomes: Mapping[str, str]) -> str:
    return ", ".join(f"{count} {word}" for word, count in sorted(Counter(outcomes.values()).items()))


def rows(root: Path, runtime: str, cells: str) -> Iterator[tuple[object, ...]]:
    output_of(root, "init")
    ran = output_of(root, "run", "--runtime", runtime, "--cell", cells, "--repeat", "1", "--json", "-")
    results = [
        result
        for result in json.loads(ran).get("results", [])
        if not (root / "cases" / result["case"]).is_dir() and result["reason"] != NO_TEST
    ]
    if not results:
        yield "", "no suite ran", "", False
    for (cell, case), group in map_reduce(results, lambda result: (result["cell"], result["case"])).items():
        ours = {result["check"]: AS_PYTEST_SAYS.get(result["verdict"], result["verdict"]) for result in group}
        theirs = plain_outcomes(root, runtime, cell, case)
        for check in sorted({check for check, _ in ours.items() ^ theirs.items()})[:10]:
            print(f"{check}: {ours.get(check)} here, {theirs.get(check)} in pytest", file=sys.stderr)
        yield cell, counts(ours), counts(theirs), ours == theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime", default="auto")
    parser.add_argument("--cell", default="*", metavar="GLOB")
    parser.add_argument("projects", nargs="+")
    given = parser.parse_args()
    print("| Project | Cell | Ours | Plain pytest | Each test equal |\n|---|---|---|---|---|")
    for project in given.projects:
        with tempfile.TemporaryDirectory() as folder:
            for row in rows(copied(project, Path(folder)), given.runtime, given.cell):
                print("|", " | ".join(map(str, (project, *row))), "|", flush=True)


if __name__ == "__main__":
    main()
