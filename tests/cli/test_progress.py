"""Long work says how large its downloads are, and how long the rest should take."""

import io
import os

import pytest
from rich.console import Console
from rich.progress import Progress

from repro_matrix.cli import progress
from repro_matrix.cli.progress import Bars, Lines, time_left
from repro_matrix.spec.selection import Filters
from repro_matrix.workflows.options import Options
from repro_matrix.workflows.run import RunOptions, run
from support.cli import DOCKER, LOCAL
from support.faults import DATE


def test_the_time_left_follows_the_pace_so_far_and_is_left_out_when_short():
    assert time_left(since_first=120, done=3, total=9) == " (about 6 min left)"
    assert time_left(since_first=0, done=1, total=4) == time_left(since_first=900, done=8, total=8) == ""


def test_a_long_cell_says_how_many_of_its_checks_have_run(repro, monkeypatch, tmp_path):
    monkeypatch.setattr(progress, "QUIET_CELL", 0)
    monkeypatch.setenv("REPRO_HOME", str(tmp_path / "store"))
    matrix = repro.write("matrix.yaml", "environments: {e: {}}")
    repro.write("cases/c/test_a.py", "".join(f"def test_{name}(): assert True\n" for name in "abc"))
    said = io.StringIO()
    run(matrix, Filters(), RunOptions(), Options(Lines(Console(file=said)), "host"))
    told = [line.strip() for line in said.getvalue().splitlines() if " done" in line]
    assert told == ["e/cpu: 2 done, at least 1 to go", "e/cpu: 3 done"]


def test_a_terminal_counts_each_check_as_it_ends():
    display = Progress(disable=True)
    bars = Bars(display)
    with bars.running("e/cpu"):
        bars.checked("e/cpu", 1, 8)
        assert [task.description for task in display.tasks] == ["run e/cpu: 1 done, at least 8 to go"]
    assert not display.tasks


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
