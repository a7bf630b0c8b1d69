import subprocess
import sys
from dataclasses import dataclass
from xml.etree import ElementTree

import pytest

from support.cli import DOCKER, HOST

ON_HOST = ("--repro-runtime=host", f"--repro-interpreter={sys.executable}")
SHOWN_AS = {"passed": "passed", "reproduced": "pytest.xfail", "skipped": "pytest.skip"}


@dataclass
class Session:
    status: int
    text: str
    items: dict
    """By title: its verdict, and what pytest made of it."""


def run_pytest(repro, *arguments, env=None):
    report = repro.folder / "report.xml"
    command = [sys.executable, "-m", "pytest", "--junit-xml", report, "-o", "junit_family=xunit1", *arguments]
    plugins = {
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "",
        "PYTEST_ADDOPTS": "-p no:hypothesispytest -p no:pytest_cov",
    }
    variables = repro.env | plugins | (env or {})
    done = subprocess.run(command, cwd=repro.folder, env=variables, capture_output=True, text=True)
    print(text := done.stdout + done.stderr)
    items = {}
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
        verdict, ending = case.find("*/property"), [*case.iter("failure"), *case.iter("skipped")]
        shown = ending[0].get("type", "failed") if ending else "passed"
        items[case.get("classname"), case.get("name")] = (verdict is not None and verdict.get("value"), shown)
    report.unlink(missing_ok=True)
    return Session(done.returncode, text, items)


def run_matrix(repro, *arguments, env=None):
    return run_pytest(repro, "--repro-matrix", "matrix.yaml", *arguments, env=env)


def as_items(outcome):
    """A plain run's results, named as pytest's JUnit names them."""
    items = {}
    for result in outcome.results:
        *holders, name = f"{result['cell']}/{result['case']}".replace("/", "."), *result["check"].split("::")
        items[".".join(holders), name] = (result["verdict"], SHOWN_AS.get(result["verdict"], "failed"))
    return items


@pytest.mark.docker
def test_two_workers_give_the_results_of_a_plain_run_and_build_once(repro, index, novel):
    index.add(novel, "1.0", "2023-03-01")
    index.add(novel, "2.0", "2023-03-02")
    index.files["ran"] = b""
    packages = f"packages: {{{novel}: [1.0, 2.0]}}, index: ['{index.url}']"
    repro.matrix(e=f"{packages}, network: true, devices: [cpu, rocm-x9]")
    repro.write("pytest.ini", "[pytest]\nfilterwarnings = error")
    repro.write("conftest.py", f"import {novel}")  # which is not installed here
    repro.write("cases/script/repro.py", "import os; os.abort()")
    repro.write("cases/script/case.yaml", "checks: {repro.py: {expect: [{fails: {signal: SIGABRT}}]}}")
    repro.write("cases/shared/case.yaml", "isolation: case\ntolerances: {loss: {atol: 0.1}}")
    repro.write(
        "cases/shared/test_order.py",
        f"""
        import urllib.request, pytest
        from {novel} import VERSION
        done = []
        def test_first(): done.append(urllib.request.urlopen("http://{index.address}/files/ran"))
        def test_second(): assert done
        @pytest.mark.parametrize("version", sorted({{"1.0", VERSION}}))
        def test_version(version): assert version == "1.0"
        def test_loss(record_property): record_property("loss", float(VERSION))
        """,
    )

    session = run_matrix(repro, "-n", "2", "--repro-runtime=docker")
    ran = index.requests.count("/files/ran")
    plain = repro("run", *DOCKER)

    assert (session.status, session.items) == (1, as_items(plain))
    assert session.items[f"e.{novel}-2.0.cpu.shared.test_order.py", "test_loss"] == ("regressed", "failed")
    assert {shown for _, shown in session.items.values()} == {*SHOWN_AS.values(), "failed"}
    assert [session.text.count(f"build e/{novel}-{version} ...") for version in ("1.0", "2.0")] == [1, 1]
    assert "build e" not in plain.text
    assert ran == 2, "each cell ran the case once"
    for said in ("drifted: loss is 2.0", "log: ", "rerun: repro run --runtime docker --cell"):
        assert said in session.text


