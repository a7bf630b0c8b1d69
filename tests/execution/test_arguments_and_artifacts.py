"""pytest's arguments go into a cell, and files come out of it."""

import base64
import shlex
from pathlib import Path

import pytest

from repro_matrix.agent.artifacts import Artifacts
from repro_matrix.errors import BrokenError, ConfigError
from repro_matrix.execution.artifacts import Received
from repro_matrix.workflows.accept import accept
from support.cli import HOST
from support.in_process import run_here

WRITES = """
import os
os.makedirs("out/deep")
open("out/deep/big.bin", "wb").write(bytes(range(256)) * 1500)
open("out/empty", "w").close()
open("unasked.txt", "w").close()
os.symlink(%r, "out/link")
os.mkfifo("out/pipe")
"""


def files_in(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_arguments_choose_tests_and_leave_the_history_and_the_kept_results_alone(repro):
    repro.matrix(e="")
    repro.write("cases/c/case.yaml", "isolation: case\nchecks: {test_a.py::test_other: {}}")
    repro.write(
        "cases/c/test_a.py", "import warnings\ndef test_warns(): warnings.warn('w')\ndef test_other(): pass"
    )
    repro.write("cases/c/test_b.py", "def test_warns_not(): pass")
    repro.write("cases/script/repro.py")
    assert run_here(repro).exit_status == 0
    arguments = ["-x", "test_a.py", "-k", "not other", "-W", "error::UserWarning", "--junitxml=out/j.xml"]

    narrow = repro("run", *HOST, "--repeat", "1", "--", *arguments)

    assert narrow.verdicts == {"test_warns": "regressed", "repro.py": "passed"}
    assert shlex.split(narrow.by_check["test_warns"]["rerun"])[-8:] == ["--", *arguments]
    assert "test_warns" in Path(*narrow.by_check["test_warns"]["artifacts"]).read_text()
    assert narrow.data["news"]["gone"] == []
    with pytest.raises(ConfigError, match="arguments for pytest"):
        accept(repro.folder, None)
    after = run_here(repro, reuse="changed")
    assert [result.reused for result in after.results] == [True] * 4
    assert (after.news.recoveries, len(after.timeline.runs)) == ([], 2)

    nothing = run_here(repro, arguments=("test_misspelt.py",))
    assert (nothing.exit_status, "select no test" in nothing.error) == (2, True)
    assert not nothing.unsuited


@pytest.mark.parametrize(
    "asked",
    [
        {"arguments": ("--pdb",)},
        {"arguments": ("--collect-only",)},
        {"arguments": ("-k", "a"), "reuse": "changed"},
        {"artifacts": ("../x",)},
        {"artifacts": ("/x",)},
    ],
)
def test_what_cannot_work_is_refused_before_anything_runs(repro, asked):
    repro.matrix(e="")
    repro.write("cases/c/repro.py")
    with pytest.raises(ConfigError):
        run_here(repro, **asked)
    assert not (repro.folder / ".repro").exists()


def test_the_files_that_checks_wrote_come_out_whole(repro, tmp_path):
    repro.matrix(e="")
    repro.write("cases/c/case.yaml", "artifacts: [out, '*.csv']")
    repro.write("cases/c/given.csv", "it came with the case")
    repro.write("cases/c/repro.py", WRITES % str(repro.write("elsewhere.txt", "not the check's")))
    forked = "def test_{0}(): open('.coverage', 'w').write('{0}')\n"
    repro.write("cases/c/test_a.py", forked.format("one") + forked.format("two"))
    expected = {
        "e/cpu/c/out/deep/big.bin": bytes(range(256)) * 1500,
        "e/cpu/c/out/empty": b"",
        "e/cpu/c/.coverage": b"one",
        "e/cpu/c/.coverage.2": b"two",
    }

    first = run_here(repro, artifacts_to=tmp_path / "first")
    reused = run_here(repro, artifacts_to=tmp_path / "second", reuse="changed")

    assert files_in(tmp_path / "first") == files_in(tmp_path / "second") == expected
    assert all(result.reused for result in reused.results)
    assert [Path(path).read_text() for path in first.results[-1].artifacts] == ["two"]


@pytest.mark.parametrize("name", ["../x", "a/../../x", "/x", "", ".", "a\0b"])
def test_a_name_from_a_container_cannot_leave_its_folder(name):
    with pytest.raises(BrokenError, match="outside"):
        Received().add({"name": name, "start": 0, "piece": base64.b64encode(b"x")})


def test_a_file_that_does_not_fit_is_named_and_the_rest_are_sent(tmp_path):
    artifacts, events = Artifacts(["*"], str(tmp_path), str(tmp_path)), []
    (tmp_path / "a").write_text("too long")
    (tmp_path / "b").write_text("fits")
    assert artifacts.send(lambda event, name, **_: events.append((event, name)), "c", 5) == 4
    assert events == [("artifact_lost", "a"), ("artifact", "b")]
