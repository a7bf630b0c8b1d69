"""Long work says how large its downloads are, and how long the rest should take."""

import os

import pytest

from repro_matrix.cli.progress import time_left
from support.cli import DOCKER, LOCAL
from support.faults import DATE


def test_the_time_left_follows_the_pace_so_far_and_is_left_out_when_short():
    assert time_left(since_first=120, done=3, total=9) == " (about 6 min left)"
    assert time_left(since_first=0, done=1, total=4) == time_left(since_first=900, done=8, total=8) == ""


@pytest.mark.parametrize("runtime", [pytest.param(DOCKER, marks=pytest.mark.docker), LOCAL])
@pytest.mark.network
def test_a_large_download_is_named_with_its_size(repro, index, novel, runtime):
    index.add(novel, "1.0", DATE, code=f"#{os.urandom(11 * 2**20).hex()}")
    repro.env |= index.as_default()
    repro.matrix(e=f"packages: {{{novel}: 1.0}}")
    repro.write("cases/c/repro.py", "")
    (line,) = (line for line in repro("run", *runtime).text.splitlines() if "download" in line)
    assert line.startswith(f"  download {novel} (")
    assert line.endswith("MiB)")
