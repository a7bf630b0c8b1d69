"""What the benchmarks of accuracy share."""

import argparse
import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pairs import REPRO


def answer(*arguments: str, text: str = "") -> dict[str, Any]:
    """A command's JSON. `text` is its input."""
    command = [*REPRO, *arguments, "--json", "-"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    return dict(json.loads(done.stdout)) if done.stdout else {"error": {"message": done.stderr[-600:]}}


def bugs(
    parser: argparse.ArgumentParser, truths: Sequence[str] = ("truth.yaml",)
) -> tuple[list[Path], list[str], argparse.Namespace]:
    """The folders that hold one of `truths`, the flags for `repro` that follow `--`, and the parser's own."""
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", action="append", metavar="NAME")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    arguments = parser.parse_args(sys.argv[1:split])
    folders = sorted({path.parent for name in truths for path in arguments.folder.glob(f"*/{name}")})
    folders = [folder for folder in folders if not arguments.only or folder.name in arguments.only]
    if not folders:
        parser.error(f"{arguments.folder} has no such subfolder with a {' or '.join(truths)}")
    return folders, sys.argv[split + 1 :], arguments
