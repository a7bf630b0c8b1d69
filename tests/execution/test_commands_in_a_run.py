"""Commands, and files from above a case, as `repro run` and the exports see them."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

from repro_matrix.backends.job import Assignment
from repro_matrix.devices.setup import without_gpus
from repro_matrix.exports.checks import RUNNER, runnable_files
from repro_matrix.exports.tox_cells import tox_cell
from repro_matrix.spec.checkout import Checkout
from repro_matrix.spec.discovery import find_cases
from repro_matrix.spec.matrix import read_matrix
from repro_matrix.system.archives import write_files
from support.cli import LOCAL, PYTHON
from support.in_process import run_here
from support.offline import offline_variables


def laid_out(repro, tmp_path, environment):
    """Run the case `c` as an exported image does."""
    (case,) = find_cases({repro.folder / "cases/c": "here"})
    (cell,) = read_matrix(repro.folder / "matrix.yaml").cells
    setup = replace(without_gpus(cell.device, ()), probe="")
    write_files(tmp_path / "image", runnable_files([Assignment(case)], environment(cell.environment), setup))
    return subprocess.run(
        [sys.executable, tmp_path / "image" / RUNNER], capture_output=True, text=True, check=False
    )


@pytest.fixture
def project(repro):
    repro.write("matrix.yaml", "environments: {e: {}}")
    return repro


def test_a_conftest_beside_the_matrix_applies_unless_pytest_settings_shut_it_out(project):
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    project.write(
        "conftest.py", "import pytest\n@pytest.fixture(autouse=True)\ndef leaks():\n  yield\n  1 / 0"
    )
    for case in ("open", "shut"):
        project.write(f"cases/{case}/test_a.py", "def test_a(): pass")
    project.write("cases/shut/pytest.ini", "[pytest]")
    results = run_here(project).results
    assert {(r.case, r.check): r.verdict for r in results} == {
        ("open", "test_a.py::test_a"): "regressed",
        ("shut", "test_a.py::test_a"): "passed",
    }


def test_a_command_runs_in_the_project_with_the_cases_files_and_its_siblings(project, tmp_path):
    project.write("cases/c/case.yaml", "commands: {train: python train.py}")
    project.write("cases/c/settings.txt", "of the case")
    project.write("app/settings.txt", "of the project")
    project.write("app/train.py", "print(open('settings.txt').read(), open('../lib/data.txt').read())")
    project.write("lib/data.txt", "and the sibling")
    app = Checkout(project.folder / "app", ("settings.txt", "train.py"))
    siblings = (Checkout(project.folder / "lib", ("data.txt",)),)

    done = laid_out(project, tmp_path, lambda plain: replace(plain, project=app, siblings=siblings))

    assert done.returncode == 0
    assert "of the case and the sibling" in done.stdout


def test_an_exported_image_judges_output_and_tox_refuses_to(project, tmp_path):
    entries = {"a": {"prints": "2"}, "b": {"never_prints": "1"}, "c": {"warnings": "error"}}
    command = "python -c 'import warnings; warnings.warn(str(print(1)))'"
    project.write(
        "cases/c/case.yaml", json.dumps({"commands": dict.fromkeys("abcd", command), "checks": entries})
    )

    done = laid_out(project, tmp_path, lambda plain: plain)

    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "== 3 failed, 1 passed")
    (cell,) = read_matrix(project.folder / "matrix.yaml").cells
    work = [Assignment(case) for case in find_cases({project.folder / "cases": "here"})]
    refused = tox_cell(cell, None, cell.typed_facts("linux-x86_64"), work, [], project.folder)
    assert "runs no commands" in refused.refusal


def test_a_bundle_carries_a_command_and_its_wrong_output(repro, index, tmp_path):
    repro.env |= offline_variables(tmp_path / "channel", index) | {"REPRO_HOME": str(tmp_path / "home")}
    repro.write("c/case.yaml", "{commands: {sum: python -c 'print(3)'}, checks: {sum: {prints: '4'}}}")
    assert repro("export bundle", "c", "-o", "c.zip", "--python", PYTHON, *LOCAL).status == 0

    replayed = repro("replay", "c.zip", *LOCAL)

    assert (replayed.status, replayed.data["verdict"]) == (0, "reproduced")
    assert "MissingOutput: it did not print '4'" in replayed.text
