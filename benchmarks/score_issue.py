"""Scores `repro issue` on a folder of reports with known answers. Exits 1 if any answer is wrong.

Each subfolder holds a report.md, and a truth.yaml with its `date`, the `package` to blame, `last_good`
and `first_bad`. The command is given the report and the date alone. Two controls are made from each
report, and neither may reproduce: one states `last_good` where it had the version under `reported`,
and one has another error in place of `error_type`.

usage: python benchmarks/score_issue.py FOLDER [--only NAME]... [--skip bisect|controls] [-- FLAGS FOR REPRO]
"""

import argparse
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from scoring import answer, bugs

from repro_matrix.frameworks import family_of

OTHER_ERROR = "ZeroDivisionError: division by zero"


def issue(text: str, flags: Sequence[str]) -> dict[str, Any]:
    return answer("issue", "-", *flags, text=text)


def healthy(text: str, truth: dict[str, Any]) -> str:
    package, good = truth["package"], str(truth["last_good"])
    stated = [v for name, v in truth.get("reported", {}).items() if family_of(name) == family_of(package)]
    if not stated:
        return f"{text}\n\n`pip freeze` has:\n\n```\n{package}=={good}\n```\n"
    lead = r"(?<![\d.])" if "." in str(stated[0]) else r"(?<=version )"
    return re.sub(rf"{lead}{re.escape(str(stated[0]))}(?!\.?\d)", good, text)


def with_another_error(text: str, truth: dict[str, Any]) -> str:
    changed, count = re.subn(rf"(?m)^[\w.]*\b{truth.get('error_type')}: .*", OTHER_ERROR, text)
    traceback = f'Traceback (most recent call last):\n  File "repro.py", line 1, in <module>\n{OTHER_ERROR}'
    return changed if count else f"{text}\n\n```\n{traceback}\n```\n"


def verdict_of(found: dict[str, Any]) -> str:
    return str(found.get("verdict") or found["error"]["message"])


def score(folder: Path, extra: Sequence[str], skip: Sequence[str]) -> Iterator[tuple[str, bool, str]]:
    """Each question, whether its answer is right, and that answer."""
    truth = yaml.safe_load((folder / "truth.yaml").read_text(encoding="utf-8"))
    text, flags = (folder / "report.md").read_text(encoding="utf-8"), [*extra, "--date", str(truth["date"])]
    found = issue(text, flags + ["--bisect"] * ("bisect" not in skip))
    yield "reproduced", verdict_of(found) == "reproduced", verdict_of(found)
    if "bisect" not in skip:
        culprit = found.get("culprit") or {}
        named = family_of(culprit.get("package", "")), culprit.get("before"), culprit.get("after")
        wanted = family_of(truth["package"]), str(truth["last_good"]), str(truth["first_bad"])
        yield "blamed", named == wanted, "{} {} to {}".format(*named) + f", remedy {found.get('remedy')}"
    if "controls" not in skip:
        for question, change, wanted_verdict in (
            ("healthy version", healthy, "not-reproduced"),
            ("another error", with_another_error, "different"),
        ):
            verdict = verdict_of(issue(change(text, truth), flags))
            yield question, verdict == wanted_verdict, verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--skip", action="append", choices=["bisect", "controls"], default=[])
    folders, extra, arguments = bugs(parser)
    totals: Counter[str] = Counter()
    for folder in folders:
        print(folder.name, flush=True)
        started = time.monotonic()
        for question, right, said in score(folder, extra, arguments.skip):
            totals[question] += right
            seconds, started = time.monotonic() - started, time.monotonic()
            print(f"  {'right' if right else 'WRONG'}  {question}: {said}  ({seconds:.0f} s)", flush=True)
    print(", ".join(f"{question}: {right} of {len(folders)}" for question, right in totals.items()))
    return 0 if set(totals.values()) == {len(folders)} else 1


if __name__ == "__main__":
    sys.exit(main())
