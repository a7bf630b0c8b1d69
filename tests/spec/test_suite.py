import subprocess

import pytest

from repro_matrix.errors import ConfigError
from repro_matrix.projects.requirements import Needs, beside_pins, needs_of
from repro_matrix.spec.matrix import read_matrix
from repro_matrix.spec.suite import cases_of


@pytest.fixture
def library(repro):
    for name in (
        "setup.py",
        "lib/__init__.py",
        "tests/test_a.py",
        "tests/deep/b_test.py",
        "cases/bug/test_c.py",
    ):
        repro.write(name, "def test_it(): pass")
    repro.write("matrix.yaml", "environments: {e: {project: .}, other: {}}")
    return repro


def found(repro):
    return {case.id: case for case in cases_of(read_matrix(repro.folder), required=True)}


def test_the_suite_comes_unasked_and_leaves_the_cases_apart(library):
    cases = found(library)
    assert cases["tests"].tests == ("tests/deep/b_test.py", "tests/test_a.py")
    assert (cases["tests"].settings.isolation, cases["tests"].project) == ("case", ("e",))
    assert (cases["bug"].tests, cases["bug"].project) == (("test_c.py",), ())


@pytest.mark.parametrize(
    ("name", "text", "tests"),
    [
        ("tox.ini", "[pytest]\ntestpaths = tests/deep", ["tests/deep/b_test.py"]),
        ("tox.ini", "[pytest]\ntestpaths = . lib", ["tests/deep/b_test.py", "tests/test_a.py"]),
        ("tox.ini", "[pytest]\ntestpaths = tests/**eep", ["tests/deep/b_test.py"]),
        ("setup.cfg", "[tool:pytest]\nnorecursedirs = deep", ["tests/test_a.py"]),
        ("pytest.ini", "[pytest]\ntestpaths = lib\naddopts = --doctest-modules", ["lib/__init__.py"]),
        ("pyproject.toml", "[tool.pytest]\npython_files = ['*_a.py']", ["tests/test_a.py"]),
    ],
)
def test_pytests_own_settings_choose_the_files(library, name, text, tests):
    library.write(name, text)
    assert list(found(library)["tests"].tests) == tests


@pytest.mark.parametrize("line", ["dependencies = 'numpy'", "dynamic = 1", "optional-dependencies.a = 2"])
def test_requirements_that_are_no_list_are_refused(library, line):
    library.write("pyproject.toml", f"[project]\nname = 'lib'\n{line}")
    project = read_matrix(library.folder).cells[0].environment.project
    with pytest.raises(ConfigError, match="is not a list"):
        needs_of([project], {}, None)


def test_a_named_folder_is_the_suite_and_its_case_yaml_applies(library):
    library.write("matrix.yaml", "environments: {e: {project: .}}\ncases: [tests]")
    library.write("tests/case.yaml", "isolation: file\nchecks: {test_a.py::test_it: {}}")
    (case,) = found(library).values()
    assert (case.folder, case.settings.isolation) == (library.folder, "file")
    assert list(case.settings.checks) == ["tests/test_a.py::test_it"]


@pytest.mark.tool
def test_what_git_ignores_stays_out(library):
    subprocess.run(["git", "init", "-q"], cwd=library.folder, check=True)
    library.write(".gitignore", "secret.txt")
    for name in ("secret.txt", "env/pyvenv.cfg", "env/lib/test_theirs.py", ".repro/runs/x"):
        library.write(name)
    files = found(library)["tests"].files
    assert "lib/__init__.py" in files
    assert not [name for name in files if name.startswith(("secret", "env", ".repro", "matrix"))]


@pytest.mark.tool
def test_a_test_that_git_ignores_is_refused_unless_pytest_would_pass_it_by(library):
    subprocess.run(["git", "init", "-q"], cwd=library.folder, check=True)
    library.write(".gitignore", "deep/")
    with pytest.raises(ConfigError, match=r"b_test\.py: git ignores this test file"):
        found(library)
    library.write("pytest.ini", "[pytest]\nnorecursedirs = deep")
    assert found(library)["tests"].tests == ("tests/test_a.py",)


def test_a_folder_that_is_no_project_is_refused(repro):
    repro.write("matrix.yaml", "environments: {e: {project: src}}")
    with pytest.raises(
        ConfigError, match=r"matrix.yaml:1: environments.e.project: 'src' has no pyproject.toml"
    ):
        read_matrix(repro.folder)


def test_extras_groups_and_markers_are_followed(repro):
    repro.write("matrix.yaml", "environments: {e: {project: '.[dev]'}}")
    repro.write(
        "pyproject.toml",
        """
        [project]
        name = "Mine"
        dependencies = ["A>=1", "old; python_version < '3.8'"]
        optional-dependencies = {fast = ["b"], unused = ["c"]}
        [dependency-groups]
        dev = ["mine[fast]", {include-group = "test"}]
        test = ["d"]
        """,
    )
    project = read_matrix(repro.folder).cells[0].environment.project
    assert needs_of([project], {"python_version": "3.11"}, None)[0].requires == ["a>=1", "b", "d"]


def test_another_build_of_a_framework_meets_its_requirement(library):
    library.write("matrix.yaml", "environments: {e: {project: ., packages: {tensorflow-cpu: 2.9.1}}}")
    environment, pins = read_matrix(library.folder).cells[0].environment, {"tensorflow-cpu": "2.9.1"}
    assert beside_pins(Needs("mine", "", ["six", "tensorflow>=2"]), environment, pins) == ["six"]
    with pytest.raises(ConfigError, match=r"requires tensorflow>=2.10, .* pin, tensorflow-cpu 2.9.1"):
        beside_pins(Needs("mine", "", ["tensorflow>=2.10"]), environment, pins)
