"""Planning 10,000 cells and reporting 100,000 results, each beside a tenth of that.

usage: python benchmarks/scale.py
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKS, SHARDS = 1000, 4
PACKAGES = {f"package-{number}": "1.2.3" for number in range(40)}


def measured(folder: Path, expected: int, *arguments: str) -> tuple[float, float]:
    """Processor seconds, and the most memory in MB."""
    command = [sys.executable, "-m", "repro_matrix", *arguments]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != expected:
        sys.exit(f"{' '.join(arguments)} exited with {process.returncode}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def plan(folder: Path, cells: int) -> tuple[float, float]:
    one, other = (", ".join(f"1.{n}" for n in range(count)) for count in (cells // 100, 50))
    body = f"{{packages: {{one: [{one}], other: [{other}]}}, devices: [cpu, cuda]}}"
    (folder / "matrix.yaml").write_text(f"environments: {{e: {body}}}")
    return measured(folder, 0, "plan", "--shards", "8", "--json", "plan.json")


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


def report(folder: Path, results: int) -> tuple[float, float]:
    """The second of two nights: merged from shards, set against the history, and written in every format."""
    for night in range(2):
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
        outputs = [
            word for name in ("junit", "markdown", "html", "json") for word in (f"--{name}", f"out/{name}")
        ]
        figures = measured(folder, 1, "report", *(f"{shard}.json" for shard in range(SHARDS)), *outputs)
    return figures


def main() -> None:
    print("| Work | A tenth | The whole | Ratio |\n|---|---|---|---|")
    for name, work, size in (
        ("Plan 10,000 cells", plan, 10_000),
        ("Report 100,000 results", report, 100_000),
    ):
        with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
            tenth, whole = work(Path(small), size // 10), work(Path(large), size)
        sides = [f"{seconds:.1f} s, {memory:.0f} MB" for seconds, memory in (tenth, whole)]
        ratios = f"{whole[0] / tenth[0]:.1f} in time, {whole[1] / tenth[1]:.1f} in memory"
        print(f"| {name} | {' | '.join(sides)} | {ratios} |")


if __name__ == "__main__":
    main()
