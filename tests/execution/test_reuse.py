"""`--changed` and `--resume`."""

import time

import pytest

from support.cli import HOST
from support.in_process import run_here


@pytest.fixture
def project(repro):
    repro.write("matrix.yaml", "environments: {e: {devices: [cpu, cpu-x2]}}")
    repro.write("cases/a/repro.py")
    repro.write("cases/b/repro.py")
    return repro


def fresh(run):
    return [f"{r['cell']} {r['case']}" for r in run.results if not r["reused"]]


def test_changed_reruns_only_what_has_other_inputs(project):
    first = project("run", *HOST, "--changed")
    same = project("run", *HOST, "--changed")
    assert (len(fresh(first)), fresh(same), same.status) == (4, [], 0)
    assert [r | {"reused": False} for r in same.results] == first.results
    assert "reused from an earlier run" in same.text

    project.write("cases/b/repro.py", "raise KeyError")
    assert fresh(project("run", *HOST, "--changed")) == ["e/cpu b", "e/cpu-x2 b"]
    assert project("run", *HOST, "--changed").status == 1
    assert len(fresh(project("run", *HOST, "--resume"))) == 4

    project.write("matrix.yaml", "environments: {e: {devices: [cpu, cpu-x2], env: {A: b}}}")
    assert len(fresh(project("run", *HOST, "--changed"))) == 4
    assert len(fresh(project("run", *HOST, "--changed", "--cold"))) == 4


def test_a_mistake_in_a_case_is_never_reused_as_a_pass(project):
    project.write(
        "cases/a/test_a.py", "import pytest\n@pytest.mark.parametrize('n', [1])\ndef test_a(n): pass"
    )
    project.write("cases/a/case.yaml", "checks: {'test_a.py::test_a[2]': {}}")
    assert [project("run", *HOST, "--changed", "--cell", "e/cpu").status for _ in range(2)] == [2, 2]


def test_a_killed_run_shows_no_earlier_green_and_resume_keeps_its_finished_cells(project, tmp_path):
    reached, go = tmp_path / "reached", tmp_path / "go"
    files = ("--json", "out.json", "--junit", "out.xml")
    project.plain("run", *HOST, *files)
    assert project("report", "out.json").status == 0
    project.write("cases/a/repro.py", "pass")
    project.write(
        "cases/b/repro.py",
        f"""
        import os, time
        while os.environ["REPRO_DEVICE"] == "cpu-x2" and not os.path.exists({str(go)!r}):
            open({str(reached)!r}, "w").close()
            time.sleep(0.05)
        """,
    )
    with project.start("run", *HOST, "--jobs", "1", *files) as process:
        while not reached.exists() and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    go.touch()

    for report in (project("report"), project("report", "out.json")):
        assert (report.status, report.results) == (3, [])
        assert "has not finished" in report.error
    assert "has not finished" in (project.folder / "out.xml").read_text()

    run = project("run", *HOST, "--resume")

    assert project("report").results == run.results
    assert (run.status, len(run.results), fresh(run)) == (0, 4, ["e/cpu-x2 a", "e/cpu-x2 b"])


def test_a_change_behind_a_link_in_the_data_is_a_change(repro):
    repro.write("matrix.yaml", "environments: {e: {data: {d: data}}}")
    repro.write(
        "cases/c/repro.py", "import os\nassert open(os.environ['REPRO_DATA'] + '/d/link/file').read() == 'a'"
    )
    repro.write("elsewhere/file", "a")
    (repro.folder / "data").mkdir()
    (repro.folder / "data/link").symlink_to(repro.folder / "elsewhere")
    (repro.folder / "elsewhere/loop").symlink_to(repro.folder / "data")
    assert repro("run", *HOST).status == 0
    repro.write("elsewhere/file", "bb")
    result = repro("run", *HOST, "--changed", "--repeat", "1").only
    assert (result["verdict"], result["reused"]) == ("regressed", False)


def test_a_result_is_not_kept_if_its_data_changed_while_it_ran(repro):
    repro.write("matrix.yaml", "environments: {e: {data: {d: data}}}")
    repro.write("data/file", "a")
    repro.write(
        "cases/c/repro.py",
        """
        import os
        with open(os.environ["REPRO_DATA"] + "/d/file", "r+") as file:
            assert file.read() == "a"
            file.write("b")
        """,
    )
    assert [run_here(repro, reuse="changed").exit_status for _ in range(2)] == [0, 1]


def test_on_the_host_the_variables_and_the_code_on_the_path_are_inputs(repro):
    repro.write("matrix.yaml", "environments: {e: {}}")
    repro.write("cases/c/repro.py", "import os, mine\nassert os.environ['X'] == mine.X")
    module = repro.write("lib/mine.py", "X = '1'")
    repro.env["PYTHONPATH"] = str(module.parent)

    def status(x):
        repro.env["X"] = x
        return run_here(repro, reuse="changed").exit_status

    assert (status("1"), status("22")) == (0, 1)
    module.write_text("X = '22'")
    assert status("22") == 0


@pytest.mark.parametrize("check", ["c/repro.py", "c/run.py"])
def test_a_module_that_is_loaded_from_elsewhere_is_an_input(repro, check):
    module = repro.write("elsewhere/mine.py", "X = 1")
    load = f"spec = util.spec_from_file_location('mine', {str(module)!r})\n"
    repro.write(
        f"cases/{check}",
        f"from importlib import util\n{load}spec.loader.exec_module(util.module_from_spec(spec))",
    )
    repro.write("cases/c/case.yaml", "commands: {run: python run.py}" if "run" in check else "{}")
    repro.write("matrix.yaml", "environments: {e: {env: {PYTHONDONTWRITEBYTECODE: 1}}}")
    time.sleep(0.02)  # a module that was written as the run began is not trusted

    def result():
        (only,) = run_here(repro, reuse="changed").results
        return only.verdict, only.reused

    assert (result(), result()) == (("passed", False), ("passed", True))
    module.write_text("raise KeyError")
    assert result() == ("regressed", False)
