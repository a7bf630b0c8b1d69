"""A project from git: its files, its requirements and its lock."""

import pytest

from repro_matrix.errors import BrokenError, ConfigError
from repro_matrix.monitor import Monitor
from repro_matrix.projects.git_files import check_out
from repro_matrix.projects.requirements import needs_of
from repro_matrix.projects.unpackaged import is_package, listed_requirements
from repro_matrix.spec.git_source import GitSource
from repro_matrix.spec.matrix import read_matrix
from repro_matrix.spec.selection import Filters
from repro_matrix.store.store import Store
from repro_matrix.workflows.options import Options, open_project
from support.cli import LOCAL
from support.offline import offline_variables
from support.repositories import GitRepository, package_files, served

pytestmark = pytest.mark.tool


@pytest.fixture
def theirs(tmp_path):
    return GitRepository(tmp_path / "theirs")


@pytest.fixture
def files_of(tmp_path):
    def at(address, rev="HEAD"):
        return check_out(GitSource(str(address), rev, place="here"), Store(tmp_path / "store", Monitor()))

    return at


def test_a_commit_is_read_without_its_working_tree_its_hooks_or_its_filters(theirs, files_of, tmp_path):
    first = theirs.commit("2023-01-01", {"a.py": "one", ".gitattributes": "*.py filter=mark export-ignore"})
    theirs.git("tag", "--annotate", "v1", "--message", "v1")
    theirs.commit("2023-02-01", {"a.py": "two"})
    (theirs.folder / "a.py").write_text("not committed")
    hook = theirs.folder / ".git" / "hooks" / "post-checkout"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\ntouch '{tmp_path}/ran'")
    hook.chmod(0o755)
    for key in ("filter.mark.smudge", "core.fsmonitor"):
        theirs.git("config", key, str(hook))

    tagged, newest = files_of(theirs.folder, "v1"), files_of(theirs.folder.as_uri())

    assert (tagged.commit, (tagged.root / "a.py").read_text(), tagged.root.name) == (first, "one", "theirs")
    assert (newest.root / "a.py").read_text() == "two"
    assert (theirs.folder / "a.py").read_text() == "not committed"
    assert not (tmp_path / "ran").exists()


def test_a_link_becomes_a_copy_unless_it_leads_out_of_the_repository(theirs, files_of, tmp_path):
    (tmp_path / "private").write_text("private")
    for name, target in {"near": "data/a.txt", "folder": "data", "far": tmp_path / "private"}.items():
        (theirs.folder / name).symlink_to(target)
    theirs.commit("2023-01-01", {"data/a.txt": "a"})

    checkout = files_of(theirs.folder)

    assert checkout.files == ("data/a.txt", "folder/a.txt", "near")
    assert not any(path.is_symlink() for path in checkout.root.rglob("*"))


def test_a_url_is_fetched_once_for_a_commit_and_its_password_is_never_shown(
    theirs, files_of, tmp_path, monkeypatch
):
    commit = theirs.commit("2023-01-01", {"a.py": "one"})
    theirs.publish(tmp_path / "served" / "app.git")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with served(tmp_path / "served") as address:
        host = f"http://ada:secret@{address}"
        fetched = files_of(f"{host}/app.git")
        with pytest.raises(BrokenError, match="could not fetch") as refusal:
            files_of(f"{host}/other.git")

    assert (fetched.commit, fetched.root.name) == (commit, "app")
    assert files_of(f"{host}/app.git", commit) == files_of(tmp_path / "served" / "app.git", "main") == fetched
    assert "secret" not in str(refusal.value)


def test_a_bare_repository_whose_head_names_no_branch_is_at_main(theirs, files_of, tmp_path):
    commit = theirs.commit("2023-01-01", {"a.py": ""})
    theirs.git("init", "--quiet", "--bare", "--initial-branch=trunk", str(tmp_path / "bare.git"))
    theirs.git("push", "--quiet", str(tmp_path / "bare.git"), "main")
    assert files_of(tmp_path / "bare.git").commit == commit


def test_a_wrong_path_or_revision_is_explained(theirs, files_of):
    theirs.commit("2023-01-01", {"sub/a.py": ""})
    for path in (theirs.folder / "sub", theirs.folder / "absent"):
        with pytest.raises(ConfigError, match=r"here: git cannot read .* Give a repository's top folder"):
            files_of(path)
    for rev in ("mian", "--all", "HEAD:sub"):
        with pytest.raises(ConfigError, match=f"has no commit, tag or branch '{rev}'"):
            files_of(theirs.folder, rev)


def test_a_commit_cannot_write_or_read_outside_its_folder(theirs, files_of):
    theirs.commit("2023-01-01", {"requirements.txt": "-r ../../../notes.txt"})
    with pytest.raises(ConfigError, match="-r names a file outside the repository"):
        listed_requirements(files_of(theirs.folder))
    tree = theirs.git("mktree", text=f"040000 tree {theirs.git('rev-parse', 'HEAD^{tree}')}\t..\n")
    with pytest.raises(ConfigError, match="which git forbids"):
        files_of(theirs.folder, theirs.git("commit-tree", tree, "-m", "up"))


