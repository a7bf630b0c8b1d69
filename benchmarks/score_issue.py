"""Scores `repro issue` on a folder of reports with known answers. Exits 1 if any answer is wrong.

Each subfolder holds a report.md and its answers. The command is given the report and the date alone.

A truth.json has the `date`, the `verdict`, and the `packages` that should run, each with its version.

A truth.yaml has the `date`, the `package` to blame, `last_good` and `first_bad`. Two controls are made
from its report, and neither may reproduce: one states `last_good` where it had the version under
`reported`, and one has another error in place of `error_type`.

A false `reproduced` and a false `not-reproduced` mislead, where `incomplete` does not, so they are
counted apart.

usage: python benchmarks/score_issue.py FOLDER [--only NAME]... [--skip bisect|controls] [-- FLAGS FOR REPRO]
"""

import argparse
import json
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from scoring import answer, bugs

from repro_matrix.frameworks import family_of
from repro_matrix.issue.text.mentions import overlap

OTHER_ERROR = "ZeroDivisionError: division by zero"
CLAIMS = ("reproduced", "not-reproduced")


@dataclass(frozen=True)
class Answer:
    question: str
    right: bool
    said: str
    false_claim: str = ""
    """The verdict, if it is one of CLAIMS and is wrong."""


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


def judged(question: str, found: dict[str, Any], wanted: str) -> Answer:
    verdict = verdict_of(found)
    if verdict == wanted:
        return Answer(question, True, verdict)
    return Answer(question, False, f"{verdict}, in place of {wanted}", verdict if verdict in CLAIMS else "")


def score_verdict(text: str, truth: dict[str, Any], flags: Sequence[str]) -> Iterator[Answer]:
    found = issue(text, flags)
    yield judged("verdict", found, truth["verdict"])
    if wanted := truth.get("packages"):
        ran = {family_of(name): v for name, v in found.get("environment", {}).get("packages", {}).items()}
        got = {name: ran.get(family_of(name), "none") for name in wanted}
        right = all(overlap(got[name], version) for name, version in wanted.items())
        yield Answer("packages", right, ", ".join(f"{name} {version}" for name, version in got.items()))


def score_cause(text: str, truth: dict[str, Any], flags: list[str], skip: Sequence[str]) -> Iterator[Answer]:
    found = issue(text, flags if "bisect" in skip else [*flags, "--bisect"])
    yield judged("reproduced", found, "reproduced")
    if "bisect" not in skip:
        culprit = found.get("culprit") or {}
        named = family_of(culprit.get("package", "")), culprit.get("before"), culprit.get("after")
        wanted = family_of(truth["package"]), str(truth["last_good"]), str(truth["first_bad"])
        said = "{} {} to {}".format(*named) + f", remedy {found.get('remedy')}"
        yield Answer("blamed", named == wanted, said)
    if "controls" not in skip:
        yield judged("healthy version", issue(healthy(text, truth), flags), "not-reproduced")
        yield judged("another error", issue(with_another_error(text, truth), flags), "different")


def score(folder: Path, extra: Sequence[str], skip: Sequence[str]) -> Iterator[Answer]:
    text = (folder / "report.md").read_text(encoding="utf-8")
    if (path := folder / "truth.json").exists():
        truth = json.loads(path.read_text(encoding="utf-8"))
        return score_verdict(text, truth, [*extra, "--date", truth["date"]])
    truth = yaml.safe_load((folder / "truth.yaml").read_text(encoding="utf-8"))
    return score_cause(text, truth, [*extra, "--date", str(truth["date"])], skip)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--skip", action="append", choices=["bisect", "controls"], default=[])
    folders, extra, arguments = bugs(parser, ["truth.json", "truth.yaml"])
    answers = []
    for folder in folders:
        print(folder.name, flush=True)
        started = time.monotonic()
        for each in score(folder, extra, arguments.skip):
            answers.append(each)
            seconds, started = time.monotonic() - started, time.monotonic()
            mark = "right" if each.right else "WRONG"
            print(f"  {mark}  {each.question}: {each.said}  ({seconds:.0f} s)", flush=True)
    asked = Counter(each.question for each in answers)
    right = Counter(each.question for each in answers if each.right)
    false = Counter(each.false_claim for each in answers)
    print(", ".join(f"{question}: {right[question]} of {count}" for question, count in asked.items()))
    print(", ".join(f"falsely {verdict}: {false[verdict]}" for verdict in CLAIMS))
    return 0 if right == asked else 1


if __name__ == "__main__":
    sys.exit(main())
