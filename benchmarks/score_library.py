"""Takes real libraries from their source distributions through `init` and `run`, and compares each cell's
counts with those of plain pytest in the same environment.

usage: python benchmarks/score_library.py transforms3d==0.4.2 [NAME==VERSION]...
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from pairs import REPRO, run

from repro_matrix.monitor import Monitor
from repro_matrix.packages.index import Index
from repro_matrix.packages.network import Indexes

AS_PYTEST_SAYS = {"regressed": "failed", "fixed": "failed", "reproduced": "xfailed"}
AS_WE_COUNT = {"xpassed": "passed", "error": "failed"}


def unpacked(requirement: str, folder: Path) -> Path:
    index = Index(Indexes.expand((), ""), Monitor())
    source = next(file for file in index.files(*requirement.split("==")) if file.package_type == "sdist")
    shutil.unpack_archive(index.download(source, folder)[0], folder / "source", filter="data")
    return next((folder / "source").iterdir())


def output_of(root: Path, *arguments: str) -> str:
    return subprocess.run(
        [*REPRO, *arguments], cwd=root, stdout=subprocess.PIPE, text=True, check=False
    ).stdout


def plain_counts(root: Path, cell: str, case: str) -> Counter[str]:
    said = output_of(
        root,
        "shell",
        "--cell",
        cell,
        "--case",
        case,
        "--",
        "python",
        "-m",
        "pytest",
        "--color=no",
        "--ignore=cases",
    )
    counts = Counter[str]()
    for count, word in re.findall(
        r"(\d+) (x?passed|x?failed|skipped|error)", said.strip().rpartition("\n")[2]
    ):
        counts[AS_WE_COUNT.get(word, word)] += int(count)
    return counts


def score(requirement: str, folder: Path) -> list[str]:
    root = unpacked(requirement, folder)
    run(*REPRO, "init", cwd=root)
    lines = len((root / "matrix.yaml").read_text().splitlines())
    ours: dict[tuple[str, str], Counter[str]] = {}
    for result in json.loads(output_of(root, "run", "--repeat", "1", "--json", "-"))["results"]:
        if not (root / "cases" / result["case"]).is_dir():
            verdict = AS_PYTEST_SAYS.get(result["verdict"], result["verdict"])
            ours.setdefault((result["cell"], result["case"]), Counter())[verdict] += 1
    rows = []
    for (cell, case), counts in ours.items():
        theirs = plain_counts(root, cell, case)
        sides = (", ".join(f"{n} {word}" for word, n in sorted(side.items())) for side in (counts, theirs))
        rows.append(f"| {requirement} | {lines} | {cell} | {' | '.join(sides)} | {counts == theirs} |")
    return rows


def main() -> None:
    print("| Library | Lines of matrix | Cell | Ours | Plain pytest | Equal |\n|---|---|---|---|---|---|")
    for requirement in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            print(*score(requirement, Path(folder)), sep="\n", flush=True)


if __name__ == "__main__":
    main()
