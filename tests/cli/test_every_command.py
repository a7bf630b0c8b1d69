"""What every command does alike: its last sentence, --brief, --verbose, and a crash of our own."""

import json
import sys

import pytest

from repro_matrix.reports.closing import render
from support.cli import HOST
from support.runs import failed, record, report


def lines_of(*results, **options):
    return [line.plain for line in render(report(*results), 120, **options)]


@pytest.mark.parametrize(
    ("verdict", "sentence"),
    [
        ("passed", "Every check that ran went as expected: 1 passed in 1 cell (docker)."),
        ("regressed", "Some checks did not go as expected: 1 regressed in 1 cell (docker)."),
        ("broken", "Some checks could not be judged: 1 broken in 1 cell (docker)."),
        ("skipped", "No check ran, which is not a success: 1 skipped in 1 cell (docker)."),
    ],
)
def test_a_run_ends_with_one_sentence(verdict, sentence):
    assert lines_of(record("test_a", verdict))[-1] == sentence


def test_brief_says_where_each_case_reproduces_and_where_it_passes():
    lines = lines_of(
        *(record("t.py::test_always", "reproduced", cell, "bug") for cell in ("old/cpu", "new/cpu")),
        record("t.py::test_reported", "passed", "old/cpu", "bug"),
        record("t.py::test_reported", "reproduced", "new/cpu", "bug"),
        record("t.py::test_a", "passed", "old/cpu", "plain"),
        record("t.py::test_a", "passed", "new/cpu", "plain"),
        failed("t.py::test_b", cell="new/cpu", case="plain"),
        brief=True,
    )
    rows = {line.split()[0]: line.split()[1:] for line in lines if line.startswith(("bug ", "plain "))}
    assert rows == {
        "bug": ["test_reported", "new/cpu", "old/cpu"],
        "plain": ["2", "checks", "-", "old/cpu", "regressed", "on", "new/cpu"],
    }


def test_verbose_logs_the_steps_and_the_programs(repro):
    repro.write("bug.py")
    quiet, verbose = repro("try", "bug.py", *HOST), repro("try", "bug.py", *HOST, "--verbose")
    assert quiet.verdicts == verbose.verdicts == {"bug.py": "passed"}
    assert (f"start {sys.executable}" in quiet.text, f"start {sys.executable}" in verbose.text) == (
        False,
        True,
    )


def crashing(repro, module, name, when="True"):
    """Make one of our own functions raise, as a bug in it would."""
    patch = f"""
import {module} as module
real = module.{name}
def broken(*arguments):
    return 1 / 0 if {when} else real(*arguments)
module.{name} = broken
import repro_matrix.__main__
"""
    repro.program = [sys.executable, "-c", patch]


def test_a_crash_of_ours_exits_3_and_leaves_no_earlier_green(repro):
    repro.write("matrix.yaml", "environments: {e: {}}")
    repro.write("cases/c/repro.py")
    out, junit = repro.write("out.json", '{"exit_status": 0}'), repro.write("out.xml", "green")
    crashing(repro, "repro_matrix.execution.run", "finalize")

    with repro.start("run", *HOST, "--json", out, "--junit", junit) as process:
        said = process.communicate(timeout=600)[1]
    with repro.start("run", *HOST, "--verbose") as verbose:
        logged = verbose.communicate(timeout=600)[1]

    assert (process.returncode, "Traceback" in said, "Traceback" in logged) == (3, False, True)
    assert "crashed: ZeroDivisionError" in json.loads(out.read_text())["error"]["message"]
    assert "<error" in junit.read_text()


def test_a_crash_of_ours_in_one_cell_spares_the_others(repro):
    repro.write("matrix.yaml", "environments: {e: {devices: [cpu, cpu-x2]}}")
    repro.write("cases/c/repro.py")
    crashing(repro, "repro_matrix.execution.equipment", "without_gpus", "arguments[0].count == 1")
    run = repro("run", *HOST)
    assert (run.status, [result["verdict"] for result in run.results]) == (3, ["broken", "passed"])


def test_a_marker_that_cannot_be_compared_is_the_users_mistake(repro):
    repro.write("bug.py")
    refused = repro("try", "bug.py", *HOST, "--with", 'six; os_name ~= "posix"')
    assert (refused.status, "is not a requirement" in refused.error) == (2, True)
