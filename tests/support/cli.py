"""Runs the real command in a project folder, as a user would."""

import json
import os
import platform
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.forked import can_fork, run_forked

PYTHON = "3.11"
"""One Python for nearly every test, so that they share its layer."""
HOST = ("--runtime", "host", "--interpreter", sys.executable)
REPRO = (sys.executable, "-m", "repro_matrix")
DOCKER = ("--runtime", "docker")
LOCAL = ("--runtime", "local")
ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="these releases have no Arm builds")


@dataclass
class Outcome:
    status: int
    text: str
    data: dict

    @property
    def results(self):
        return self.data["results"]

    @property
    def by_check(self):
        found = {result["check"].split("::", 1)[-1]: result for result in self.results}
        assert len(found) == len(self.results), "a check has more than one result"
        return found

    @property
    def verdicts(self):
        return {check: result["verdict"] for check, result in self.by_check.items()}

    @property
    def by_cell(self):
        return {result["cell"]: result for result in self.results}

    @property
    def only(self):
        (result,) = self.results
        return result

    @property
    def error(self):
        return self.data["error"]["message"]


def log_of(result):
    return Path(result["log"]).read_text()


class Project:
    def __init__(self, folder, home):
        """A call is forked from a Python that has imported the command. `start` always starts a new one."""
        self.folder = folder
        self.env = os.environ | {"REPRO_HOME": str(home), "REPRO_PULL": os.environ.get("REPRO_PULL", "never")}
        self.program = list(REPRO)

    def write(self, name, text=""):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def matrix(self, cases=None, **environments):
        """Each environment is the inside of a YAML flow mapping, on the shared Python."""
        lines = [f"  {name}: {{python: '{PYTHON}', {body}}}" for name, body in environments.items()]
        lines += [f"cases: {cases}"] if cases else []
        self.write("matrix.yaml", "\n".join(["version: 1", "environments:", *lines]))

    def start(self, *arguments, env=None, **options):
        command = [*self.program, *map(str, arguments)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.Popen(command, cwd=self.folder, env=self.env | (env or {}), text=True, **pipes)

    def plain(self, *arguments, env=None):
        """Run it to its end. Returns its exit status, its standard output and its standard error."""
        variables = self.env | (env or {})
        if tuple(self.program) == REPRO and can_fork(variables):
            return run_forked(arguments, self.folder, variables, timeout=1200)
        with self.start(*arguments, env=env) as process:
            stdout, stderr = process.communicate(timeout=1200)
        return process.returncode, stdout, stderr

    def __call__(self, command, *arguments, env=None):
        status, stdout, stderr = self.plain(*command.split(), "--json", "-", *arguments, env=env)
        print(stderr)
        assert "Traceback (most recent call last)" not in stderr
        data = json.loads(stdout)
        assert data["schema"] == 1
        return Outcome(status, stderr, data)
