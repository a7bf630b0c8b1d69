"""Each run opens with what is new since the last."""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from support.cli import FIXTURES, HOST, LOCAL
from support.in_process import run_here


@pytest.fixture
def project(repro):
    """A check that does what the variable MODE says."""
    repro.write("matrix.yaml", "environments: {e: {}}")
    repro.write(
        "cases/c/test_a.py",
        "import os\nexec(os.environ.get('AT_IMPORT', ''))\ndef test_a(): exec(os.environ['DO'])",
    )
    return repro


def night(project, do, *flags, **env):
    return project("run", *HOST, "--repeat", "1", *flags, env={"DO": do, **env})


def kinds(run):
    return {
        kind: len(run.data["news"][kind])
        for kind in ("failures", "known", "recoveries")
        if run.data["news"][kind]
    }


@pytest.mark.network
def test_the_second_night_leads_with_the_failure_and_bisect_names_the_release(repro, index, novel):
    index.add("beneath", "1.0", "2024-01-01")
    index.add(novel, "1.0", "2024-01-01", ["beneath"], code="def f(): pass")
    repro.env |= index.as_default()
    repro.matrix(e=f"packages: {{{novel}: [latest]}}")
    repro.write("cases/new/repro.py", f"import {novel}\n{novel}.f()")
    repro.write("cases/old/repro.py", "raise KeyError('always')")
    assert repro("run", "--upgrade", *LOCAL).status == 1

    index.add("beneath", "2.0", "2024-02-01")
    for version, code in (("1.1", "def f(): pass"), ("1.2", ""), ("1.3", "")):
        index.add(novel, version, "2024-02-01", ["beneath"], code=code)
    with repro.start("run", "--upgrade", "--bisect", *LOCAL, "--json", "out.json") as process:
        lines = process.communicate(timeout=900)[0].splitlines()

    assert process.returncode == 1
    assert lines[0].startswith("1 new failure, 1 known failure. Compared with the run of 20")
    assert lines[2] == f"REGRESSED  new  repro.py  on e/{novel}-latest/cpu"
    assert f"  release  {novel} 1.0 → 1.3" in lines
    assert f"  cause    {novel} 1.1 → 1.2: changing only this package causes the failure" in lines
    assert "  moved    beneath 1.0 → 2.0" in lines
    assert [line.split()[:2] for line in lines if "always" in line] == [["KNOWN", "old"]]
    news = json.loads((repro.folder / "out.json").read_text())["news"]
    assert news["releases"] == [
        {"package": novel, "before": "1.0", "after": "1.3", "cells": [f"e/{novel}-latest/cpu"]}
    ]
    assert news["failures"][0]["cause"]["culprit"] == {"package": novel, "before": "1.1", "after": "1.2"}
    assert repro("report").data["news"] == news
    assert f", by {novel} 1.1 → 1.2: AttributeError" in repro("run", "--changed", *LOCAL).text


def test_a_failure_is_new_once_and_a_night_that_tells_nothing_changes_nothing(project):
    nights = [
        ("pass", 0, {}),
        ("1 / 0", 1, {"failures": 1}),
        ("import pytest; pytest.skip()", 3, {}),
        ("1 / 0", 1, {"known": 1}),
        ("{}['other']", 1, {"failures": 1}),
        ("pass", 0, {"recoveries": 1}),
    ]
    for do, status, news in nights:
        run = night(project, do)
        assert (run.status, kinds(run)) == (status, news), do

    listing = project("history", "--limit", "5")
    assert [run["exit_status"] for run in listing.data["runs"]] == [1, 3, 1, 1, 0]
    assert listing.data["checks"][0]["verdicts"] == [
        "regressed",
        "skipped",
        "regressed",
        "regressed",
        "passed",
    ]
    assert "XsXX." in listing.text


def test_a_file_that_stops_importing_stands_for_its_tests(project):
    night(project, "pass")
    (failure,) = night(project, "pass", AT_IMPORT="1 / 0").data["news"]["failures"]
    assert (failure["check"], failure["before"]) == ("test_a.py", "passed")
    assert kinds(night(project, "pass")) == {"recoveries": 1}
    assert kinds(night(project, "pass", AT_IMPORT="1 / 0")) == {"failures": 1}


@pytest.mark.parametrize("fault", ["garbage", "newer"])
def test_a_history_that_cannot_be_read_is_named_and_left_alone(project, fault):
    path = project.write(".repro/history.sqlite", "not a database" * 100 * (fault == "garbage"))
    if fault == "newer":
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 3")
    before = path.read_bytes()

    run = night(project, "pass")

    assert (run.status, path.read_bytes()) == (0, before)
    assert "history.sqlite: " in run.text
    assert project("history").status == 3


def test_a_kill_in_the_middle_of_a_write_loses_that_run_alone_and_resume_has_its_results(project):
    night(project, "pass")
    # Nothing outside can aim a kill at that moment.
    dying = (
        "import os, signal\nfrom repro_matrix import cli\nfrom repro_matrix.history import runs\n"
        "add = runs.add_run\n"
        "def die(database, *rest):\n"
        "    database.execute('PRAGMA cache_size = 0'); add(database, *rest)\n"
        "    os.kill(os.getpid(), signal.SIGKILL)\n"
        "runs.add_run = die\ncli.main()"
    )
    command = [sys.executable, "-c", dying, "run", *HOST]
    killed = subprocess.run(command, cwd=project.folder, env=project.env | {"DO": "1 / 0"}, check=False)
    assert killed.returncode == -signal.SIGKILL

    run = night(project, "1 / 0", "--resume")

    assert (run.only["verdict"], run.only["reused"], kinds(run)) == ("regressed", True, {"failures": 1})
    assert len(project("history").data["runs"]) == 2


def test_format_1_still_opens(repro):
    shutil.copytree(FIXTURES / "history-1", repro.folder, dirs_exist_ok=True)
    (repro.folder / ".repro").mkdir()
    (repro.folder / "history.sqlite").rename(repro.folder / ".repro/history.sqlite")

    history = repro.folder / ".repro/history.sqlite"

    assert repro("history").data["checks"][0]["verdicts"] == ["passed", "regressed"]
    assert kinds(repro("report", "results.json")) == {"failures": 1}
    assert history.read_bytes() == (FIXTURES / "history-1/history.sqlite").read_bytes()
    assert kinds(night(repro, "1 / 0")) == {"known": 1}
    with closing(sqlite3.connect(history)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)
        assert database.execute("SELECT count(*) FROM runs").fetchone() == (3,)


def test_a_renamed_check_is_gone_once_the_shards_are_merged(repro):
    repro.write("matrix.yaml", "environments: {e: {}}")
    repro.write("cases/other/repro.py")
    script = repro.write("cases/c/repro.py")
    run_here(repro)
    script.rename(script.with_name("new.py"))
    repro.write("cases/c/case.yaml", "scripts: [new.py]")
    assert run_here(repro, cases=["other"]).news.gone == []
    run_here(repro, shard=(1, 1))

    run = repro("report", "shards", "--markdown", "r.md", "--html", "r.html")

    assert run.data["news"]["gone"] == [
        {"cell": "e/cpu", "case": "c", "check": "repro.py", "before": "passed"}
    ]
    assert "GONE       c  repro.py  on e/cpu: was passed" in run.text
    assert (repro.folder / "r.md").read_text().startswith("## No new failures: 1 check gone")
    assert "Checks that are gone" in (repro.folder / "r.html").read_text()
