"""What an exported image runs, on this Python and with no container."""

import re
import shutil
import subprocess
import sys

import pytest

from repro_matrix.backends.job import Assignment
from repro_matrix.devices.setup import without_gpus
from repro_matrix.exports.checks import RUNNER, runnable_files
from repro_matrix.exports.dockerfile import PARTS
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.device import Device
from repro_matrix.spec.discovery import find_cases
from repro_matrix.spec.request import python_request
from repro_matrix.system.archives import write_files

TESTS = {
    "passes": "def test_a(): pass",
    "skips": "def test_b(): pytest.skip()",
    "exits": "def test_c(): os._exit(0)",
    "xfails": "@pytest.mark.xfail\ndef test_d(): 1 / 0",
    "xpasses": "@pytest.mark.xfail(strict=True)\ndef test_e(): pass",
    "shouts": "def test_f(): raise KeyError(print('\\x1b]0;title\\x07\\n::error::x ##[group]'))",
}


@pytest.mark.parametrize(
    ("kinds", "device", "status", "words"),
    [
        ("passes skips xfails", "cpu", 0, ["passed", "skipped", "xfailed"]),
        ("skips", "cpu", 1, ["skipped"]),
        ("passes exits xpasses shouts", "cpu", 1, ["passed", "failed", "failed", "failed"]),
        ("passes", "cuda", 1, []),
    ],
)
def test_it_succeeds_only_if_a_check_ran_and_none_failed(repro, tmp_path, kinds, device, status, words):
    repro.write("c/test_a.py", "\n".join(["import os, pytest", *map(TESTS.get, kinds.split())]))
    work = [Assignment(case, warm=True) for case in find_cases({repro.folder / "c": "here"})]
    environment = Environment("e", python_request("auto", "here"))
    write_files(
        tmp_path / "image", runnable_files(work, environment, without_gpus(Device(device, device), ()))
    )

    ran = subprocess.run([sys.executable, tmp_path / "image" / RUNNER], capture_output=True, text=True)

    assert (ran.returncode, re.findall(r"== c test_a.py::\w+ (\w+)", ran.stdout)) == (status, words)
    assert not re.search(r"(?m)\x1b|^\s*::|##\[", ran.stdout)


@pytest.mark.parametrize(
    ("step", "first_error", "status", "commands"),
    [
        ("wheels w.txt", "Hash mismatch for `six`", 0, ["pip", "pip"]),
        ("wheels w.txt", "No solution found", 1, ["pip"]),
        ("build p 2020-01-01 numpy", "Failed to extract archive", 0, ["build", "build"]),
        ("build p 2020-01-01 numpy", "Failed to fetch: `setuptools`", 1, ["build"]),
        ("build p 2020-01-01 numpy", "No module named 'numpy'", 0, ["build", "venv", "pip"]),
    ],
)
def test_a_damaged_file_is_fetched_again_and_an_outage_ends_the_build(
    repro, step, first_error, status, commands
):
    script = repro.write("install.sh", (PARTS / "install.sh").read_text() + step)
    repro.write("error", first_error)
    repro.write("sources/p/p.tar.gz")
    shutil.copy(shutil.which("true"), repro.write("venv-p/bin/python"))
    uv = '#!/bin/sh\necho "$1" >> calls\nif [ -e error ]; then cat error >&2; rm error; exit 1; fi'
    repro.write("uv", uv).chmod(0o755)

    ran = subprocess.run(["sh", script], capture_output=True)

    assert (ran.returncode, (repro.folder / "calls").read_text().split()) == (status, commands)
