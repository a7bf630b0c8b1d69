"""A report may be about a pytest that is older than any which we would choose."""

import pytest

from support.cli import DOCKER, x86_only


@x86_only
@pytest.mark.docker
@pytest.mark.network
def test_pytest_3_3_gives_a_failed_test_as_data_both_as_a_check_and_under_a_command(repro):
    repro.write("c/test_a.py", "def test_fails(): {}['a']\ndef test_passes(): pass")
    repro.write("c/case.yaml", "commands: {suite: pytest test_a.py}")

    run = repro("try", "c", "--python", "3.6", "--with", "pytest==3.3.2", "--with", "attrs==17.4.0", *DOCKER)

    assert {r["check"]: (r["verdict"], r["failure"] and r["failure"]["type"]) for r in run.results} == {
        "suite": ("regressed", "KeyError"),
        "test_a.py::test_fails": ("regressed", "KeyError"),
        "test_a.py::test_passes": ("passed", None),
    }
