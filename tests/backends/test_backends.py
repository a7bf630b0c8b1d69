import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from support.cli import DOCKER, HOST, LOCAL

CONFINED = """
import getpass, os, socket, sysconfig, pytest

def test_user():
    assert os.getuid() != 0 and getpass.getuser() and os.access(os.path.expanduser("~"), os.W_OK)
def test_capabilities():
    assert "CapBnd:\\t0000000000000000" in open("/proc/self/status").read()
def test_network():
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "docker"))] == []
def test_variables():
    assert "HOST_SECRET" not in os.environ
    assert (os.environ["OWN"], os.environ["OMP_NUM_THREADS"]) == ("yes", "1")
def test_shared_memory():
    stats = os.statvfs("/dev/shm")
    assert stats.f_blocks * stats.f_frsize == 300 * 2**20
FOLDERS = ["/data/open", "/data/private", "/repro/cases/0", sysconfig.get_path("purelib")]
@pytest.mark.parametrize("folder", FOLDERS)
def test_read_only(folder):
    assert os.listdir(folder)
    with pytest.raises(OSError):
        open(folder + "/new", "w")
@pytest.mark.parametrize("name", ["open", "private"])
def test_data(name):
    assert open(f"/data/{name}/weights").read() == name
"""


@pytest.mark.docker
def test_a_check_in_docker_is_confined(repro):
    repro.write("open/weights", "open")
    repro.write("private/weights", "private").chmod(0o600)
    repro.matrix(e="env: {OWN: yes}, limits: {cpus: 1, shm: 300MiB}, data: {open: open, private: private}")
    repro.write("cases/c/test_confined.py", CONFINED)
    run = repro("run", *DOCKER, env={"HOST_SECRET": "x"})
    assert list(run.verdicts.values()) == ["passed"] * 11


@pytest.mark.docker
def test_network_true_lets_a_check_reach_this_machine(repro, index):
    index.add("zzframe", "1.0", None)
    repro.matrix(online="network: true", offline="")
    repro.write("cases/c/repro.py", f"import urllib.request\nurllib.request.urlopen('{index.url}/zzframe/')")
    verdicts = {cell: result["verdict"] for cell, result in repro("run", *DOCKER).by_cell.items()}
    assert verdicts == {"online/cpu": "passed", "offline/cpu": "regressed"}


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


@pytest.mark.parametrize("runtime", [DOCKER, LOCAL], ids=["docker", "local"])
def test_a_shell_has_the_cells_device_and_cases(repro, runtime):
    repro.matrix(e="devices: [cpu, cpu-x2]")
    repro.write("cases/c/test_a.py", "def test_a(): pass")
    assert "a shell needs one cell" in repro("shell", *runtime).error
    with repro.start("shell", "--cell", "e/cpu-x2", *runtime, stdin=subprocess.PIPE) as process:
        stdout, _ = process.communicate("echo $REPRO_DEVICE; pytest -q; exit 7\n", timeout=600)
    assert process.returncode == 7
    assert stdout.startswith("cpu-x2\n")
    assert "1 passed" in stdout
