"""`make run` on an empty engine and an empty store: today's code, against the first release.

That release's `quick` profile has four cells and today's has eight, so today's code also runs on those four.
Installing repro-matrix itself is not counted. The disk is what the run adds to the store's disk, which must
be the engine's too, so leave the machine alone meanwhile. `repro gc --all` empties the engine each turn.
"""

import os
import shutil
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pairs import REPRO, parser, print_table, race, row, run
from release import FIRST_RELEASE, REPOSITORY, release

PEER, SAME_CELLS = f"commit {FIRST_RELEASE}", "repro, on its four cells"
FOUR_CELLS = (
    "tensorflow/tensorflow-cpu-2.6.0/cpu",
    "paddle/cpu-x2",
    "hip/pytorch-1.7.1-*",
    "torch/torch-1.12.1/emulated",
)
CASES = (
    "tf-add-float64",
    "paddle-share-vars",
    "paddle-impala-multi-device",
    "torch-cnn-weight-placement",
    "torch-hip-no-device",
)
ARGUMENTS = ("run", "--runtime=docker", "--profile=quick", *(f"--case={name}" for name in CASES))


def used(folder: Path) -> float:
    return shutil.disk_usage(folder).used / 1e9


def main() -> None:
    rounds = parser(__doc__).parse_args().rounds
    if run("docker", "images", "--quiet", "repro-matrix/*") or "repro-matrix" in run(
        "docker", "volume", "ls"
    ):
        sys.exit("The engine is not empty. Type `repro gc --all` first.")
    with release() as old, tempfile.TemporaryDirectory(prefix="benchmark-") as scratch:
        home = Path(scratch, "store")
        env = os.environ | {"REPRO_HOME": str(home)}
        sizes: dict[str, list[float]] = defaultdict(list)

        def turn(name: str, repro: Sequence[str], folder: Path, cells: Sequence[str] = ()) -> None:
            before = used(Path(scratch))
            run(*repro, *ARGUMENTS, *(f"--cell={cell}" for cell in cells), cwd=folder, env=env)
            sizes[name].append(used(Path(scratch)) - before)

        def empty(_: str = "") -> None:
            run(*REPRO, "gc", "--all", "--runtime=docker", cwd=scratch, env=env)
            shutil.rmtree(home, ignore_errors=True)
            os.sync()

        contenders = {
            "repro": lambda: turn("repro", REPRO, REPOSITORY),
            PEER: lambda: turn(PEER, old.repro, old.folder),
            SAME_CELLS: lambda: turn(SAME_CELLS, REPRO, REPOSITORY, FOUR_CELLS),
        }
        times = race(contenders, rounds, empty)
        empty()
    disk = {name: statistics.median(each) for name, each in sizes.items()}
    rows = []
    for work, ours in (("`make run` on an empty engine", "repro"), ("On the same four cells", SAME_CELLS)):
        rows += [row(work, times, PEER, ours), row("Its disk", disk, PEER, ours, unit="GB")]
    print_table(rows)


if __name__ == "__main__":
    main()
