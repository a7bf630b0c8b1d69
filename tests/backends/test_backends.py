import os
import shutil
import subprocess
import sys
from importlib.metadata import version

import pytest

from support.cli import HOST, LOCAL


@pytest.mark.network
def test_a_silent_engine_is_broken_and_never_a_fallback(repro, tmp_path):
    repro.matrix(e="devices: [cpu, cpu-x2]")
    repro.write("cases/c/test_a.py", "def test_a(): pass")
    env = {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}
    run = repro("run", env=env)
    assert run.status == repro("doctor", env=env).status == repro("build", env=env).status == 3
    assert [(r["verdict"], r["runtime"], r["packages"]) for r in run.results] == [
        ("broken", "docker", {})
    ] * 2
    assert run.text.count("does not answer") == 1


@pytest.mark.network
def test_with_no_engine_auto_is_local(repro):
    repro.matrix(e="data: {weights: w}")
    repro.write("w/file", "here")
    repro.write(
        "cases/c/repro.py",
        """
        import os
        assert open(os.environ["REPRO_DATA"] + "/weights/file").read() and "SECRET" not in os.environ
        """,
    )
    # The machine's own engine must stay, so only the path that it is looked for at is moved.
    hide = (
        "import docker.constants as c; c.DEFAULT_UNIX_SOCKET = 'unix:///none'; import repro_matrix.__main__"
    )
    repro.program = [sys.executable, "-c", hide]
    engines = ("podman", "apptainer")
    folders = [path for path in os.get_exec_path() if not any(shutil.which(e, path=path) for e in engines)]
    repro.env |= {"PATH": os.pathsep.join(folders), "CONTAINER_HOST": ""}
    run = repro(
        "run",
        env={"SECRET": "x", "DOCKER_HOST": "", "DOCKER_CONTEXT": "", "DOCKER_CONFIG": str(repro.folder)},
    )
    assert (run.only["verdict"], run.only["runtime"], run.only["image"]) == ("passed", "local", None)
    assert "with no container" in run.text


def test_local_skips_what_the_host_cannot_provide(repro):
    repro.matrix(apt="apt: [no-such-debian-package]", base="base: some/image")
    repro.write("cases/c/repro.py")
    run = repro("run", *LOCAL)
    assert (run.status, {result["verdict"] for result in run.results}) == (3, {"skipped"})
    assert "no-such-debian-package" in run.by_cell["apt/cpu"]["reason"]
    assert "some/image" in run.by_cell["base/cpu"]["reason"]


def test_host_runs_only_the_cells_that_its_interpreter_really_is(repro):
    repro.write(
        "matrix.yaml", f"environments: {{e: {{packages: {{Rich: [{version('rich')}, 1.0.0, latest]}}}}}}"
    )
    repro.write("cases/c/repro.py", f"import sys\nassert sys.executable == {sys.executable!r}")
    same, other, latest = repro("run", *HOST).results
    assert [r["verdict"] for r in (same, other, latest)] == ["passed", "skipped", "skipped"]
    assert f"rich 1.0.0 is wanted, but {version('rich')} is installed" in other["reason"]
    assert not (repro.folder / "matrix.lock").exists()


@pytest.mark.parametrize(("python", "verdict"), [(">= '3'", "skipped"), ("< '3'", "passed")])
def test_host_holds_to_a_pin_whose_marker_applies(repro, python, verdict):
    repro.write("script.py")
    run = repro("try", "script.py", "--with", f"rich==1.0.0; python_version {python}", *HOST)
    assert run.only["verdict"] == verdict


def test_a_script_of_async_tests_alone_is_refused(repro):
    repro.write("script.py", "LIMIT: int = len('a')\nasync def test_a(): assert False")
    assert "would always pass" in repro("try", "script.py", *HOST).error


def test_host_without_pytest_says_so(repro):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repro.folder / "bare"], check=True)
    repro.write("test_a.py", "def test_a(): pass")
    result = repro("try", "test_a.py", "--interpreter", os.path.join("bare", "bin", "python")).only
    assert result["verdict"] == "broken"
    assert "pytest is not installed" in result["reason"]
