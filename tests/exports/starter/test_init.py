import json
from pathlib import Path

import pytest
import yaml

from repro_matrix.spec.matrix import read_matrix
from support.cli import LOCAL

SPREAD = ["1.1.0", "1.3", "latest"]
NAMED = '[project]\nname = "lib"\nversion = "1"\n'


@pytest.fixture
def drafted(repro, served):
    def draft(files, *flags):
        for name, text in files.items():
            repro.write(name, text)
        outcome = repro("init", *flags)
        assert outcome.status == 0
        path = repro.folder / "matrix.yaml"
        assert read_matrix(path).cells
        assert len(path.read_text().splitlines()) <= 15
        return yaml.safe_load(path.read_text())["environments"]

    return draft


PROJECTS = {
    "an extra": (
        {
            "pyproject.toml": NAMED + 'dependencies = ["alpha", "NumPy>=1.1"]\n'
            '[project.optional-dependencies]\ntest = ["pytest"]\ndocs = ["sphinx"]'
        },
        {"numpy": {"project": ".[test]", "packages": {"numpy": SPREAD}}},
    ),
    "a framework, and a group that includes another": (
        {
            "pyproject.toml": NAMED + 'dependencies = ["numpy", "torch>=1.1"]\n'
            '[dependency-groups]\ncap = ["torch<2"]\ntests = [{include-group = "cap"}]'
        },
        {
            "torch": {
                "project": ".[tests]",
                "packages": {"torch": ["1.1.0", "1.3", "1.4"]},
                "devices": ["cpu"],
            }
        },
    ),
    "a lower bound from long ago, and linters among the tools": (
        {
            "pyproject.toml": NAMED
            + 'dependencies = ["alpha>=1.0"]\n[dependency-groups]\ndev = ["ruff", "mock>=4"]'
        },
        {"alpha": {"project": ".", "packages": {"alpha": ["1.1.1", "1.3", "latest"], "mock": ">=4"}}},
    ),
    "nothing to vary but Python": (
        {"pyproject.toml": NAMED + 'requires-python = ">=3.9,<3.12"\ndependencies = ["numpy==1.2"]'},
        {"tests": {"project": ".", "python": ["3.9", "3.10", "3.11"]}},
    ),
    "Poetry": (
        {
            "pyproject.toml": """
                [tool.poetry]
                name = "lib"
                [tool.poetry.dependencies]
                python = "^3.9"
                torch = {version = "*", optional = true}
                numpy = "^1.1"
                [tool.poetry.group.test.dependencies]
                pytest-mock = "~3.11"
                colorama = {version = "^0.4", markers = "sys_platform == 'win32'"}
                """
        },
        {
            "numpy": {
                "project": ".",
                "packages": {"numpy": [*SPREAD[:2], "1.4"], "pytest-mock": ">=3.11,<3.12"},
            }
        },
    ),
    "setup.cfg": (
        {
            "setup.cfg": "[metadata]\nname = lib\n[options]\ninstall_requires =\n  numpy >= 1.1 # why\n"
            "[options.extras_require]\ntesting = pytest",
            "setup.py": "import setuptools\nsetuptools.setup()",
        },
        {"numpy": {"project": ".[testing]", "packages": {"numpy": SPREAD}}},
    ),
    "a setup.py that must not be run": (
        {
            "setup.py": "exit(1)\nNEEDS = ['numpy>=1.1']\nsetup(install_requires=NEEDS + ['alpha'])",
            "requirements/test.txt": "mock",  # pytest takes a file of this name for doctests
        },
        {
            "numpy": {
                "project": ".",
                "requirements": "requirements/test.txt",
                "limits": {"timeout": "30m", "memory": "16GiB"},
                "packages": {"numpy": SPREAD},
            }
        },
    ),
    "a setup.py that reads its requirements": (
        {"setup.py": "setup(install_requires=open('x').readlines())", "requirements.txt": "numpy>=1.1"},
        {"numpy": {"project": ".", "packages": {"numpy": SPREAD}}},
    ),
    "a pin of a local build": (
        {"requirements.txt": "numpy==1.1.0+cpu"},
        {"numpy": {"requirements": "requirements.txt", "packages": {"numpy": SPREAD}}},
    ),
    "a requirements file": (
        {"requirements.txt": "alpha\nnumpy==1.1.0 \\\n  --hash=sha256:00"},
        {"numpy": {"requirements": "requirements.txt", "packages": {"numpy": SPREAD}}},
    ),
    "tox.ini": (
        {
            "tox.ini": """
                [tox]
                envlist = py3{10-11}-np{12, 2}, py329-np2, pypy3-np2, lint
                [base]
                deps = mock
                [testenv]
                deps =
                    {[base]deps}
                    np12: numpy==1.2.*
                    !np12: numpy>=2,<3
                    py310: alpha<2
                [testenv:lint]
                deps = numpy==1.0
                commands = flake8
                """
        },
        {"numpy": {"python": ["3.10", "3.11"], "packages": {"numpy": ["1.2.*", ">=2,<3"], "mock": "*"}}},
    ),
    "tox in setup.cfg, with versions that move together": (
        {
            "setup.cfg": "[tox:tox]\nenv_list = 'old,new'\n[testenv]\ndeps =\n"
            "  old: numpy==1.2\n  old: alpha==1.3\n  new: numpy\n  new: alpha==2.0"
        },
        {
            "old": {"packages": {"numpy": "1.2", "alpha": "1.3"}},
            "new": {"packages": {"numpy": "latest", "alpha": "2.0"}},
        },
    ),
    "tox with no list of environments": (
        {"tox.ini": "[testenv]\ndeps =\n  numpy\n  old: numpy==1.2"},
        {"numpy": {"packages": {"numpy": ["1.2", "latest"]}}},
    ),
    "tox in pyproject.toml": (
        {
            "pyproject.toml": NAMED + 'dependencies = ["numpy<2"]\noptional-dependencies = {more = []}\n'
            '[tool.tox]\nenv_list = ["min", "3.11"]\nenv_run_base = {extras = ["more"]}\n'
            'env.min.deps = ["numpy==1.2"]'
        },
        {"numpy": {"project": ".[more]", "packages": {"numpy": ["1.2", "1.4"]}}},
    ),
}


