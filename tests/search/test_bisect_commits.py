"""Real bisects over small repositories, with a loopback index."""

import hashlib
import re
from pathlib import Path

import pytest

from repro_matrix.errors import ConfigError
from repro_matrix.monitor import Monitor
from repro_matrix.projects.git_files import files_at
from repro_matrix.search.at_commit import without_code_of
from repro_matrix.search.project_commits import find_earlier
from repro_matrix.spec.target import cases_at
from repro_matrix.store.store import Store
from repro_matrix.workflows.bisect_commits import CommitBisect, open_repo
from support.cli import LOCAL
from support.offline import offline_variables
from support.repositories import GitRepository, package_files

tool = pytest.mark.tool
FLAGS = (*LOCAL, "--jobs", "1")


@pytest.fixture
def offline(repro, index, tmp_path):
    repro.env |= offline_variables(tmp_path / "channel", index)
    return repro


def snapshot(folder):
    """Every file with its content and date, those of git too."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (hashlib.sha256(path.read_bytes()).digest(), path.stat().st_mtime_ns) for path in files}


@tool
def test_it_finds_a_commit_on_a_merged_branch_and_touches_nothing(offline, index, tmp_path):
    index.add("zzdep", "1.0", "2023-01-01")
    index.add("zzdep", "2.0", "2023-06-01")
    app = GitRepository(tmp_path / "app")
    app.commit("2023-02-01", {"requirements.txt": "zzdep", "app.py": "N = 1"})
    app.git("tag", "start")
    app.git("switch", "--quiet", "--create", "topic")
    before = app.commit("2023-02-02", {"notes.txt": "a"})
    culprit = app.commit("2023-02-03", {"app.py": "N = 2"})
    app.git("switch", "--quiet", "main")
    unbuildable = app.commit("2023-02-04", {"requirements.txt": "zzdep>=9"})
    app.git("merge", "--quiet", "--no-edit", "topic", day="2023-02-05")
    app.commit("2023-02-06", {"requirements.txt": "zzdep"})
    (app.folder / "app.py").write_text("N = 'not committed'")
    (app.folder / "bug.py").write_text("import app, zzdep\nassert zzdep.VERSION == '1.0'\nassert app.N == 1")
    untouched = snapshot(app.folder)

    run = offline("bisect", str(app.folder / "bug.py"), "--repo", str(app.folder), "--good", "start", *FLAGS)

    (found,) = run.data["boundaries"]
    assert (run.status, found["before"], found["after"], found["confirmed"]) == (0, before, culprit, True)
    assert {p["version"]: p["outcome"] for p in run.data["probes"]}[unbuildable] == "unknown"
    assert f"broke in commit {culprit[:10]}" in run.data["markdown"]
    assert snapshot(app.folder) == untouched


@tool
def test_it_goes_on_from_two_releases_to_the_commit_between_their_tags(offline, index, tmp_path):
    index.add("zzlib", "1.0.1", "2023-02-01", code="")
    index.add("zzlib", "1.1", "2023-03-01", code="BROKEN = True")
    lib = GitRepository(tmp_path / "lib")
    fork = lib.commit("2023-01-01", package_files("zzlib"))
    lib.git("switch", "--quiet", "--create", "1.0.x")
    lib.commit("2023-02-01", {"notes.txt": "a"})
    lib.git("tag", "--annotate", "zzlib-v1.0.1", "--message", "a release")
    lib.git("switch", "--quiet", "main")
    culprit = lib.commit("2023-03-01", package_files("zzlib", "BROKEN = True"))
    lib.git("tag", "rel_1_1_0")
    imports = "try: import zzlib_code as zzlib\nexcept ImportError: import zzlib"
    offline.write("bug.py", f"{imports}\nassert not hasattr(zzlib, 'BROKEN')")
    flags = ("--package", "zzlib", "--good", "1.0.1", "--bad", "1.1", "--repo", str(lib.folder), *FLAGS)

    run = offline("bisect", "bug.py", *flags)

    (found,) = run.data["boundaries"]
    assert (run.status, found["before"], found["after"]) == (0, "1.0.1", "1.1")
    assert (found["commit"]["before"], found["commit"]["after"]) == (fork, culprit)


@tool
def test_a_run_names_the_projects_commit_or_says_why_it_cannot(offline):
    app = GitRepository(offline.folder / "app")
    good = app.commit("2023-01-01", {"requirements.txt": "", "app.py": "A = B = 1", "a.py": "", "b.py": ""})
    offline.write("matrix.yaml", "environments: {e: {project: app}}\ncases: [cases]")
    offline.write("cases/c/case.yaml", "scripts: ['*.py']")
    for script, name in (("A", "A"), ("A2", "A"), ("B", "B")):
        offline.write(f"cases/c/{script}.py", f"import app\nassert app.{name} == 1, '{script}'")

    def night():
        run = offline("run", "--bisect", "--repeat", "1", *LOCAL)
        causes = {Path(failure["check"]).stem: failure["cause"] for failure in run.data["news"]["failures"]}
        return causes, set(re.findall(r"bisect (\w+)\.py on", run.text))

    assert night() == ({}, set())
    culprit = app.commit("2023-01-02", {"app.py": "A, B = 2, 1"})
    app.commit("2023-01-03", {"notes.txt": "a"})
    (app.folder / "app.py").write_text("A, B = 2, 2")

    causes, searched = night()

    assert (searched, causes["A2"]) == ({"A", "B"}, causes["A"])
    assert causes["A"]["commit"] == {
        "before": good,
        "after": culprit,
        "subject": "2023-01-02",
        "untested": [],
    }
    assert causes["A"]["culprit"] == {"package": "app", "before": good[:10], "after": culprit[:10]}
    assert causes["B"]["culprit"] is None
    assert "uncommitted changes" in causes["B"]["evidence"]


@tool
def test_a_clone_that_lacks_history_or_files_says_so(tmp_path):
    app, store = GitRepository(tmp_path / "app"), Store(tmp_path / "store", Monitor())
    first = app.commit("2023-01-01", {"app.py": "N = 1"})
    app.git("tag", "v1")
    app.commit("2023-01-02", {"app.py": "N = 2"})
    app.commit("2023-01-03", {"app.py": "N = 3"})
    app.git("config", "uploadpack.allowFilter", "true")
    for name, flag in (("shallow", "--depth=1"), ("partial", "--filter=blob:none")):
        app.git("clone", "--quiet", flag, app.folder.as_uri(), str(tmp_path / name))
    shallow, partial = (open_repo(str(tmp_path / name), store) for name in ("shallow", "partial"))

    with pytest.raises(ConfigError, match="the clone is shallow"):
        find_earlier(shallow, first)
    app.git("-C", str(tmp_path / "shallow"), "fetch", "--quiet", "--depth=1", "origin", "tag", "v1")
    search = CommitBisect("app", "bug.py", shallow, None, None)
    with pytest.raises(ConfigError, match="share no history, as the clone is shallow"):
        search.between(shallow.commit("v1"), shallow.commit("HEAD"), None, None)
    with pytest.raises(ConfigError, match=r"lacks the content of 'app\.py'"):
        files_at(partial, partial.commit(first))


def test_a_case_leaves_the_working_trees_modules_behind_and_keeps_its_own(repro):
    tracked = ["lib/__init__.py", "lib/table.json", "tests/conftest.py", "tests/helper.py", "pyproject.toml"]
    for name in (*tracked, "mine.py"):
        repro.write(name)
    repro.write("bug.py", "import lib, mine")
    repro.write("tests/test_a.py", "import helper\ndef test_a(): pass")

    def kept(target):
        (case,) = cases_at(repro.folder / target, "here")
        return {Path(name).name for name in without_code_of(case, repro.folder, tracked).files}

    assert kept("bug.py") == {"bug.py", "mine.py"}
    assert kept("tests/test_a.py") == {"test_a.py", "helper.py", "conftest.py"}
