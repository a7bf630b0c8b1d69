import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from repro_matrix.exports.starter.github import source_of
from repro_matrix.monitor import Monitor
from repro_matrix.packages.conda import Conda
from repro_matrix.store.store import Store
from repro_matrix.system.machine import host_platform
from support.cli import ROOT
from support.github_issues import LocalIssues
from support.offline import offline_variables
from support.runner import HOSTED_ONLY, Runner, pairs

SOURCE = "git+https://example.com/repro-matrix@v1"


@pytest.fixture(scope="module")
def tools(home, tmp_path_factory):
    """A PATH with what a hosted runner has, the linters, and `repro`."""
    prefix, conda = tmp_path_factory.mktemp("tools"), Conda(Store(home, Monitor()), host_platform())
    conda.install(conda.solve(["actionlint", "shellcheck", "jq"]), prefix)
    repro = prefix / "bin/repro"
    repro.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m repro_matrix "$@"\n')
    repro.chmod(0o755)
    (prefix / "bin/repro-keep-downloads").symlink_to(shutil.which("true"))
    return {"PATH": f"{prefix}/bin{os.pathsep}{os.environ['PATH']}"}


@pytest.fixture
def github():
    with closing(LocalIssues()) as server:
        yield server


@pytest.fixture
def runner(repro, index, tools, github, tmp_path):
    """Its Python is a small stand-in, since installing a real one for each probe takes most of the time."""
    repro.env |= offline_variables(tmp_path / "channel", index) | github.env
    repro.env["REPRO_HOME"] = str(tmp_path / "home")
    for version in ("1.0", "1.1"):
        index.add("alpha", version, "2024-06-01", code="def old(): pass")
    repro.matrix(e="packages: {alpha: ['1.0', latest]}")
    repro.write("cases/old/repro.py", "import alpha\nopen('coverage.xml', 'w')\nalpha.old()")
    assert repro("init", "--source", SOURCE).status == 0
    return Runner(repro.folder, tmp_path / "runner", repro.env | tools)


def git(folder, *words):
    command = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.mark.network
@pytest.mark.tool
def test_our_workflows_and_a_users_pass_actionlint(repro, runner):
    git(repro.folder, "init")
    guide = (ROOT / "docs/how-to/nightly.md").read_text()
    for_pull_requests = guide.partition("#### Pull requests")[2].partition("```yaml")[2].partition("```")[0]
    repro.write(".github/workflows/repro-tests.yml", for_pull_requests)
    for root in (ROOT, repro.folder):
        workflows = list(root.glob(".github/workflows/*.yml"))
        assert len(workflows) >= 2
        subprocess.run(["actionlint", *workflows], cwd=root, env=runner.env, check=True)
    assert SOURCE in (repro.folder / ".github/actions/repro-matrix/action.yml").read_text()


@pytest.mark.network
@pytest.mark.tool
def test_the_second_night_names_the_release_that_broke(runner, index, github):
    assert runner.run("repro-nightly.yml") == {"plan": True, "run": True, "report": True}
    assert github.issues == []
    index.add("alpha", "2.0", "2024-07-01")

    assert runner.run("repro-nightly.yml") == {"plan": True, "run": True, "report": False}

    (issue,) = github.issues
    for text in (runner.summary, issue["body"]):
        assert all(words in text for words in ("AttributeError", "Caused by `alpha 1.1 → 2.0`"))
    assert len(list(runner.artifacts.glob("files-*/**/coverage.xml"))) == 2
    report = runner.artifacts / "report"
    assert {path.name for path in report.iterdir()} >= {"report.html", "junit.xml", "results.json"}
    results = json.loads((report / "results.json").read_text())["results"]
    assert {r["packages"]["alpha"]: r["verdict"] for r in results} == {"1.0": "passed", "2.0": "regressed"}


@pytest.mark.network
@pytest.mark.tool
@pytest.mark.parametrize("lost", [["2/2"], ["1/2", "2/2"]])
def test_a_lost_shard_fails_the_report(runner, github, lost):
    assert runner.run("repro-nightly.yml", lost=lost) == {"plan": True, "run": False, "report": False}
    assert [issue["title"] for issue in github.issues] == ["Nightly matrix: Not a complete run"]


