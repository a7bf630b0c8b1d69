"""A surprise is repeated before it is believed."""

import shlex

from support.cli import HOST


def test_a_steady_failure_regresses_and_an_unsteady_one_is_flaky_with_its_rate(repro, tmp_path):
    repro.write("matrix.yaml", "environments: {e: {}}")
    repro.write(
        "cases/c/test_a.py",
        f"""
        import os
        def runs(name):
            with open(os.path.join({str(tmp_path)!r}, name), "a") as file:
                return file.write("x") and file.tell()
        def test_fine(): runs("fine")
        def test_steady(): assert not runs("steady")
        def test_unsteady(): assert runs("unsteady") == 2
        """,
    )

    run = repro("run", *HOST, "--cold")

    counts = {name: (r["verdict"], r["surprises"], r["runs"]) for name, r in run.by_check.items()}
    assert counts == {
        "test_fine": ("passed", 0, 1),
        "test_steady": ("regressed", 3, 3),
        "test_unsteady": ("flaky", 2, 3),
    }
    assert (run.status, (tmp_path / "fine").read_text()) == (1, "x")
    assert "not as expected in 2 of 3 runs (2 regressed, 1 passed)" in run.text


def test_a_failure_that_needs_the_test_before_it_is_not_flaky(repro):
    repro.write("matrix.yaml", "environments: {e: {}}")
    repro.write("cases/c/case.yaml", "isolation: case")
    repro.write(
        "cases/c/test_a.py", "seen = []\ndef test_one(): seen.append(1)\ndef test_two(): assert not seen"
    )

    result = repro("run", *HOST, "--repeat", "2").by_check["test_two"]

    assert (result["verdict"], result["runs"]) == ("regressed", 2)
    assert "without the other tests" in result["reason"]
    assert repro(*shlex.split(result["rerun"])[1:], "--repeat", "1").status == 1


def test_a_session_that_fails_with_no_failing_test_is_no_success(repro):
    repro.write("matrix.yaml", "environments: {e: {}}")
    repro.write("cases/c/case.yaml", "isolation: case")
    repro.write("cases/c/conftest.py", "def pytest_sessionfinish(session): session.exitstatus = 1")
    repro.write("cases/c/test_a.py", "def test_one(): pass\ndef test_two(): pass")

    run = repro("run", *HOST, "--repeat", "2")

    assert (run.status, run.verdicts) == (1, {"test_one": "passed", "test_two": "regressed"})
    assert "status 1 after its last test" in run.by_check["test_two"]["failure"]["message"]
