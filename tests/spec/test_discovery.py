from contextlib import nullcontext

import pytest

from repro_matrix.errors import ConfigError
from repro_matrix.spec.discovery import find_cases
from repro_matrix.spec.idle_folders import refuse_idle_folders
from repro_matrix.spec.target import cases_at


def cases(repro, *entries):
    return {case.id: case for case in find_cases({repro.folder / entry: "here" for entry in entries}, [])}


def test_a_case_is_named_by_its_path_below_the_entry(repro):
    for name in (
        "cases/tf/add/test_a.py",
        "cases/tf/add/more/b_test.py",
        "cases/one/repro.py",
        "cases/one/x.py",
    ):
        repro.write(name)
    for name in ("suite/test_top.py", "suite/unit/test_u.py", "suite/.venv/test_no.py", "lone.py"):
        repro.write(name)

    found = cases(repro, "cases", "suite", "lone.py")

    assert {name: (case.scripts, case.tests) for name, case in found.items()} == {
        "one": (("repro.py",), ()),
        "tf/add": ((), ("more/b_test.py", "test_a.py")),
        "suite": ((), ("test_top.py", "unit/test_u.py")),
        "lone.py": (("lone.py",), ()),
    }
    assert found["one"].files == ("repro.py", "x.py")


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        ("import unittest\nclass FloatTest(unittest.TestCase):\n  def test_x(self): pass", True),
        ("import torch\nprint(torch.__version__)\ntorch.manual_seed(0)\ndef test_x(): pass", True),
        ("from unittest import *\nclass T(TestCase):\n  def test_x(self): pass\nmain()", False),
        ("def test_x(): pass\nprint(test_x())", False),
        ("def test_step(model, batch): pass\nprint(train())", False),
        ("def test(): int('x')", True),
        ("def test(): pass\nmodel = train()", False),
        ("def test_x(): pass\npytest.main([__file__])", False),
        ("def test_x(): pass\nfor name in sorted(globals()): run(name)", False),
        ("class T(tf.test.TestCase):\n  def test_x(self): pass\ntf.test.main()", False),
        ("class Net(Module):\n  def test_step(self): pass\nloss = Net()()", False),
    ],
)
def test_a_script_that_would_run_none_of_its_tests_is_refused(repro, text, refused):
    repro.write("bug.py", text)
    if refused:
        with pytest.raises(ConfigError, match=r"defines tests .* Call them"):
            cases(repro, "bug.py")
    else:
        assert cases(repro, "bug.py")["bug.py"].scripts == ("bug.py",)


def test_a_link_back_up_the_tree_is_not_followed(repro):
    repro.write("c/repro.py")
    (repro.folder / "c/up").symlink_to("..")
    assert cases(repro, "c")["c"].files == ("repro.py",)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            "checks: {'test_a.py::test_bgu': }",
            "this entry names no check. Did you mean 'test_a.py::test_bug'?",
        ),
        ("checks: {test_b.py: }", "names no check"),
        ("checks: {test_bug: }", "names no check"),
        ("checks: {test_a.py: {expect: [fails: {}]}}", "say which failure"),
        ("checks: {test_a.py: {expect: [fail: {type: E}]}}", "Did you mean 'fails'?"),
        ("checks: {test_a.py: {expect: [fails: {signal: SEGFAULT}]}}", "is not a signal"),
        ("checks: {test_a.py: {expect: [fails: {pattern: '('}]}}", "not a regular expression"),
        ("checks: {test_a.py: {expect: [fails: {type: E, oom: true}]}}", "no failure has both"),
        ("needs: {device: gpu}", "unknown device 'gpu'"),
        ("scripts: [gone.py]", "no file is named 'gone.py'"),
        ("isolation: test", "expected 'check', 'file' or 'case'"),
    ],
)
def test_a_mistake_in_case_yaml_is_named(repro, settings, message):
    repro.write("c/test_a.py", "def test_bug(): pass")
    path = repro.write("c/case.yaml", f"title: t\n{settings}")
    with pytest.raises(ConfigError) as caught:
        cases(repro, "c")
    assert str(caught.value).startswith(f"{path}:2: ")
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["a/notes.txt", "b/repro.py"], "holds no checks"),
        (["a/case.yml", "a/repro.py", "b/repro.py"], "Rename it to case.yaml"),
        (["a/x/repro.py", "b/x/repro.py"], "would both be the case 'x'"),
        (["a/repro.py"], "does not exist"),
    ],
)
def test_a_folder_that_would_quietly_run_less_is_refused(repro, files, message):
    for name in files:
        repro.write(name)
    with pytest.raises(ConfigError, match=message):
        cases(repro, "a", "b")


