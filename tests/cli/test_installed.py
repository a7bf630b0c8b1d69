"""Installed outside the checkout, as a user would have it."""

import platform
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from support.cli import DOCKER, ROOT


def run(*command, cwd=None):
    subprocess.run(list(map(str, command)), check=True, cwd=cwd)


@pytest.mark.docker
@pytest.mark.parametrize("how", ["wheel", pytest.param("git", marks=pytest.mark.tool)])
def test_an_installed_copy_runs_a_users_matrix(repro, tmp_path, how):
    source, venv, uv = tmp_path / "source", tmp_path / "venv", find_uv_bin()
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    if how == "wheel":
        run(uv, "build", "--quiet", source)  # through the source distribution
        (wanted,) = source.glob("dist/*-py3-none-any.whl")
    else:
        git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com")
        for step in (("init", "-q"), ("add", "."), ("commit", "-qm", "test")):
            run(*git, *step, cwd=source)
        wanted = f"git+{source.as_uri()}"
    run(uv, "venv", "--quiet", "--python", sys.executable, venv)
    run(uv, "pip", "install", "--quiet", "--python", venv, wanted)
    shutil.rmtree(source)
    repro.program = [venv / "bin" / "repro"]
    repro.matrix(e="packages: {six: 1.16.0}, devices: [cpu, emulated]")
    repro.write("cases/c/test_a.py", "def test_a(): import six")

    emulated = "passed" if platform.machine() == "x86_64" else "skipped"
    assert [result["verdict"] for result in repro("run", *DOCKER).results] == ["passed", emulated]
