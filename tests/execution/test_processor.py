"""An Arm engine, played by an x86-64 one that gives another name for its processor."""

import sys

import pytest

from support.cli import DOCKER, x86_only

AS_ARM = """
from repro_matrix.backends.docker.engine import Engine
describe = Engine.info.func
Engine.info = property(lambda engine: describe(engine) | {"Architecture": "aarch64"})
"""
CANNOT_EMULATE = """
from repro_matrix.backends.docker.builder import Completed, DockerBuilder
DockerBuilder.run = lambda *_: Completed(255, "", "exec /usr/bin/sh: exec format error")
"""


@pytest.mark.docker
@x86_only
def test_what_has_no_arm_build_runs_as_x86_or_is_skipped_with_both_reasons(repro, index, novel):
    def run(*patches):
        repro.program = [sys.executable, "-c", "\n".join([*patches, "import repro_matrix.__main__"])]
        return repro("run", *DOCKER, "--shard", "1/1")

    index.add(novel, "1.0", "2024-01-01", tag="py3-none-manylinux2014_x86_64")
    repro.matrix(e=f"packages: {{{novel}: 1.0}}, index: ['{index.url}']")
    repro.write("cases/c/repro.py", f"import {novel}")
    repro("lock", *DOCKER, "--platform", "linux-aarch64")

    emulated, skipped = run(AS_ARM), run(AS_ARM, CANNOT_EMULATE).only

    assert (emulated.only["verdict"], emulated.only["caveats"]) == (
        "passed",
        ["the x86-64 processor is emulated"],
    )
    assert "runs as linux/amd64" in emulated.text
    assert "the x86-64 processor is emulated" in emulated.text
    assert skipped["verdict"] == "skipped"
    assert "for linux-aarch64, and this engine cannot emulate linux-x86_64 (exec " in skipped["reason"]
