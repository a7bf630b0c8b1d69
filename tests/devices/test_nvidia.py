"""Real GPUs. No test machine can be counted on for one, so the emulator's library stands in for a driver."""

import random
import signal
import threading

import pytest

from support.cli import DOCKER, HOST, LOCAL, log_of, x86_only
from support.cuda import TINY_FRAMEWORK, driver_variables
from support.engine import containers_of


@pytest.fixture
def machine(repro, home):
    """Gives the machine GPUs. Their size sets their UUIDs, so no other test's leases touch them."""
    return lambda count: repro.env.update(
        driver_variables(home, count, 2**32 + random.SystemRandom().randrange(2**20))
    )


@pytest.mark.docker
def test_absent_hardware_is_skipped_before_anything_is_fetched(repro, index):
    repro.matrix(e=f"packages: {{zzlarge: 1.0}}, index: ['{index.url}'], devices: [cuda-x64, rocm-x64]")
    repro.write("cases/c/repro.py")
    run = repro("run", *DOCKER)
    assert (run.status, [result["verdict"] for result in run.results]) == (3, ["skipped", "skipped"])
    assert "needs 64 NVIDIA GPUs" in run.results[0]["reason"]
    assert "needs 64 AMD GPUs" in run.results[1]["reason"]
    assert repro("build", *DOCKER).data["environments"][0]["status"] == "skipped"
    assert index.requests == []


@pytest.mark.docker
@x86_only
def test_a_cell_gets_its_count_from_among_the_callers_gpus(repro, machine):
    machine(4)
    repro.write(
        "matrix.yaml",
        """
        environments: {e: {devices: [cpu, cuda, cuda-x2, cuda-x3, large, old]}}
        devices: {large: {kind: cuda, memory: 40GiB}, old: {kind: cuda, capability: 6.1}}
        """,
    )
    repro.write("cases/c/tiny.py", TINY_FRAMEWORK)
    repro.write(
        "cases/c/repro.py", "import os, tiny\nprint('saw', tiny.count(), os.environ['CUDA_VISIBLE_DEVICES'])"
    )
    env = {"CUDA_VISIBLE_DEVICES": "3,1"}

    run = repro("run", "--jobs", "1", *HOST, env=env)

    assert [result["verdict"] for result in run.results] == ["passed"] * 3 + ["skipped"] * 3
    assert [log_of(result).split("saw")[1].strip() for result in run.results[:3]] == ["0", "1 3", "2 3,1"]
    assert [len(result["gpus"]) for result in run.results] == [0, 1, 2, 0, 0, 0]
    assert "only these are visible: Emulated GPU (4 GiB, capability 8.6)" in run.results[-1]["reason"]
    findings = {finding["name"]: finding["detail"] for finding in repro("doctor", env=env).data["findings"]}
    assert findings["cuda"].count("capability 8.6") == 2


@pytest.mark.network
@x86_only
def test_selectors_see_the_leased_gpus_capability(repro, machine):
    machine(1)
    repro.write("c/test_a.py", "def test_old(): pass\ndef test_new(): raise KeyError")
    repro.write(
        "c/case.yaml",
        """
        checks:
          "*::test_old": {needs: {device: {capability: "<8"}}}
          "*::test_new": {expect: {when: {device: {capability: ">=8"}}, fails: {type: KeyError}}}
        """,
    )
    assert repro("try", "c", "--device", "cuda", *HOST).verdicts == {"test_new": "reproduced"}


@pytest.mark.network
@x86_only
def test_a_gpu_that_the_check_cannot_see_is_no_pass(repro, machine):
    machine(1)  # `local` drops the variables that make the stand-in a driver
    repro.matrix(e="devices: [cuda], env: {PYTHONOPTIMIZE: '1'}")
    repro.write("cases/c/repro.py")
    result = repro("run", *LOCAL).only
    assert result["verdict"] == "broken"
    assert "asked for 1 CUDA devices, but found 0" in result["reason"]


@pytest.mark.docker
@x86_only
def test_an_engine_that_cannot_pass_the_gpu_is_broken_and_keeps_no_container(repro, machine):
    machine(1)
    repro.write("script.py")
    with repro.start("try", "script.py", "--python", "3.11", "--device", "cuda", *DOCKER) as process:
        report, _ = process.communicate(timeout=900)
    assert (process.returncode, containers_of(process)) == (3, [])
    assert "NVIDIA Container Toolkit" in report


@pytest.mark.network
@x86_only
def test_a_gpu_is_leased_to_one_process_and_freed_when_that_one_is_killed(repro, machine, index):
    machine(1)
    holding, release = threading.Event(), threading.Event()
    index.files["hold"] = b""
    index.on_download = lambda _: (holding.set(), release.wait(120))
    repro.write(
        "hold.py", f"import urllib.request\nurllib.request.urlopen('http://{index.address}/files/hold')"
    )
    repro.write("next.py")
    elsewhere = {"REPRO_HOME": str(repro.folder / "another store")}
    with repro.start("try", "hold.py", "--device", "cuda", *HOST) as first:
        try:
            assert holding.wait(300)
            with repro.start("try", "next.py", "--device", "cuda", *HOST, env=elsewhere) as second:
                waited = second.stderr.readline()
                first.send_signal(signal.SIGKILL)
                second.communicate(timeout=300)
        finally:
            release.set()
            first.kill()
    assert (waited, second.returncode) == ("wait for 1 free GPU ...\n", 0)
