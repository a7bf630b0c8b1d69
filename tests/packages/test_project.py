"""`project:` installs the user's checkout beside the locked packages, and runs its own suite."""

import pytest

from support.cli import DOCKER, HOST, LOCAL

PYPROJECT = """
[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"
[project]
name = "mine"
version = "1.0"
description = "A library"
dependencies = [{requires}]
scripts = {{mine = "mine:main"}}
[dependency-groups]
test = ["helper"]
[tool.pytest.ini_options]
testpaths = ["tests", "README.txt"]
python_files = "check_*.py"
filterwarnings = ["error"]
"""
SUITE = """
import pathlib, subprocess, warnings, pytest, helper, mine
seen = []
def test_installed(): assert "site-packages" in mine.__file__
def test_first(): seen.append(mine.ANSWER)
def test_shares_its_process(): assert seen == [42]
def test_data(shared): assert pathlib.Path("data.txt").read_text() == shared
def test_script(): assert subprocess.check_output(["mine"]) == b"42\\n"
def test_settings():
    with pytest.raises(UserWarning):
        warnings.warn("made an error")
"""


@pytest.fixture
def library(repro, index, novel):
    for version in ("1.0", "2.0"):
        index.add(novel, version, f"202{version[0]}-06-01")
    index.add("helper", "1.0", "2020-01-01")
    repro.env |= index.as_default()
    repro.write("pyproject.toml", PYPROJECT.format(requires=f'"{novel}>=2"'))
    repro.write("src/mine/__init__.py", "ANSWER = 42\ndef main(): print(ANSWER)")
    repro.write("conftest.py", "import pytest\n@pytest.fixture\ndef shared(): return 'text'")
    repro.write("data.txt", "text")
    repro.write("README.txt", ">>> 1 + 1\n2\n")
    repro.write("tests/check_mine.py", SUITE)
    repro.write("tests/test_not_named.py", "def test_never(): assert False")
    repro.matrix(e=f"project: '.[test]', packages: {{{novel}: ['1.0', '2.0']}}")
    return repro


@pytest.mark.docker
def test_its_suite_runs_as_pytest_would_and_new_code_keeps_the_image(library, novel):
    first = library("run", *DOCKER)

    conflicting, working = ([r for r in first.results if f"-{v}/" in r["cell"]] for v in ("1.0", "2.0"))
    assert first.status == 3
    assert [r["verdict"] for r in working] == ["passed"] * 7
    assert working[0]["check"] == "tests/check_mine.py::test_installed"
    assert (working[0]["packages"]["mine"], working[0]["packages"][novel]) == ("1.0", "2.0")
    assert {r["verdict"] for r in conflicting} == {"broken"}
    assert f"mine requires {novel}>=2, which conflicts with this cell's pin, {novel} 1.0" in first.text

    library.write("src/mine/__init__.py", "ANSWER = 43\ndef main(): print(42)")
    lock = (library.folder / "matrix.lock").read_text()
    second = library("run", "--cell", "*-2.0", *DOCKER)

    assert second.verdicts["test_shares_its_process"] == "regressed"
    assert second.results[0]["image"] == working[0]["image"]
    assert "build " not in second.text
    assert (library.folder / "matrix.lock").read_text() == lock


@pytest.mark.network
def test_a_setup_py_is_asked_and_a_change_to_its_requirements_locks_afresh(repro, index, novel):
    index.add(novel, "1.0", "2021-06-01")
    repro.env |= index.as_default()
    repro.write("setup.py", "import setuptools\nsetuptools.setup(name='mine', py_modules=['mine'])")
    repro.write("mine.py")
    repro.write("cases/bug/repro.py", "import mine")
    repro.matrix(e="project: .", cases="[cases]")
    assert novel not in repro("run", *LOCAL).only["packages"]

    repro.write(
        "setup.py",
        f"from setuptools import *\nsetup(name='mine', py_modules=['mine'], install_requires=['{novel}'])",
    )
    run = repro("run", *LOCAL)

    assert (run.only["verdict"], run.only["packages"][novel]) == ("passed", "1.0")
    assert "requirements changed" in run.text


def test_the_host_runtime_skips_it(library):
    run = library("run", *HOST)
    assert (run.status, {r["verdict"] for r in run.results}) == (3, {"skipped"})


@pytest.mark.network
def test_an_unknown_extra_is_named(library, novel):
    library.matrix(e="project: '.[tests]'")
    run = library("lock", *LOCAL)
    assert run.status == 2
    assert "matrix.yaml:3: environments.e.project: mine has no extra" in run.error
    assert "Did you mean 'test'?" in run.error


def test_other_cases_do_not_pass_for_a_suite_that_is_not_found(repro):
    repro.write("setup.py")
    repro.write("tests.py", "def test_that_pytest_would_not_find(): assert False")
    repro.write("cases/example/repro.py")
    repro.matrix(e="project: .")
    run = repro("run", *HOST)
    assert run.status == 2
    assert "environments.e.project: the project has no pytest file" in run.error
    assert "`cases: [cases]`" in run.error
