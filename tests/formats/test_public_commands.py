"""The first release's flags, JSON keys and exit statuses still work. A later release may add to them.

These tests use the `repro` command alone. The first release wrote the lists in fixtures/commands-1.
"""

import json
import re
import shlex
import sys

import pytest

from support.cli import FIXTURES, PYTHON

FLAGS = dict(line.split(": ") for line in (FIXTURES / "commands-1/flags.txt").read_text().splitlines())


@pytest.mark.parametrize("command", FLAGS)
def test_every_flag_is_still_in_the_help(repro, command):
    program, *words = command.split()
    if program == "pytest":
        repro.program = [sys.executable, "-m", "pytest"]
        del repro.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]

    status, text, _ = repro.plain(*words, "--help", env={"COLUMNS": "200"})

    text = re.sub(r"\x1b\[[\d;]*m", "", text)
    assert status == 0
    assert set(FLAGS[command].split()) - set(re.findall(r"(?<![\w-])--?\w[\w-]*", text)) == set()


HOST = f"--runtime host --interpreter {shlex.quote(sys.executable)}"
BUG = f"bug.py --python {PYTHON} --runtime local"
BUNDLE = f"export bundle {BUG} --with zzlib==2.0"

# By name: the exit status, and the commands to run. The last command is the one that is checked.
OFFLINE = {
    "plan": (0, ["plan --shards 2"]),
    "run, passing": (0, [f"run {HOST} --check test_passes"]),
    "run, failing": (1, [f"run {HOST} --repeat 1 --shard 1/1"]),
    "run, with nothing to run on": (3, [f"run {HOST} -f locked.yaml"]),
    "try": (1, [f"try bug.py {HOST}"]),
    "history": (0, [f"run {HOST} --repeat 1", "history"]),
    "shell": (7, [f"shell {HOST} -- sh -c 'exit 7'"]),
    "init": (0, ["init new --package zzlib"]),
    "export schema": (0, ["export schema matrix"]),
    "gc": (0, [f"run {HOST} --check test_passes", "gc --dry-run --runtime local"]),
    "a mistake": (2, ["run --cell absent"]),
}
ONLINE = {
    "lock": (0, ["lock -f locked.yaml --runtime local"]),
    "plan, locked": (0, ["lock -f locked.yaml --runtime local", "plan -f locked.yaml"]),
    "build": (0, ["build -f locked.yaml --runtime local"]),
    "doctor": (0, ["doctor --runtime local"]),
    "bisect": (0, [f"bisect {BUG} --package zzlib --good 1.0 --bad 2.0"]),
    "issue": (0, ["issue report.md --date 2024-03-01 --bisect --runtime local"]),
    "export bundle": (0, [BUNDLE]),
    "export dockerfile": (0, [f"export dockerfile {BUG}"]),
    "export tox": (0, ["export tox -f locked.yaml --runtime local"]),
    "replay": (0, [BUNDLE, "replay bug.repro.zip --runtime local"]),
}
RUNS = OFFLINE | ONLINE


def write_project(repro, index):
    """A matrix for this Python, another that must be locked, and a bug that came with zzlib 2.0."""
    index.add("zzlib", "1.0", "2024-01-01", code="def old(): pass")
    index.add("zzlib", "2.0", "2024-02-01")
    repro.env |= index.as_default()
    repro.write("matrix.yaml", "environments: {e: {}}")
    repro.write("locked.yaml", f"environments: {{e: {{python: '{PYTHON}', packages: {{zzlib: '1.0'}}}}}}")
    repro.write("cases/c/case.yaml", "tolerances: {loss: {atol: 0.1}}")
    repro.write(
        "cases/c/test_a.py",
        "def test_passes(record_property): record_property('loss', 1)\ndef test_fails(): assert False",
    )
    repro.write("new/requirements.txt", "zzlib")
    repro.write("bug.py", "import zzlib\nzzlib.old()")
    repro.write(
        "report.md",
        f"""
        With zzlib==2.0 on Python {PYTHON}:

        ```
        import zzlib
        zzlib.old()
        ```

        AttributeError: module 'zzlib' has no attribute 'old'
        """,
    )


def run_all(repro, commands):
    """The last command's exit status and JSON."""
    for command in commands:
        words = shlex.split(command)
        end = words.index("--") if "--" in words else len(words)
        status, stdout, stderr = repro.plain(*words[:end], "--json", "-", *words[end:])
        print(stderr)
    return status, json.loads(stdout)


def keys_of(value, prefix=""):
    """Every key at any depth, as `results.device.name`. The items of a list share its name."""
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, prefix)}
    if isinstance(value, dict):
        return {key for name in value for key in (prefix + name, *keys_of(value[name], f"{prefix}{name}."))}
    return set()


@pytest.mark.parametrize("name", [*OFFLINE, *(pytest.param(n, marks=pytest.mark.network) for n in ONLINE)])
def test_a_command_keeps_its_exit_status_and_json_keys(repro, index, name):
    old_status, commands = RUNS[name]
    old_keys = json.loads((FIXTURES / "commands-1/keys.json").read_text())[name]
    write_project(repro, index)

    status, document = run_all(repro, commands)

    assert (status, document["schema"]) == (old_status, 1)
    assert set(old_keys) - keys_of(document) == set()
