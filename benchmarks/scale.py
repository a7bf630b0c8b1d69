"""Planning 10,000 cells and reporting 100,000 results, in turns with the first release.

usage: python benchmarks/scale.py [--rounds N] [--results N]
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pairs import REPRO, parser, print_table, row
from release import FIRST_RELEASE, release

CELLS, CHECKS, SHARDS = 10_000, 1000, 4
PACKAGES = {f"package-{number}": "1.2.3" for number in range(40)}
OUTPUTS = [word for name in ("junit", "markdown", "html", "json") for word in (f"--{name}", f"out/{name}")]

Commands = Mapping[str, Sequence[str]]
"""How each contender's `repro` is run."""


class Cost(NamedTuple):
    seconds: float
    """Of processor time."""
    megabytes: float
    """Of memory, at the peak."""


def measured(folder: Path, expected: int, *command: str | Path) -> Cost:
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != expected:
        sys.exit(f"{' '.join(map(str, command))} exited with {process.returncode}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)


def in_turns(work: str, turn: Callable[[str], Cost], names: Sequence[str], rounds: int) -> list[str]:
    """The table's rows for the medians."""
    costs: dict[str, list[Cost]] = {name: [] for name in names}
    for number in range(rounds):
        for name in names[:: -1 if number % 2 else 1]:
            costs[name].append(cost := turn(name))
            print(
                f"round {number + 1}: {name}: {cost.seconds:.2f} s, {cost.megabytes:.0f} MB", file=sys.stderr
            )
    seconds = {name: statistics.median(cost.seconds for cost in costs[name]) for name in names}
    megabytes = {name: statistics.median(cost.megabytes for cost in costs[name]) for name in names}
    return [
        row(f"{work}: processor time", seconds, FIRST_RELEASE),
        row(f"{work}: peak memory", megabytes, FIRST_RELEASE, unit="MB"),
    ]


def planning(folder: Path, commands: Commands) -> Callable[[str], Cost]:
    one, other = (", ".join(f"1.{n}" for n in range(count)) for count in (CELLS // 100, 50))
    body = f"{{packages: {{one: [{one}], other: [{other}]}}, devices: [cpu, cuda]}}"
    (folder / "matrix.yaml").write_text(f"environments: {{e: {body}}}")
    return lambda name: measured(folder, 0, *commands[name], "plan", "--shards", "8", "--json", "plan.json")


def result(cell: int, check: int, night: int) -> dict[str, object]:
    """One in a hundred fails, and not the same ones each night."""
    fails = (cell * 7 + check + night) % 100 == 0
    return {
        "cell": f"e/one-1.{cell}/cpu",
        "case": f"case-{check // 100}",
        "check": f"test_file.py::test_{check}",
        "verdict": "regressed" if fails else "passed",
        "reason": "",
        "runtime": "docker",
        "device": {"name": "cpu", "kind": "cpu", "count": 1, "emulated": False},
        "failure": {"kind": "exception", "type": "ValueError", "message": f"bad {check}"} if fails else None,
        "python": "3.11.9",
        "packages": PACKAGES | {"one": f"1.{cell}.{night}"},
    }


def write_shards(folder: Path, results: int, night: int) -> None:
    folder.mkdir()
    for shard in range(SHARDS):
        cells = range(shard, results // CHECKS, SHARDS)
        names = [f"e/one-1.{cell}/cpu" for cell in cells]
        part = {"index": shard + 1, "count": SHARDS, "plan": "p", "positions": [*cells], "cells": names}
        with (folder / f"{shard}.json").open("w") as file:  # piecemeal: a child starts at this one's size
            head = json.dumps({"schema": 1, "id": f"{night}-{shard}", "shard": part})
            file.write(f'{head[:-1]}, "results": [')
            for number, (cell, check) in enumerate((c, k) for c in cells for k in range(CHECKS)):
                file.write("," * bool(number) + json.dumps(result(cell, check, night)))
            file.write("]}")


def reporting(folder: Path, commands: Commands, results: int) -> Callable[[str], Cost]:
    """The second of two nights: merged from shards, set against the history, and written in every format.

    Each contender records the first night itself, and every turn starts from a copy of that history.
    """
    first, second = folder / "first", folder / "second"
    write_shards(first, results, 0)
    write_shards(second, results, 1)
    for name, command in commands.items():
        (folder / name).mkdir()
        measured(folder / name, 1, *command, "report", first)

    def turn(name: str) -> Cost:
        with tempfile.TemporaryDirectory(dir=folder) as copy:
            shutil.copytree(folder / name, copy, dirs_exist_ok=True)
            return measured(Path(copy), 1, *commands[name], "report", second, *OUTPUTS)

    return turn


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--results", type=int, default=100_000, metavar="N", help="how many to report")
    asked = options.parse_args()
    with release() as first, tempfile.TemporaryDirectory() as temporary:
        folder, commands = Path(temporary), {FIRST_RELEASE: first.repro, "repro": REPRO}
        works = {
            f"Plan {CELLS:,} cells": planning(folder, commands),
            f"Report {asked.results:,} results": reporting(folder, commands, asked.results),
        }
        rows = [in_turns(work, turn, list(commands), asked.rounds) for work, turn in works.items()]
    print_table([line for pair in rows for line in pair])


if __name__ == "__main__":
    main()
