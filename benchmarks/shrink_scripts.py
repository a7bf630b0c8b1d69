"""Shrinks a failing script with `repro shrink`, and with picire by lines and a new Python for each candidate.

    pip install picire 'setuptools<81'
    python benchmarks/shrink_scripts.py benchmarks/shrink_samples/numpy_flat.py --interpreter PYTHON

PYTHON must have the script's packages. Both use it, unless flags for `repro shrink` follow `--`.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scoring import answer

CANDIDATE_SECONDS = 60
TESTER = """\
#!/bin/sh
cd "$(dirname "$1")"
timeout {seconds} {python} "$1" 2>&1 | grep -qF -- {message} && cp "$1" {best}
"""


def with_picire(script: Path, python: str, message: str, limit: int, folder: Path) -> str:
    """The last script that it found to print the message, when it ended or its time was up."""
    best, tester = folder / "best.py", folder / "tester.sh"
    words = {"python": python, "message": message, "best": str(best)}
    quoted = {name: shlex.quote(word) for name, word in words.items()}
    tester.write_text(TESTER.format(seconds=CANDIDATE_SECONDS, **quoted))
    tester.chmod(0o755)
    picire = [sys.executable, "-m", "picire", "--input", script, "--test", tester, "--out", folder / "out"]
    # Of its orders of search, this one needs the fewest runs.
    order = ["--complement-first", "--subset-iterator", "skip", "--complement-iterator", "backward"]
    done = subprocess.run(["timeout", str(limit), *picire, *order], capture_output=True, text=True)
    if done.returncode not in (0, 124):
        sys.exit(f"picire ended with status {done.returncode}:\n{done.stderr[-2000:]}")
    return (best if best.exists() else script).read_text()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("script", type=Path)
    parser.add_argument("--interpreter", required=True, metavar="PYTHON")
    parser.add_argument("--peer-limit", type=int, default=600, metavar="SECONDS")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    asked = parser.parse_args(sys.argv[1:split])
    flags = sys.argv[split + 1 :] or ["--runtime", "host", "--interpreter", asked.interpreter]
    with tempfile.TemporaryDirectory() as name:
        start = time.perf_counter()
        ours = answer("shrink", str(asked.script), "-o", f"{name}/small.py", *flags)
        middle = time.perf_counter()
        if not ours.get("confirmed"):
            sys.exit(f"repro shrink gave no confirmed result: {ours}")
        message = ours["failure"]["message"].splitlines()[0]
        theirs = with_picire(asked.script, asked.interpreter, message, asked.peer_limit, Path(name))
        end = time.perf_counter()
    print(ours["script"], file=sys.stderr)
    stopped = " (stopped)" if end - middle >= asked.peer_limit else ""
    print("| Script | Lines | repro shrink | picire |", "|---|---|---|---|", sep="\n")
    print(
        f"| {asked.script.name} | {ours['lines']['before']} "
        f"| {ours['lines']['after']} lines in {middle - start:.0f} s "
        f"| {len(theirs.splitlines())} lines in {end - middle:.0f} s{stopped} |"
    )


if __name__ == "__main__":
    main()
