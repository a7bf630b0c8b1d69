"""Tests that a missing import kept from running are counted, however the suite hides that."""

import sys

import pytest

from repro_matrix.backends.job import Assignment, observation_from, run_agent
from repro_matrix.backends.prepared import BackendFeatures
from repro_matrix.backends.process import ProcessEnvironment
from repro_matrix.devices.setup import without_gpus
from repro_matrix.monitor import Monitor
from repro_matrix.reports.closing import render
from repro_matrix.reports.summary import summary
from repro_matrix.spec.matrix import read_matrix
from repro_matrix.spec.suite import cases_of
from support.runs import record, report

GUARD = "try:\n    import {0}\nexcept ImportError:\n    {0} = None\n"
TWO = "def test_a(): pass\nclass TestB:\n    def test_b(self): pass\n"
FILES = {
    "requirements.txt": "",
    "pytest.ini": "[pytest]\naddopts = -n auto --dist=loadfile --ignore=test_ignored_anyway.py",
    "conftest.py": GUARD.format("zzconf") + "collect_ignore = [] if zzconf else ['test_ignored.py']",
    "test_ignored.py": TWO,
    "test_ignored_anyway.py": TWO,
    "test_whole.py": "import pytest\npytest.importorskip('zzwhole.inner')\n" + TWO,
    "test_error.py": "import zzerror\n" + TWO,
    "test_empty.py": GUARD.format("zzempty") + "if zzempty:\n    def test_a(): pass",
    "test_part.py": GUARD.format("zzpart") + "def test_runs(): pass\nif zzpart:\n    def test_a(): pass",
    "test_skips.py": """
import importlib.util, pytest
@pytest.mark.skipif(not importlib.util.find_spec("zzmark"), reason="ZZmark is not detected.")
def test_marked(): pass
def test_asks(): pytest.importorskip("zzask")
def test_slow(): pytest.skip("too slow")
""",
}


def test_the_agent_names_the_import_behind_each_test_that_did_not_run(repro):
    for name, text in FILES.items():
        repro.write(name, text)
    repro.matrix(e="project: .")
    matrix = read_matrix(repro.folder / "matrix.yaml")
    [cell], [case] = matrix.cells, cases_of(matrix, required=True)
    prepared = ProcessEnvironment(python=sys.executable, features=BackendFeatures(), monitor=Monitor())

    events = run_agent(prepared, cell.environment, without_gpus(cell.device, ()), [Assignment(case)])

    seen = [observation_from("", e["check"], e["outcome"]) for e in events if "check" in e]
    assert [each.check for each in seen if each.failure or each.problem] == ["test_error.py"]
    assert sorted((each.check, *each.missing_imports, each.uncollected) for each in seen) == [
        ("test_empty.py", "zzempty", 1),
        ("test_error.py", "zzerror", 2),
        ("test_ignored.py", "zzconf", 2),
        ("test_part.py::test_a", "zzpart", 1),
        ("test_part.py::test_runs", 0),
        ("test_skips.py::test_asks", "zzask", 0),
        ("test_skips.py::test_marked", "zzmark", 0),
        ("test_skips.py::test_slow", 0),
        ("test_whole.py", "zzwhole", 2),
    ]


@pytest.mark.parametrize(
    ("passed", "warning"),
    [(41, ", but most tests did not run in 1 cell"), (42, ", but 41 did not run for want of an import")],
)
def test_no_format_is_quietly_green(passed, warning):
    run = report(
        *(record(f"test_{number}") for number in range(passed)),
        record("test_file.py", "skipped", missing_imports=("scipy",), uncollected=40),
        record("test_one", "skipped", missing_imports=("scipy",)),
        record("test_slow", "skipped"),
    )
    terminal = [line.plain for line in render(run, 100)]
    counts = "2 skipped and 40 never collected. Could not import scipy (1 skipped and 40 never collected)"
    assert warning in terminal[-1]
    assert summary(run).startswith(f"## All as expected{warning}\n")
    assert counts in "".join(terminal)
    assert counts in summary(run)