@pytest.mark.parametrize(("files", "environments"), PROJECTS.values(), ids=PROJECTS)
def test_the_matrix_follows_the_project(drafted, files, environments):
    assert drafted(files) == environments


def test_a_flag_names_the_dependency(drafted):
    environments = drafted({"requirements.txt": "numpy"}, "--package", "alpha>=1.3")
    assert environments["alpha"]["packages"] == {"alpha": ["1.3", "1.4", "latest"]}


def test_a_projects_own_tests_may_be_slow(repro, drafted):
    drafted({"requirements.txt": "numpy", "test/test_simulation.py": "def test_long(): assert True"})
    cells = read_matrix(repro.folder / "matrix.yaml").cells
    assert {cell.environment.limits.timeout for cell in cells} == {30 * 60}


def test_what_a_matrix_cannot_hold_is_named_and_not_copied(repro, served):
    repro.write("requirements.txt", "numpy\nprivate @ https://me:secret@example.com/p.whl\n-e .\nalpha[x]<2")
    outcome = repro("init")
    matrix = (repro.folder / "matrix.yaml").read_text()
    assert "requirements.txt:2: a line that is not a package" in outcome.text
    assert "secret" not in outcome.text + matrix
    assert '"alpha[x]": "<2"' in matrix


def test_a_project_with_no_suite_gets_a_matrix_that_asks_for_none(repro, served):
    repro.write("pyproject.toml", NAMED + 'dependencies = ["alpha"]')
    assert "has no pytest file" in repro("init").text
    assert (repro.folder / "matrix.yaml").read_text().endswith("cases: [cases]\n")
    assert {r["case"] for r in repro("run", "--runtime", "host").results} == {"example"}


def test_nothing_is_overwritten(repro, served):
    repro.write("requirements.txt", "numpy")
    own = repro.write(".github/workflows/repro-nightly.yml", "mine")
    first = repro("init")
    assert first.data["kept"] == [str(own)]
    assert own.read_text() == "mine"
    for path in first.data["written"]:
        Path(path).write_text("edited")
    assert repro("init").status == 2
    assert {Path(path).read_text() for path in first.data["written"]} == {"edited"}


@pytest.mark.parametrize(
    ("name", "text", "flags", "said"),
    [
        ("README", "", (), "has no pyproject.toml"),
        ("README", "", ("README",), "is not a folder"),
        ("README", "", ("--package", "numpy>9"), "no index has a release"),
        ("README", "", ("--source", "/somewhere/here"), "a runner could not install"),
        ("README", "", ("--source", "git+https://me:token@example.com/r"), "would be committed"),
        ("pyproject.toml", "[project", (), "pyproject.toml: not valid TOML"),
        ("pyproject.toml", "project = 3", (), "pyproject.toml: holds a value of the wrong kind"),
        ("pyproject.toml", NAMED + 'requires-python = "3"', (), "is not a range of Pythons"),
        ("pyproject.toml", NAMED + 'requires-python = "<3"', (), "needs 3.6 or newer"),
        ("pyproject.toml", '[dependency-groups]\na = [{include-group = "a"}]', (), "includes itself"),
        ("tox.ini", "envlist = py", (), "tox.ini: not valid INI"),
        ("tox.ini", "[testenv]\ndeps = {[testenv]deps}", (), "tox.ini: "),
        ("requirements.txt", "-r requirements.txt", (), "includes itself"),
    ],
)
def test_a_mistake_is_explained_and_nothing_is_written(repro, served, name, text, flags, said):
    repro.write(name, text)
    outcome = repro("init", *flags)
    assert outcome.status == 2
    assert said in outcome.error
    assert [path.name for path in repro.folder.iterdir()] == [name]


@pytest.mark.network
def test_init_then_run_tests_the_project_on_each_release(repro, served):
    build = '[build-system]\nrequires = ["flit_core>=3.4"]\nbuild-backend = "flit_core.buildapi"\n'
    about = 'description = "A library"\nrequires-python = "==3.11.*"\ndependencies = ["alpha>=1.4"]'
    repro.write("pyproject.toml", build + NAMED + about)
    repro.write("src/lib.py", "import alpha")
    repro.write("tests/test_lib.py", "import lib\ndef test_old(): assert lib.alpha.VERSION < '2'")
    started = repro("init")
    assert "Next: `repro run`" in started.text
    for file in ("matrix.yaml", "cases/example/case.yaml"):
        path = repro.folder / file
        schema = path.parent / path.read_text().splitlines()[0].partition("$schema=")[2]
        assert json.loads(schema.read_text())["title"].endswith(path.name)

    results = repro("run", *LOCAL).results

    assert {(r["packages"]["alpha"], r["case"]): r["verdict"] for r in results} == {
        ("1.4", "example"): "passed",
        ("1.4", "tests"): "passed",
        ("2.0", "example"): "passed",
        ("2.0", "tests"): "regressed",
    }