def test_odd_checks_have_the_items_that_a_plain_run_has_results_for(repro):
    repro.write("matrix.yaml", "environments: {e: {}, gpu: {default: false, devices: [cuda]}}")
    repro.write("cases/empty/test_a.py")
    repro.write("cases/odd/test_import.py", "import absent")
    repro.write("cases/odd/test_other.py", "def test_here(): pass\ndef test_elsewhere(): pass")
    repro.write("cases/odd/case.yaml", "checks: {'*::test_elsewhere': {needs: {device: cuda}}}")
    plain = repro("run", *HOST)
    # The option reaches the checks' own pytest too, which must not start a matrix.
    session = run_pytest(repro, *ON_HOST, env={"PYTEST_ADDOPTS": "--repro-matrix=matrix.yaml"})
    assert (len(session.items), session.items) == (3, as_items(plain))


def test_tests_that_change_between_collections_are_never_lost(repro, tmp_path):
    repro.write("matrix.yaml", "environments: {e: {}}")
    repro.write(
        "cases/random/test_a.py",
        """
        import uuid, pytest
        @pytest.mark.parametrize("word", [uuid.uuid4().hex])
        def test_a(word): pass
        """,
    )
    repro.write(
        "cases/late/test_a.py",
        f"""
        import pathlib
        def test_a(): pass
        if (mark := pathlib.Path({str(tmp_path / "collected")!r})).exists():
            def test_b(): assert False
        mark.touch()
        """,
    )
    session = run_matrix(repro, *ON_HOST)
    assert list(session.items.values()) == [("broken", "failed"), ("passed", "passed")]
    assert "test_a.py::test_b (regressed)" in session.text


def test_what_k_and_x_leave_out_does_not_run(repro, tmp_path):
    repro.write("matrix.yaml", "environments: {e: {}}")
    touch = f"open({str(tmp_path / 'ran')!r}, 'w')"
    repro.write("cases/a/test_a.py", f"def test_left_out(): {touch}\ndef test_good(): pass")
    repro.write("cases/b/repro.py", "assert False")
    repro.write("cases/c/repro.py", touch)
    session = run_matrix(repro, *ON_HOST, "-x", "-k", "not left_out")
    assert list(session.items.values()) == [("passed", "passed"), ("regressed", "failed")]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("workers", ["0", "1"])
def test_a_run_in_which_no_check_ran_is_not_green(repro, workers):
    repro.write("matrix.yaml", "environments: {e: {devices: [rocm-x9]}}")
    repro.write("cases/c/repro.py")
    session = run_matrix(repro, *ON_HOST, "-n", workers)
    assert (session.status, list(session.items.values())) == (5, [("skipped", "pytest.skip")])
    assert "No check ran" in session.text


@pytest.mark.parametrize(
    ("arguments", "said"), [(["cases"], "takes no paths"), (["--repro-cell", "f"], "matches no cell")]
)
def test_a_mistake_is_a_usage_error(repro, arguments, said):
    repro.write("matrix.yaml", "environments: {e: {}}")
    repro.write("cases/c/repro.py")
    session = run_matrix(repro, *ON_HOST, *arguments)
    assert (session.status, said in session.text, "Traceback" in session.text) == (4, True, False)


def test_it_is_inert_unless_asked_for(repro):
    repro.write("matrix.yaml", "not: [valid")
    repro.write(
        "test_own.py",
        """
        import sys
        def test_own():
            ours = {name for name in sys.modules if name.startswith("repro_matrix")}
            assert ours == {"repro_matrix", "repro_matrix.backends", "repro_matrix.pytest_plugin"}
        """,
    )
    assert run_pytest(repro).status == 0
