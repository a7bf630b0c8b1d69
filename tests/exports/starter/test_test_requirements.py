"""`init` finds what the tests need, wherever the project declares it."""

import pytest
import yaml

from repro_matrix.monitor import Monitor
from repro_matrix.workflows.init import init

NAMED = '[project]\nname = "lib"\nversion = "1"\ndependencies = ["alpha>=1.4"]\n'
EXTRAS = (
    NAMED + '[project.optional-dependencies]\nmore = ["scipy"]\ngpu = ["torch"]\nyml = ["PyYAML", "six"]\n'
)
ALPHA = {"alpha": ["1.4", "latest"]}
NUMPY = {"numpy": ["1.4", "latest"]}
NOX = """
import nox
TOOLS = ["mock>=4"]
@nox.session
def lint(session): session.install("linter"); session.run("linter")
@nox.session
def tests(session):
    session.install(*nox.project.dependency_groups(nox.project.load_toml("pyproject.toml"), "unit"))
    session.install("--only-binary", ":all:", "-c", "held.txt", *TOOLS, f"x=={session.python}")
    if session.python == "pypy":
        session.install("-e.", "old<1")
    else:
        session.install("-e", ".[more]")
    session.run("pytest")
"""
PROJECTS = {
    "nox": (
        {"pyproject.toml": EXTRAS + "[dependency-groups]\nunit = ['pytest']", "noxfile.py": NOX},
        {"project": ".[more,unit]", "packages": ALPHA | {"mock": ">=4"}},
    ),
    "hatch, with a template": (
        {
            "pyproject.toml": EXTRAS + "[tool.hatch.envs]\ndefault.features = ['more']\n"
            "docs.dependencies = ['other']\nci = {dependencies = ['pytest', 'mock']}"
        },
        {"project": ".[more]", "packages": ALPHA | {"mock": "*"}},
    ),
    "hatch test": (
        {"pyproject.toml": NAMED, "hatch.toml": "[envs.hatch-test]\nextra-dependencies = ['mock']"},
        {"project": ".", "packages": ALPHA | {"pytest-mock": "*", "mock": "*"}},
    ),
    "uv, with a tool from git that an index's namesake must not replace": (
        {
            "pyproject.toml": NAMED
            + "[tool.uv]\ndev-dependencies = ['mock', 'ours']\nsources.ours.git = 'file:///ours'"
        },
        {"project": ".", "packages": ALPHA | {"mock": "*"}},
    ),
    "PDM": (
        {"pyproject.toml": NAMED + "[tool.pdm.dev-dependencies]\ndev = ['mock', 'mypy']"},
        {"project": ".", "packages": ALPHA | {"mock": "*"}},
    ),
    "extras that the tests import, and plugins in addopts": (
        {
            "pyproject.toml": EXTRAS + "[tool.pytest.ini_options]\naddopts = ['-nauto', '--no-header']",
            "tests/test_a.py": "import yaml\ntry:\n    import scipy\nfinally:\n    importorskip('torch')",
        },
        {"project": ".[more]", "packages": ALPHA | {"pyyaml": "*", "pytest-xdist": "*"}},
    ),
    "a pytest that new Pythons cannot run": (
        {"pyproject.toml": NAMED + "requires-python = '>=3.8'\noptional-dependencies.test = ['pytest~=4.5']"},
        {"project": ".[test]", "python": ">=3.8,<3.10", "packages": ALPHA},
    ),
    "pinned requirements in a folder, and no package": (
        {"requirements/requirements.txt": "numpy==1.4\nzzold==1.0", "planner/a.py": ""},
        {"project": ".", "python": ">=3.9,<3.10", "force": ["numpy"], "packages": NUMPY},
    ),
    "a workspace": (
        {
            "pyproject.toml": "[tool.uv.workspace]\nmembers = ['libs/*']",
            "libs/a/pyproject.toml": NAMED + "[dependency-groups]\ndev = ['mock>0', 'mock>=4', 'ruff', 'b']",
            "libs/b/pyproject.toml": "[project]\nname = 'b'\ndependencies = ['lib']",
        },
        {"project": ".", "packages": ALPHA | {"mock": ">=4"}},
    ),
}


@pytest.mark.parametrize(("files", "environment"), PROJECTS.values(), ids=PROJECTS)
def test_the_matrix_holds_what_the_tests_need(repro, served, monkeypatch, files, environment):
    monkeypatch.setenv("UV_DEFAULT_INDEX", served.url)
    served.add("scipy", "1.0", "2021-01-01")
    served.add("zzold", "1.0", "2021-01-01", tag="cp39-cp39-manylinux2014_x86_64")
    for name, text in ({"tests/test_a.py": ""} | files).items():
        repro.write(name, text)

    started = init(repro.folder, None, None, Monitor())

    matrix = yaml.safe_load(started.matrix)
    expected = environment | {"limits": {"timeout": "30m", "memory": "16GiB"}}
    assert (list(matrix["environments"].values()), matrix.get("cases")) == ([expected], None)
    assert any("also use torch" in note for note in started.notes) == (
        "torch" in files.get("tests/test_a.py", "")
    )
