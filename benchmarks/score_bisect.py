"""Scores `repro bisect` on a folder of bugs with known answers. Exits 1 if any answer is wrong.

Each subfolder holds a repro.py, and a truth.yaml with `package`, `range`, `with`, `last_good` and
`first_bad`. Its `python` is passed only if the bisect misses without it. Where it has a `first_fixed`,
a --scan from the start of the range must find that too.

usage: python benchmarks/score_bisect.py FOLDER [--only NAME]... [-- FLAGS FOR REPRO]
"""

import argparse
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from scoring import answer, bugs


def bisect(script: Path, flags: Sequence[str]) -> dict[str, Any]:
    return answer("bisect", str(script), *flags)


def exact(found: dict[str, Any], change: str) -> list[tuple[str, str]]:
    boundaries = found.get("boundaries", ())
    return [(b["before"], b["after"]) for b in boundaries if b["change"] == change and not b["untested"]]


def describe(found: dict[str, Any]) -> str:
    parts = [
        f"{b['change']} {b['before']} to {b['after']}"
        + ("" if b["confirmed"] else ", unconfirmed")
        + ("" if b["culprit"] == found["package"] else f", culprit {b['culprit']}")
        for b in found.get("boundaries", ())
    ]
    said = "; ".join(parts) or found.get("markdown") or found["error"]["message"]
    return f"{' '.join(said.split())[:400]} ({len(found.get('probes', ()))} probes)"


def score(folder: Path, extra: Sequence[str]) -> bool:
    truth = yaml.safe_load((folder / "truth.yaml").read_text(encoding="utf-8"))
    script, package, (good, bad) = folder / "repro.py", truth["package"], map(str, truth["range"])
    flags = [*extra, "--good", good, "--bad", bad, *(f"--with={line}" for line in truth.get("with") or ())]
    wanted, started = (str(truth["last_good"]), str(truth["first_bad"])), time.monotonic()

    found = bisect(script, [*flags, "--package", package])
    lines = [describe(found)]
    if exact(found, "broke") != [wanted] and truth.get("python"):
        flags += ["--python", str(truth["python"])]
        found = bisect(script, [*flags, "--package", package])
        lines.append(f"with --python {truth['python']}: {describe(found)}")
    right = exact(found, "broke") == [wanted]
    if fixed := truth.get("first_fixed"):
        found = bisect(script, [*flags, "--package", f"{package}>={good}", "--scan"])
        lines.append(f"--scan: {describe(found)}")
        right = right and str(fixed) in [after for _, after in exact(found, "fixed")]
    heading = f"{'right' if right else 'WRONG'}  {folder.name}  {time.monotonic() - started:.0f} s"
    print("\n       ".join([heading, *lines]), flush=True)
    return right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    folders, extra, _ = bugs(parser)
    scores = [score(folder, extra) for folder in folders]
    print(f"{sum(scores)} of {len(scores)} right")
    return 0 if all(scores) else 1


if __name__ == "__main__":
    sys.exit(main())
