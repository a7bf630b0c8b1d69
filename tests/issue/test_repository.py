"""`repro issue --repo` from end to end, with no network."""

import json

import pytest

from support.cli import DOCKER, LOCAL, PYTHON
from support.offline import offline_variables
from support.repositories import GitRepository, package_files, served

pytestmark = pytest.mark.tool

TRAIN = """
    import os, sys
    import zzside_code, zzundeclared
    open(sys.argv[1]).close()
    zzside_code.go(os.environ["SIZE"])
"""
REPORT = """
# Training stops

```
$ SIZE=big python train.py ../side/world.yaml
Traceback (most recent call last):
  File "/home/me/app/train.py", line 4, in <module>
    zzside_code.go(os.environ["SIZE"])
ValueError: the size big is unknown
```
"""


@pytest.fixture
def app(repro, index, tmp_path):
    """Its sibling's bug is mended in June, and zzgone is on no index."""
    repro.env |= offline_variables(tmp_path / "channel", index)
    index.add("zzundeclared", "1.0", "2023-01-01")
    sibling, own = GitRepository(tmp_path / "sibling"), GitRepository(tmp_path / "clone")
    code = "def go(size): raise ValueError(f'the size {size} is unknown')"
    sibling.commit("2023-01-01", package_files("zzside", code) | {"world.yaml": ""})
    sibling.commit("2023-06-01", {"zzside_code.py": "def go(size): pass"})
    commit = own.commit("2023-02-01", {"train.py": TRAIN, "requirements.txt": "zzside\nzzgone"})
    own.commit("2023-03-01", {"train.py": "print('rewritten')"})
    repro.write("report.md", REPORT)
    return ("report.md", "--repo", own.folder, "--repo", sibling.folder, *LOCAL), commit


def test_the_reporters_command_is_reproduced_at_their_commit_and_saved_whole(repro, app):
    arguments, commit = app

    run = repro("issue", *arguments, "--save", "kept")
    again = repro("run", "-f", "kept", *LOCAL)

    assert (run.status, run.data["verdict"], run.data["missing"]) == (0, "reproduced", [])
    assert run.data["environment"]["commit"] == commit
    assert run.data["command"] == ["python", "train.py", "../side/world.yaml"]
    for said in (f"`app` at `{commit[:10]}`", "SIZE=big python train.py", "`zzgone` could not be installed"):
        assert said in run.data["markdown"]
    assert (again.status, again.only["verdict"]) == (0, "reproduced")
    assert "resolve" not in again.text


def test_a_run_that_lacks_something_is_incomplete_and_names_it(repro, app):
    no_data = repro("issue", *app[0], "--command", "python train.py data/corpus.txt")
    mended = repro("issue", *app[0], "--date", "2023-07-01")

    assert (no_data.status, no_data.data["missing"]) == (3, [{"kind": "file", "name": "data/corpus.txt"}])
    assert no_data.data["markdown"].startswith("### This could not be reproduced yet: it needs a file")
    assert (mended.status, mended.data["missing"]) == (3, [{"kind": "package", "name": "zzgone"}])


def test_an_issue_is_run_in_its_own_repository(repro, index, tmp_path):
    repro.env |= {"UV_DEFAULT_INDEX": index.url, "no_proxy": "127.0.0.1"}
    site, pages = tmp_path / "site", tmp_path / "site/api/v3/repos/ada/app/issues"
    own = GitRepository(tmp_path / "own")
    commit = own.commit("2023-02-01", {"train.py": TRAIN})
    own.publish(site / "ada" / "app.git")
    pages.mkdir(parents=True)
    (site / "comments").write_text("[]")
    with served(site) as address:
        issue = {"title": "Stops", "body": REPORT, "created_at": "2023-04-01T10:00:00Z"}
        (pages / "7").write_text(json.dumps(issue | {"comments_url": f"http://{address}/comments"}))
        run = repro("issue", f"http://{address}/ada/app/issues/7", "--dry-run")

    assert (run.data["environment"]["commit"], run.data["questions"]) == (commit, [])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--commit", "main"], "Give that with --repo"),
        (["--repo", "absent"], "--repo: git cannot read 'absent'"),
        (["--command", "python a.py | tee log"], "--command: '|' needs a shell"),
    ],
)
def test_a_slip_in_the_flags_is_explained(repro, flags, message):
    repro.write("report.md", REPORT)
    run = repro("issue", "report.md", "--dry-run", *flags)
    assert (run.status, message in run.error) == (2, True)


@pytest.mark.docker
def test_a_commit_is_built_with_no_network_and_no_store(repro, tmp_path):
    files = package_files("zzsealed", "")
    looks = """
import json, socket
seen = [[name for _, name in socket.if_nameindex()], os.path.exists("/mnt/store/tools")]
open("zzsealed_code.py", "w").write("raise ValueError(%r)" % json.dumps(seen))
"""
    theirs = GitRepository(tmp_path / "theirs")
    theirs.commit("2024-01-01", files | {"backend.py": files["backend.py"] + looks})
    repro.write("report.md", f"On Python {PYTHON}:\n\n```\nimport zzsealed_code\n```\n\nKeyError: 'other'")

    run = repro("issue", "report.md", "--repo", theirs.folder, "--date", "2024-02-01", *DOCKER)

    assert json.loads(run.data["failure"]["message"]) == [["lo"], False]
