import re
import shutil

import pytest

from repro_matrix.monitor import Monitor
from repro_matrix.packages.lockfile import Lock, LockFile
from repro_matrix.spec.matrix import read_matrix
from repro_matrix.store.store import Store
from support.cli import FIXTURES, LOCAL, ROOT, x86_only


@pytest.mark.parametrize("folder", [ROOT, FIXTURES / "format-1"], ids=["shipped", "format-1"])
def test_a_stored_lock_is_still_in_force_for_its_matrix(folder, tmp_path):
    matrix = read_matrix(folder / "matrix.yaml")
    file = LockFile(matrix.lock_path, Store(tmp_path, Monitor()))
    for environment in (cell.environment for cell in matrix.cells if cell.environment.default):
        assert isinstance(file.find(environment, "linux-x86_64"), Lock), environment.id
    assert "://" not in matrix.lock_path.read_text()


def test_a_damaged_lock_is_reported_and_left_alone(repro):
    repro.matrix(e="")
    path = repro.write("matrix.lock", "version: 1\nenvironments:\n<<<<<<< HEAD\n  e: {}\n")
    before = path.read_bytes()
    run = repro("lock", *LOCAL)
    assert (run.status, path.read_bytes()) == (2, before)
    assert re.match(r"matrix.lock:\d+: ", run.error)
    assert "delete it" in run.error


@pytest.mark.network
def test_a_lock_edited_to_another_version_is_no_false_green(repro, index):
    index.add("zzframe", "1.0", "2023-03-01")
    index.add("zzframe", "2.0", "2023-03-01")
    repro.matrix(e=f"packages: {{zzframe: [1.0, 2.0]}}, index: ['{index.url}']")
    repro.write("cases/c/repro.py")
    repro("lock", *LOCAL)
    path = repro.folder / "matrix.lock"
    old, new = re.findall(r"zzframe: .*", path.read_text())
    path.write_text(path.read_text().replace(old, new))

    results = repro("run", *LOCAL).by_cell

    assert results["e/zzframe-2.0/cpu"]["verdict"] == "passed"
    assert results["e/zzframe-1.0/cpu"]["verdict"] == "broken"
    assert "zzframe 1.0 is wanted, but 2.0 is installed" in results["e/zzframe-1.0/cpu"]["reason"]


@pytest.mark.network
def test_a_file_that_changed_since_locking_is_refused(repro, index):
    index.add("zzswapped", "1.0", "2023-03-01")
    repro.matrix(e=f"packages: {{zzswapped: 1.0}}, index: ['{index.url}']")
    repro.write("cases/c/repro.py")
    repro("lock", *LOCAL)
    index.projects.clear()
    index.add("zzswapped", "1.0", "2023-03-01", code="CHANGED = True")
    result = repro("run", *LOCAL, env={"REPRO_HOME": str(repro.folder / "other home")}).only
    assert result["verdict"] == "broken"
    assert "hash" in result["reason"].lower()


@pytest.mark.network
@x86_only
def test_files_of_format_1_still_run_and_are_left_as_they_are(repro):
    shutil.copytree(FIXTURES / "format-1", repro.folder, dirs_exist_ok=True)
    assert repro("run", "--profile", "quick", *LOCAL).only["verdict"] == "reproduced"
    assert (repro.folder / "matrix.lock").read_bytes() == (FIXTURES / "format-1/matrix.lock").read_bytes()
