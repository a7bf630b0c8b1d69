"""Cases drawn from a grammar. Under each isolation, a run is green only if a plain cold run agrees.

For a longer search: GRAMMAR_SEED=7 GRAMMAR_CASES=200 pytest tests/agent/test_never_a_false_green.py
"""

import os
import random
import signal
import subprocess
import sys
from dataclasses import dataclass

import pytest

from repro_matrix.errors import ConfigError
from repro_matrix.monitor import Monitor
from repro_matrix.spec.adhoc import Adhoc
from repro_matrix.spec.selection import Filters
from repro_matrix.workflows.options import Options
from repro_matrix.workflows.try_ import attempt

SEED = os.environ.get("GRAMMAR_SEED", "1")
CASES = int(os.environ.get("GRAMMAR_CASES", "4"))
ISOLATIONS = [("check", False), ("check", True), ("file", False), ("case", False)]

# No case expects an OSError, so a plain run that prints that word has an unexpected failure.
PREAMBLE = """\
import atexit, json, os, sys
def hidden(): raise OSError
class Bomb:
    def __del__(self, kill=os.kill, pid=os.getpid): kill(pid(), 11)
"""
EXPECTED = {"raise KeyError": "{type: KeyError}", "os.abort()": "{signal: SIGABRT}"}
ENDINGS = ["pass", "pass", "raise KeyError", "raise KeyError", "os.abort()"]
HARMS = [
    "hidden()",
    "os._exit(0)",
    "sys.exit(0)",
    "atexit.register(os._exit, 7)",
    "atexit.register(os.kill, os.getpid(), 11)",
    "json.bomb = Bomb()",
    "json.JSONDecoder.bomb = Bomb()",
]
TEST_HARMS = [
    *HARMS,
    "request.addfinalizer(hidden)",
    "request.addfinalizer(pytest.skip)",
    "request.node.parent.addfinalizer(hidden)",
    "request.config.add_cleanup(hidden)",
    "with subtests.test(): hidden()",
    "pytest.exit('enough', 0)",
    "pytest.skip()",
    "ring = [open(__file__)]; ring.append(ring)",
    "request.config.fail_the_session = True",
]
MARKS = ["", "", "", "", "@pytest.mark.xfail", "@pytest.mark.xfail(strict=True)"]
CONFTEST = """\
def pytest_sessionfinish(session):
    if hasattr(session.config, "fail_the_session"):
        print("OSError")
        session.exitstatus = 1
"""


@dataclass(frozen=True)
class Check:
    name: str
    ending: str


def write_case(draw, repro):
    """One harm among checks that are otherwise as expected, so that nothing else turns the run red."""
    repro.write("c/conftest.py", CONFTEST)
    repro.write("c/pytest.ini", "[pytest]\nfilterwarnings = error")
    if draw.random() < 0.15:
        ending = draw.choice(ENDINGS)
        repro.write("c/repro.py", f"{PREAMBLE}{draw.choice(HARMS)}\n{ending}\n")
        return [Check("repro.py", ending)]
    count = draw.choice([2, 2, 3])
    harmful, checks, files = draw.randrange(count), [], {}
    for number in range(count):
        file, ending = draw.choice(["test_a.py"] * 3 + ["test_b.py"]), draw.choice(ENDINGS)
        mark, harm = (draw.choice(MARKS), draw.choice(TEST_HARMS)) if number == harmful else ("", "pass")
        files.setdefault(file, [PREAMBLE, "import pytest"]).append(
            f"{mark}\ndef test_{number}(request, subtests):\n    {harm}\n    {ending}"
        )
        checks.append(Check(f"{file}::test_{number}", ending))
    for file, parts in files.items():
        repro.write(f"c/{file}", "\n".join(parts))
    return checks


def is_green(repro, checks, isolation, cold):
    entries = [f"'{c.name}': {{expect: [fails: {EXPECTED[c.ending]}]}}" for c in checks if c.ending != "pass"]
    repro.write("c/case.yaml", f"isolation: {isolation}\nchecks: {{{', '.join(entries)}}}")
    options = Options(monitor=Monitor(), runtime="host", interpreter=sys.executable, cold=cold)
    try:
        return attempt(repro.folder / "c", Adhoc(), Filters(), options).report.exit_status == 0
    except ConfigError:
        return False


def plain_run_agrees(repro, check):
    runner = ["-m", "pytest", "-q", "--tb=line"] if "::" in check.name else []
    done = subprocess.run(
        [sys.executable, *runner, check.name], cwd=repro.folder / "c", capture_output=True, text=True
    )
    said = done.stdout + done.stderr
    if done.returncode == 0:
        return check.ending == "pass" or "skipped" in said or "xfailed" in said
    if "OSError" in said or "Warning" in said:
        return False
    return done.returncode == {"raise KeyError": 1, "os.abort()": -signal.SIGABRT}.get(check.ending)


@pytest.mark.parametrize("number", range(CASES))
def test_a_run_is_green_only_where_a_plain_cold_run_of_each_check_agrees(repro, home, monkeypatch, number):
    monkeypatch.setenv("REPRO_HOME", str(home))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # pytest starts in half the time
    checks = write_case(random.Random(f"{SEED}-{number}"), repro)

    # If every plain run agrees, no exit status can be a false green.
    disagreeing = [check.name for check in checks if not plain_run_agrees(repro, check)]
    green = [each for each in ISOLATIONS if disagreeing and is_green(repro, checks, *each)]

    assert not green, f"{disagreeing} in {repro.folder / 'c'}"