def test_an_environment_file_is_read_as_wheels(theirs, files_of):
    conda = """
        dependencies:
          - python=3.8.5=h7579374_1
          - _libgcc_mutex=0.1=main
          - cudatoolkit=10.2
          - giflib=5.2.1=h7b6447c_0
          - pytorch::pytorch=1.7.1=py3.8_cuda10.2
          - numpy >=1.19,<1.22
          - scipy>=1.5,<=1.7
          - pandas==1.1.3
          - tqdm
          - pip:
              - torchvision==0.8.2+cu110
              - -e git+https://example.invalid/tool#egg=tool
    """
    theirs.commit("2023-01-01", {"environment.yml": conda, "pyproject.toml": "[tool.black]"})
    checkout = files_of(theirs.folder)

    (needs,) = needs_of([checkout], {}, None, without=["tqdm"])

    wheels = [
        "numpy<1.22,>=1.19",
        "pandas==1.1.3",
        "scipy<=1.7,>=1.5",
        "torch==1.7.1.*",
        "torchvision==0.8.2",
    ]
    assert (needs.name, needs.requires, len(needs.unusable)) == ("", wheels, 1)
    assert (is_package(checkout), listed_requirements(checkout).python) == (False, "==3.8.*")


@pytest.mark.parametrize(
    ("project", "message"),
    [
        ("{rev: main}", r"project: the key 'git' is missing"),
        ("{git: a, ref: main}", r"project.ref: unknown key 'ref'. Did you mean 'rev'"),
        ("{git: a, rev: --all}", r"project.rev: '--all' is not a commit"),
        ("{git: a, folder: ../up}", r"project.folder: '../up' is not a folder's name"),
        ("{git: a/x, siblings: [{git: b/x.git}]}", r"two repositories would be in the folder 'x'"),
        ("[a]", r"project: expected one value"),
    ],
)
def test_a_slip_in_the_matrix_names_its_key(repro, project, message):
    repro.matrix(e=f"project: {project}")
    with pytest.raises(ConfigError, match=message):
        read_matrix(repro.folder)


def test_the_lock_holds_the_commits_and_the_requirements_of_their_day(repro, index, theirs, tmp_path):
    repro.env |= offline_variables(tmp_path / "channel", index)
    index.add("zzdep", "1.0", "2023-01-01")
    index.add("zzdep", "2.0", "2023-06-01")
    sibling = GitRepository(tmp_path / "sibling")
    beside = sibling.commit("2023-01-01", package_files("zzside", "import zzdep", ["zzdep"]))
    commit = theirs.commit("2023-02-01", {"requirements.txt": "zzside", "app.py": "N = 1"})
    check = "import app, zzside_code\nassert (app.N, zzside_code.zzdep.VERSION) == (1, '1.0')"
    repro.write("cases/own/repro.py", check)
    repro.write("matrix.yaml", "environments: {e: {project: {git: ../theirs, siblings: {git: ../sibling}}}}")

    first = repro("run", *LOCAL)
    lock = (repro.folder / "matrix.lock").read_text()
    theirs.commit("2023-07-01", {"app.py": "N = 2"})
    held = repro("run", *LOCAL)
    repro("lock", "--upgrade", *LOCAL)
    moved = repro("run", "--changed", *LOCAL)

    assert [run.only["verdict"] for run in (first, held, moved)] == ["passed", "passed", "regressed"]
    assert (commit in lock, beside in lock, "theirs" in lock) == (True, True, False)
    assert repro("export bundle", "-o", "sent.zip", *LOCAL).status == 0
    assert repro("replay", "sent.zip", *LOCAL).data["verdict"] == "reproduced"


def test_its_suite_is_the_case_of_a_matrix_that_has_no_other(repro, theirs, tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_HOME", str(tmp_path / "store"))
    theirs.commit("2023-01-01", {"tests/test_a.py": "def test_a(): pass"})
    repro.matrix(e="project: {git: ../theirs}")

    def cases():
        return open_project(repro.folder, Filters(), Options(Monitor()), needs_cases=True).cases

    assert [case.tests for case in cases()] == [("tests/test_a.py",)]
    repro.write("cases/own/repro.py")
    assert [case.id for case in cases()] == ["own"]


def test_a_folder_with_only_a_requirements_file_is_a_project(repro, index, tmp_path):
    repro.env |= offline_variables(tmp_path / "channel", index)
    index.add("zzdep", "1.0", "2023-01-01")
    repro.write("app/environment.yml", "dependencies: [zzdep=1.0, zzonly-in-conda]")
    repro.write("app/tool.py", "import zzdep")
    repro.write("cases/own/repro.py", "import tool")
    repro.write("matrix.yaml", "environments: {e: {project: app}}\ncases: cases")

    run = repro("run", *LOCAL)

    assert run.only["verdict"] == "passed"
    assert "as on no index: zzonly-in-conda" in run.text