@pytest.mark.parametrize(
    ("place", "setting", "tests"),
    [
        ("cases/c", "python_files = check_*.py", ("check_a.py",)),
        ("cases", "python_files = check_*.py", ("check_a.py",)),
        ("cases/c", "addopts = --doctest-modules", ("check_a.py", "lib.py")),
        ("cases/c", "addopts = --doctest-glob=*.rst", ("guide.rst",)),
    ],
)
def test_a_cases_own_pytest_settings_choose_its_files(repro, place, setting, tests):
    repro.write(f"{place}/pytest.ini", f"[pytest]\n{setting}")
    repro.write("cases/c/guide.rst", ">>> 1\n2")
    for name in ("check_a.py", "lib.py", "test_data.txt"):
        repro.write(f"cases/c/{name}")
    assert cases(repro, "cases")["c"].tests == tests


def test_hidden_folders_are_copied_but_hold_no_check(repro):
    for name in ("repro.py", ".config/test_a.py", ".config/case.yaml", ".git/HEAD", ".cache/CACHEDIR.TAG"):
        repro.write(f"c/{name}")
    (case,) = cases(repro, "c").values()
    assert (case.files, case.tests) == ((".config/case.yaml", ".config/test_a.py", "repro.py"), ())


@pytest.mark.parametrize(
    ("name", "refused"),
    [
        ("new/bug.py", True),
        ("tf/new/deep/bug.py", True),
        ("_tools/bug.py", False),
        ("shared/__init__.py", False),
        ("common/util.py", False),
        ("fixtures/db.py", False),
        ("tools/gen.py", False),
        ("tf/add/data/bug.py", False),
    ],
)
def test_a_folder_of_python_files_that_nothing_runs_or_imports_is_refused(repro, name, refused):
    repro.write("cases/tf/add/repro.py", "from common import util\nrun(top / 'tools' / 'gen.py')")
    repro.write("cases/conftest.py", "pytest_plugins = ['fixtures.db']")
    repro.write(f"cases/{name}")
    found = list(cases(repro, "cases").values())
    with pytest.raises(ConfigError, match=r"so bug\.py would never run") if refused else nullcontext():
        refuse_idle_folders([repro.folder / "cases"], found)


def test_a_cases_testpaths_keep_its_sample_projects_from_running(repro):
    repro.write("cases/c/pytest.ini", "[pytest]\ntestpaths = tests")
    repro.write("cases/c/tests/test_a.py")
    repro.write("cases/c/samples/test_x.py")
    assert {name: case.tests for name, case in cases(repro, "cases").items()} == {"c": ("tests/test_a.py",)}


@pytest.mark.parametrize(
    ("target", "files"),
    [
        (
            "cases/c",
            ("cases/c/test_a.py", "cases/conftest.py", "cases/tools/gen.py", "conftest.py", "plugins/db.py"),
        ),
        ("cases/c/test_a.py", ("cases/c/test_a.py", "cases/conftest.py", "conftest.py", "plugins/db.py")),
        ("tests/unit", ("conftest.py", "plugins/db.py", "pytest.ini", "tests/unit/test_a.py")),
        ("tests/unit/test_a.py", ("conftest.py", "plugins/db.py", "pytest.ini", "tests/unit/test_a.py")),
        ("tests/bug.py", ("bug.py",)),
    ],
)
def test_a_target_brings_the_files_above_it_that_decide_how_it_runs(repro, target, files):
    repro.write("matrix.yaml", "environments: {a: {}}")
    repro.write("conftest.py", "pytest_plugins = ['plugins.db']")
    for name in ("pytest.ini", "plugins/db.py", "unrelated.py", "tests/unit/test_a.py", "tests/bug.py"):
        repro.write(name)
    for name in ("conftest.py", "c/test_a.py", "tools/gen.py", "other/test_b.py"):
        repro.write(f"cases/{name}")
    (case,) = cases_at(repro.folder / target, "here")
    assert (case.id, case.files) == (target.rpartition("/")[2], files)
