"""What the benchmarks share: contenders take turns, so that a busy minute falls on all of them alike."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

REPRO = (sys.executable, "-m", "repro_matrix")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed tool has its bytecode, ours and the peers'


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--rounds", type=int, default=3, metavar="N", help="turns for each contender")
    return made


def run(*command: str | Path, **options: Any) -> str:
    """What it printed. A contender that fails has no time, so that ends the benchmark."""
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if done.returncode:
        words = " ".join(map(str, command))
        sys.exit(f"{words} ended with status {done.returncode}:\n{(done.stdout + done.stderr)[-4000:]}")
    return str(done.stdout)


def race(
    contenders: Mapping[str, Callable[[], object]],
    rounds: int,
    before: Callable[[str], object] = lambda name: None,
) -> dict[str, float]:
    """Each one's median in seconds. `before` readies a contender's turn, and is not timed."""
    names = list(contenders)
    times: dict[str, list[float]] = {name: [] for name in names}
    for number in range(rounds):
        for name in names[:: -1 if number % 2 else 1]:
            before(name)
            start = time.perf_counter()
            contenders[name]()
            times[name].append(time.perf_counter() - start)
            print(f"round {number + 1}: {name}: {times[name][-1]:.2f} s", file=sys.stderr)
    return {name: statistics.median(each) for name, each in times.items()}


def row(work: str, figures: Mapping[str, float], peer: str, ours: str = "repro", unit: str = "s") -> str:
    """The last column is the peer's figure over ours: above 1, we are faster or smaller."""
    amounts = [f"{figures[name]:.1f} {unit}" for name in (peer, ours)]
    return f"| {' | '.join([work, peer, *amounts])} | {figures[peer] / figures[ours]:.2f} |"


def print_table(rows: Sequence[str]) -> None:
    print("| Work | Peer | Its median | Ours | Peer / ours |", "|---|---|---|---|---|", *rows, sep="\n")
