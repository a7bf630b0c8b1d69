import shutil
import uuid

import pytest

from support.cli import DOCKER, FIXTURES, LOCAL, PYTHON, log_of, x86_only


@pytest.mark.parametrize(
    ("runtime", "python"),
    [(DOCKER, PYTHON), (LOCAL, PYTHON), pytest.param(DOCKER, "3.6", marks=x86_only)],
    ids=["docker", "local", "docker-3.6"],
)
def test_each_violent_end_gets_its_own_result(repro, runtime, python):
    shutil.copytree(FIXTURES / "violent", repro.folder / "cases/violent")
    limits = "{memory: 256MiB, timeout: 15}"
    repro.write("matrix.yaml", f"environments: {{e: {{python: '{python}', limits: {limits}}}}}")
    repro.write("cases/violent/case.yaml", f"env: {{MARKER: {uuid.uuid4().hex}}}")

    run = repro("run", *runtime, "--repeat", "1")

    results = run.by_check
    assert run.status == 1
    assert len(results) == 14
    assert {results[f"test_healthy_{n}"]["verdict"] for n in range(1, 8)} == {"passed"}
    assert {
        name: (r["failure"]["kind"], r["failure"]["signal"]) for name, r in results.items() if r["failure"]
    } == {
        "test_segfault": ("signal", "SIGSEGV"),
        "test_abort": ("signal", "SIGABRT"),
        "test_deadlock": ("timeout", None),
        "test_exit_zero": ("exit", None),
        "test_memory": ("oom", None),
        "test_endless_output": ("timeout", None),
    }
    assert {r["verdict"] for r in results.values() if r["failure"]} == {"regressed"}
    assert "in test_segfault" in log_of(results["test_segfault"])
    assert results["test_abort"]["failure"]["message"] == "native last words"
    assert "in test_deadlock" in log_of(results["test_deadlock"])
    assert "status 0 before the test finished" in results["test_exit_zero"]["failure"]["message"]
    flood = log_of(results["test_endless_output"])
    assert len(flood) < 300_000
    assert all(text in flood for text in ("first line", "output truncated", "in test_endless_output"))
    assert results["test_leaves_a_child"]["verdict"] == "passed"
    assert "left 1 process" in results["test_leaves_a_child"]["reason"]
    assert {r["runtime"] for r in results.values()} == {runtime[1]}
    assert all(r["python"].startswith(python + ".") for r in results.values())
