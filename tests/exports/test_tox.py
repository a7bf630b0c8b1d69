"""Each configuration is run by tox itself."""

import json
import subprocess
import sys

import pytest

from support.cli import LOCAL

MATRIX = f"""
    environments:
      e: {{python: "3.{sys.version_info.minor}", packages: {{six: %s}}, %s}}
    """


def tox(repro, *arguments):
    done = subprocess.run(
        [sys.executable, "-m", "tox", "run", "--result-json", "tox.json", *arguments],
        cwd=repro.folder,
        env={name: value for name, value in repro.env.items() if name != "PYTHONPATH"},
        capture_output=True,
        text=True,
    )
    print(done.stdout, done.stderr)
    environments = json.loads((repro.folder / "tox.json").read_text())["testenvs"]
    passed = {name: each["result"]["success"] for name, each in environments.items() if "result" in each}
    assert (done.returncode == 0) == all(passed.values())
    return passed, done.stdout + done.stderr


@pytest.mark.network
@pytest.mark.tool
def test_each_cell_runs_its_own_checks_on_its_locked_versions(repro, export):
    repro.write("matrix.yaml", MATRIX % ("[1.16.0, 1.17.0]", "devices: [cpu, emulated], env: {A: '{a} #1'}"))
    repro.write("pytest.ini", "[pytest]\naddopts = --not-for-the-cases")
    repro.write(
        "cases/s/repro.py", "import os\nassert os.environ['A'] == '{a} #1' and os.listdir() == ['repro.py']"
    )
    repro.write(
        "cases/t/test_t.py",
        """
        import six
        def test_known(): raise KeyError
        def test_known_not(): assert six.__version__ == "1.16.0"
        def test_gpu(): raise OSError
        """,
    )
    repro.write(
        "cases/t/case.yaml",
        """
        checks:
          test_t.py::test_known: {expect: {fails: {type: KeyError}}}
          test_t.py::test_gpu: {needs: {device: emulated}}
        """,
    )

    exported = export("tox", *LOCAL)
    passed, said = tox(repro)

    assert passed == {"e_six_1.16.0_cpu": True, "e_six_1.17.0_cpu": False}
    assert "not run, as it is expected to fail: t test_t.py::test_known" in said
    assert "leaves out what is expected to fail: t test_t.py::test_known" in exported.text
    assert [each["reason"] for each in exported.data["environments"]] == ["", "it has no emulated GPU"] * 2
    passed, said = tox(repro, "-e", "e_six_1.16.0_emulated")
    assert passed == {"e_six_1.16.0_emulated": False}
    assert "it has no emulated GPU" in said


@pytest.mark.network
@pytest.mark.tool
def test_tox_is_red_where_plain_pytest_would_be_green(repro, export):
    repro.write("matrix.yaml", MATRIX % ("1.17.0", "limits: {timeout: 5}"))
    repro.write("cases/c/test_c.py", "def test_a(): pass")
    export("tox", *LOCAL)
    for body, reason in {
        "import os; os._exit(0)": "before it had finished",
        "import pytest; pytest.exit('enough', 0)": "did not run every test",
        "import pytest; pytest.skip()": "no check ran",
        "import time; time.sleep(600)": "Timeout",
    }.items():
        repro.write("cases/c/test_c.py", f"def test_a(): {body}")
        passed, said = tox(repro)
        assert passed == {"e_cpu": False}
        assert reason in said

    (record,) = repro.folder.glob(".tox/e_cpu/lib/*/site-packages/six-*/METADATA")
    moved = record.read_text().replace("Version: 1.17.0", "Version: 1.18.0")
    record.unlink()  # it is a link into uv's cache
    record.write_text(moved)
    assert "six is 1.18.0, not 1.17.0" in tox(repro)[1]


@pytest.fixture
def project(repro):
    repro.write(
        "pyproject.toml",
        """
        build-system = {requires = ["flit_core>=3.4"], build-backend = "flit_core.buildapi"}
        project = {name = "lib", version = "1", description = "A library", dependencies = ["six"]}
        """,
    )
    repro.write("src/lib.py", "ANSWER = 42")
    repro.write("tests/test_lib.py", "import lib\ndef test_it(): assert lib.ANSWER == 42")
    repro.write("cases/known/test_known.py", "def test_a(): pass\ndef test_b(): raise KeyError")
    repro.write("cases/known/case.yaml", "checks: {'*::test_b': {expect: {fails: {type: KeyError}}}}")
    repro.write("matrix.yaml", MATRIX % ("1.17.0", "project: ."))


@pytest.mark.network
@pytest.mark.tool
def test_the_project_is_installed_afresh_for_each_run(repro, export, project):
    assert export("tox", "-o", "ci/matrix.ini", *LOCAL).status == 0
    assert tox(repro, "-c", "ci/matrix.ini")[0] == {"e_cpu": True}
    repro.write("src/lib.py", "ANSWER = 0")
    assert tox(repro, "-c", "ci/matrix.ini")[0] == {"e_cpu": False}


def test_the_users_own_tox_ini_is_kept_and_an_empty_export_refused(repro, export):
    repro.write("matrix.yaml", MATRIX % ("1.17.0", "conda: {zlib: '*'}"))
    repro.write("cases/c/repro.py", "pass")
    own = repro.write("tox.ini", "[tox]")
    assert "is not an earlier export" in export("tox", *LOCAL).error
    assert own.read_text() == "[tox]"
    assert "none of these cells: it installs no conda" in export("tox", "-o", "other.ini", *LOCAL).error
    assert not list(repro.folder.glob("other*"))
