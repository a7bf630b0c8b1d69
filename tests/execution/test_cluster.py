import shutil
import signal
import sys
import threading
from contextlib import closing, contextmanager

import pytest

from support.cli import DOCKER, HOST, ROOT, log_of
from support.cluster import Cluster
from support.index import wheel

RAY = ("--executor", "ray")


@pytest.fixture
def cluster(repro):
    with closing(Cluster(repro)) as made:
        yield made


def gated_check(index):
    """Containers with `network` are on the engine's, where the test's own server is."""
    index.files["gate"] = b""
    return f"import urllib.request; urllib.request.urlopen('http://{index.address}/files/gate')"


def write_project(repro):
    """It is its own build backend, since the nodes reach no index."""
    (repro.folder / "built").write_bytes(wheel("mine", "1.0"))
    repro.write(
        "backend.py",
        """
        import os, shutil
        def build_wheel(folder, *_, **__):
            return os.path.basename(shutil.copy("built", os.path.join(folder, "mine-1.0-py3-none-any.whl")))
        """,
    )
    repro.write(
        "pyproject.toml",
        """
        project = {name = "mine", version = "1.0"}
        build-system = {requires = [], build-backend = "backend", backend-path = ["."]}
        """,
    )


def answers(outcome):
    same = ("cell", "case", "check", "verdict", "failure", "image", "python", "packages", "device")
    return [{key: result[key] for key in same} for result in outcome.results]


@contextmanager
def when(condition, action):
    def watch():
        while not finished.wait(0.1):
            if condition():
                return action()
        return None

    finished = threading.Event()
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()


def test_two_nodes_give_the_results_of_a_plain_run_though_one_is_killed(repro, cluster, index, novel):
    index.add(novel, "1.0", "2023-03-01")
    index.add(novel, "2.0", "2023-03-02")
    packages = f"packages: {{{novel}: [1.0, 2.0]}}, index: ['{index.url}']"
    repro.matrix(e=f"{packages}, project: ., network: true, devices: [cpu, rocm-x9]", cases="[cases]")
    write_project(repro)
    repro.write("cases/gate/repro.py", gated_check(index))
    repro.write("cases/old/repro.py", f"import helper, {novel}; assert {novel}.VERSION == helper.VERSION")
    repro.write("cases/old/helper.py", "from mine import VERSION")
    repro.write("cases/crash/repro.py", "import os; os.abort()")
    repro.write("cases/crash/case.yaml", "checks: {repro.py: {expect: [{fails: {signal: SIGABRT}}]}}")
    plain = repro("run", *DOCKER)
    assert {r["verdict"] for r in plain.results} == {"passed", "regressed", "reproduced", "skipped"}

    cluster.add()
    worker = cluster.add()
    cluster.admit_driver()
    arrived, gate = [], threading.Event()
    index.on_download = lambda name: (arrived.append(name), gate.wait(300))
    with when(lambda: len(arrived) == 2, lambda: (cluster.kill(worker), gate.set())):
        spread = repro("run", *DOCKER, *RAY)

    assert (spread.status, answers(spread)) == (plain.status, answers(plain))
    assert f"the node {worker}" in spread.text
    assert "Trying again" in spread.text
    assert "AssertionError" in next(log_of(r) for r in spread.results if r["verdict"] == "regressed")


def test_ctrl_c_removes_the_containers_of_a_node(repro, cluster, index):
    repro.matrix(e="network: true")
    repro.write("cases/gate/repro.py", gated_check(index))
    assert repro("build", *DOCKER).status == 0
    cluster.add()
    cluster.admit_driver()
    arrived, gate = threading.Event(), threading.Event()
    index.on_download = lambda _: (arrived.set(), gate.wait(300))
    with repro.start("run", *DOCKER, *RAY) as process:
        try:
            assert arrived.wait(300)
            assert cluster.containers()
            process.send_signal(signal.SIGINT)
            _, stderr = process.communicate(timeout=100)
            assert (process.returncode, cluster.containers()) == (130, [])
        finally:
            gate.set()
            process.kill()
    assert "Traceback" not in stderr


def test_nodes_that_differ_or_fail_leave_no_check_without_a_result(repro, cluster, tmp_path):
    repro.write("matrix.yaml", "environments: {e: {devices: [cpu, rocm, rocm-x2]}}")
    repro.write("cases/c/repro.py", "pass")
    other = shutil.copytree(ROOT / "harness", tmp_path / "other")
    (other / "repro_matrix" / "newer.py").write_text("# a later commit")
    head = cluster.add("--num-gpus=1")  # Ray believes it; the node itself finds none
    stranger = cluster.add("--num-gpus=2", env={"PYTHONPATH": str(other)})
    cluster.admit_driver()

    outcome = repro("run", *HOST, *RAY)
    assert f"The node {stranger}" in outcome.text
    assert outcome.by_cell["e/cpu"]["verdict"] == "passed"
    assert outcome.by_cell["e/rocm-x2"]["verdict"] == "broken"
    assert "Install the same one there" in outcome.by_cell["e/rocm-x2"]["reason"]

    cluster.kill(stranger)
    repro.write("matrix.yaml", "environments: {e: {}}")
    started = tmp_path / "started"
    repro.write("cases/c/repro.py", f"import time; open({str(started)!r}, 'w'); time.sleep(100)")
    with when(started.exists, lambda: cluster.kill(head)):
        outcome = repro("run", *HOST, *RAY)
    assert (outcome.status, outcome.only["verdict"]) == (3, "broken")


def test_a_cell_that_keeps_ending_its_worker_is_broken(repro, cluster):
    repro.write("matrix.yaml", "environments: {e: {devices: [cpu, rocm]}}")
    repro.write(
        "cases/c/repro.py",
        """
        import os, pathlib, signal
        process = pathlib.Path("/proc/self")
        while not (process / "cmdline").read_bytes().startswith(b"ray::"):
            process = pathlib.Path("/proc", (process / "stat").read_text().rpartition(")")[2].split()[1])
        os.kill(int(process.name), signal.SIGKILL)
        """,
    )
    cluster.add("--num-gpus=1")
    cluster.admit_driver()
    cells = repro("run", *HOST, *RAY).by_cell
    assert cells["e/cpu"]["verdict"] == "broken"
    assert "tried 3 times" in cells["e/cpu"]["reason"]
    assert cells["e/rocm"]["verdict"] == "skipped"
    assert "needs 1 AMD GPU" in cells["e/rocm"]["reason"]


@pytest.mark.parametrize(
    ("address", "status", "said"),
    [("127.0.0.1:6379", 3, "no Ray cluster can be used at 127.0.0.1:6379"), ("local", 2, "never starts")],
)
def test_no_cluster_is_an_error_and_starts_none(repro, cluster, address, status, said):
    repro.write("matrix.yaml", "environments: {e: {}}")
    repro.write("cases/c/repro.py", "pass")
    cluster.admit_driver()
    outcome = repro("run", *HOST, *RAY, env={"RAY_ADDRESS": address})
    assert outcome.status == status
    assert said in outcome.error


def test_without_ray_the_extra_is_named(repro):
    repro.write("matrix.yaml", "environments: {e: {}}")
    repro.write("cases/c/repro.py", "pass")
    hidden = "import sys; sys.modules['ray'] = None; from repro_matrix.cli import main; main()"
    repro.program = [sys.executable, "-c", hidden]
    outcome = repro("run", *HOST, *RAY)
    assert outcome.status == 2
    assert "`ray` extra" in outcome.error