@pytest.mark.network
@pytest.mark.tool
def test_a_shard_that_meets_an_outage_fails_so_that_it_can_be_rerun(repro, runner):
    assert repro("lock", "--runtime", "local").status == 0
    workflow = yaml.safe_load((repro.folder / ".github/workflows/repro-nightly.yml").read_text())
    (step,) = [step for step in workflow["jobs"]["run"]["steps"] if step.get("name") == "Run the shard"]
    shutil.copytree(repro.folder, runner.workspace)
    runner.temp.mkdir()
    known = {"matrix.shard": "1/2", "runner.temp": runner.temp, "strategy.job-index": 0, HOSTED_ONLY: ""}
    runner.env |= {"REPRO_HOME": str(runner.temp / "home"), "REPRO_CONDA_CHANNEL": runner.temp.as_uri()}

    assert not runner.shell(step, workflow["env"], known)

    assert {r["verdict"] for r in json.loads((runner.temp / "shards/0.json").read_text())["results"]} == {
        "broken"
    }


@pytest.mark.network
@pytest.mark.tool
def test_a_bisect_on_request_takes_its_inputs_as_they_are(repro, runner, index):
    index.add("alpha", "2.0", "2024-07-01")
    target = repro.write("-it's $HOME; a.py", "import alpha\nalpha.old()").name
    inputs = {"target": target, "package": "alpha>=1", "good": "1.0", "environment": "e"}
    assert runner.run("repro-bisect.yml", inputs) == {"bisect": True}
    assert "broke in alpha 2.0" in runner.summary


@pytest.mark.network
@pytest.mark.tool
def test_the_action_installs_its_own_checkout(repro, tmp_path):
    env = {name: value for name, value in repro.env.items() if name != "PYTHONPATH"}
    runner = Runner(ROOT, tmp_path, env | {"PIP_COMPILE": "0", "RUNNER_ENVIRONMENT": "self-hosted"})
    runner.workspace.mkdir()
    runner.temp.mkdir()
    steps = {
        step.get("id"): step for step in yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    }
    # As setup-python's does outside a hosted runner, this one starts only if it is told where its library is.
    needs_library = (
        f'[ "${{LD_LIBRARY_PATH%%:*}}" = "${{0%/bin/*}}/lib" ] && exec {shlex.quote(sys.executable)} "$@"'
    )
    python = repro.write("../tool cache/bin/python", f"#!/bin/sh\n{needs_library}\n")
    python.chmod(0o755)
    known = {"github.action_path": ROOT, "steps.python.outputs.python-path": python}

    assert runner.shell(steps["install"], {}, known)

    assert known["steps.install.outputs.week"]
    repro.program = [Path((runner.temp / "PATH").read_text().strip(), "repro")]
    assert "LD_LIBRARY_PATH" in repro.program[0].read_text()
    assert pairs(runner.temp / "ENV") == {}, "a runner of the user's own keeps its store and its libraries"
    repro.env = env
    written = repro("init", "--package", "python").data["written"]
    assert len(written) == 8
    assert not any(str(ROOT) in Path(path).read_text() for path in written)


@pytest.mark.parametrize(
    ("record", "source"),
    [
        ({}, None),
        ({"url": "file:///tmp/r.whl", "archive_info": {}}, None),
        ({"url": "http://127.0.0.1:8000/r.whl", "archive_info": {}}, None),
        ({"url": "file:///tmp/r", "vcs_info": {"vcs": "git", "commit_id": "abc"}}, None),
        ({"url": "https://me:token@example.com/r.whl", "archive_info": {}}, "https://example.com/r.whl"),
        (
            {"url": "https://example.com/r", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "git+https://example.com/r@abc",
        ),
    ],
)
def test_the_source_is_one_that_a_runner_could_reach(record, source):
    assert source_of(json.dumps(record)) == source


@pytest.mark.tool
def test_a_clone_gives_its_origin_once_that_has_the_commit(tmp_path):
    record = json.dumps({"url": tmp_path.as_uri(), "dir_info": {}})
    git(tmp_path, "init")
    git(tmp_path, "commit", "--allow-empty", "-m", "one")
    git(tmp_path, "remote", "add", "origin", "https://me:token@example.com/r")
    assert source_of(record) is None
    git(tmp_path, "update-ref", "refs/remotes/origin/main", "HEAD")
    assert source_of(record) == f"git+https://example.com/r@{git(tmp_path, 'rev-parse', 'HEAD')}"
