"""Follows the README and the tutorial as a reader would, taking every step from the Markdown itself.

- A `python` or `yaml` block is a file, and its first line is a comment with its name.
- An `sh` block is run. It must exit with 0, or with N after the comment `<!-- exit status N -->`.
  One that installs repro-matrix or calls make is left out, and so may hold no `repro` command.
- A `text` block is what the last command printed. Only its key words are compared, since wording may change.
"""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from support.cli import ROOT

PAGES = ["README.md", "docs/tutorial.md"]
SET_UP = re.compile(r"(?m)\bpip install\b|^make ")
COMMAND = re.compile(r"(?m)(?:^|[;&|] *)repro (\w+)")
KEY_WORD = re.compile(
    r"""
    \b(?:passed|reproduced|regressed|REGRESSED|RECOVERED)\b  # verdicts and news
    | (?<=failure\ \ )\w+                                    # an exception's class
    | \b\w+/[\w.-]+/cpu\b                                    # a cell
    | \bbroke\ in\ \w+\ [\d.]+                               # a bisect's answer
    """,
    re.VERBOSE,
)


@dataclass
class File:
    name: str
    text: str


@dataclass
class Commands:
    script: str
    status: int
    shown: str = ""


def steps_of(page):
    steps, status = [], 0
    for token in MarkdownIt().parse((ROOT / page).read_text(encoding="utf-8")):
        text = token.content
        if token.type == "html_block" and (said := re.match(r"<!-- exit status (\d+) -->", text)):
            status = int(said[1])
        elif token.type != "fence":
            continue
        elif token.info == "sh" and SET_UP.search(text):
            assert not COMMAND.search(text), f"{page}: give this `repro` command a block of its own:\n{text}"
            steps.append(None)
        elif token.info == "sh":
            steps.append(Commands(text, status))
            status = 0
        elif token.info in ("python", "yaml"):
            named = re.match(r"# (\S+)\n", text)
            assert named, f"{page}: this block must begin with its file's name:\n{text}"
            steps.append(File(named[1], text))
        elif steps[-1]:
            steps[-1].shown += text
    return [step for step in steps if step]


def commands_of(page):
    return [step for step in steps_of(page) if isinstance(step, Commands)]


def test_the_tutorial_walks_through_try_bisect_and_run():
    typed = {name for step in commands_of("docs/tutorial.md") for name in COMMAND.findall(step.script)}
    assert {"try", "bisect", "run"} <= typed


@pytest.mark.parametrize("page", PAGES)
def test_every_command_is_shown_with_output_that_can_be_compared(page):
    steps = [step for step in commands_of(page) if COMMAND.search(step.script)]
    assert steps
    assert [step.script for step in steps if not KEY_WORD.search(step.shown)] == []


@pytest.mark.network
@pytest.mark.parametrize("page", PAGES)
def test_the_commands_do_what_the_page_shows(page, repro):
    env = repro.env | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), repro.env["PATH"]])}
    for step in steps_of(page):
        if isinstance(step, File):
            repro.write(step.name, step.text)
            continue
        done = subprocess.run(
            ["sh", "-ec", step.script],
            cwd=repro.folder,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=1200,
        )
        transcript = f"{step.script}\n{done.stderr}\n{done.stdout}"
        assert done.returncode == step.status, transcript
        assert [word for word in KEY_WORD.findall(step.shown) if word not in done.stdout] == [], transcript
