"""A script that exits with 0 is judged by what happened to its tests."""

import ast
import subprocess
import sys

import pytest

from repro_matrix.agent.script_outline import find_tests
from repro_matrix.results.verdict import judge

FAILS = "def test_a(): assert 0\n"
UNIT = "import unittest\nclass T(unittest.TestCase):\n  def test_a(self): pass\n"
PYTEST = "import pytest\n{}\nif __name__ == '__main__': pytest.main([__file__, {}])"
SPAWNS = (
    "import multiprocessing\ndef work(): test_a()\nif __name__ == '__main__':\n"
    "  process = multiprocessing.get_context('spawn').Process(target={})\n  process.start(); process.join()"
)
STARTS_ITSELF = (
    "import subprocess, sys\nif sys.argv[1:]: test_a()\n"
    "elif __name__ == '__main__': subprocess.call([sys.executable, {}])"
)
PASSES = "def test_a(): assert 1\n"
SCRIPTS = {
    "broken": [
        FAILS + "if __name__ == 'main': test_a()",
        "async " + FAILS + "test_a()",
        UNIT + "unittest.main()\nclass U(unittest.TestCase):\n  def test_a(self): pass",
        UNIT + "  async def test_b(self): pass\nunittest.main()",
        PYTEST.format(FAILS, "'--collect-only'"),
        PASSES + SPAWNS.format("print"),
        PASSES + STARTS_ITSELF.format("'-I', __file__, 'child'"),
    ],
    "regressed": [
        FAILS + "import threading\nthreading.Thread(target=test_a).start()",
        FAILS + "import os\nif os.fork(): os.wait()\nelse: test_a()",
        FAILS + "import multiprocessing\nif __name__ == '__main__':\n"
        "  multiprocessing.get_context('spawn').Process(target=test_a).start()",
        UNIT + "  def setUp(self): self.fail()\nT('test_a').run(unittest.TestResult())",
        "'''\n>>> 1\n2\n'''\nimport doctest\ndoctest.testmod()",
        FAILS + SPAWNS.format("work"),
        FAILS + STARTS_ITSELF.format("__file__, 'child'"),
        FAILS + "import subprocess, sys\nif __name__ == '__main__':\n"
        "  subprocess.call([sys.executable, '-m', 'pytest', __file__])",
    ],
    "skipped": [
        UNIT + "  @classmethod\n  def setUpClass(cls): raise unittest.SkipTest('no')\nunittest.main()",
        PYTEST.format("@pytest.mark.skip\n" + FAILS, ""),
    ],
    "passed": [
        PASSES + SPAWNS.format("work"),
        PASSES + STARTS_ITSELF.format("__file__, 'child'"),
        "def test_a():\n  'Its text.'\nassert test_a.__doc__ == 'Its text.'\nglobals()['test_a']()",
        UNIT + "  @unittest.expectedFailure\n  def test_b(self): self.fail()\n"
        "  @unittest.skip('no')\n  def test_c(self): pass\nunittest.main()",
        PYTEST.format("class TestA:\n  @pytest.mark.parametrize('x', [1])\n  def test_a(self, x): pass", ""),
    ],
}


@pytest.fixture(autouse=True)
def _start_quickly(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def test_what_happened_to_its_tests_decides(repro, observed):
    repro.write("c/case.yaml", "scripts: ['*.py']")
    wanted = {}
    for verdict, scripts in SCRIPTS.items():
        for number, script in enumerate(scripts):
            wanted[repro.write(f"c/{verdict}_{number}.py", script).name] = verdict
    assert {name: judge(seen, [])[0] for name, seen in observed().items()} == wanted


def test_a_watched_test_fails_with_the_traceback_that_python_gives(repro, observed):
    path = repro.write("c/repro.py", "def test_a():\n  'Its text.'\n\n  raise KeyError(1)\ntest_a()")
    plain = subprocess.run([sys.executable, path], capture_output=True, text=True, check=False).stderr
    seen = observed()["repro.py"]
    assert [line.rpartition("/")[2] for line in seen.output.splitlines()] == [
        line.rpartition("/")[2] for line in plain.splitlines()
    ]
    assert seen.failure.asserted


@pytest.mark.parametrize(
    ("code", "tests"),
    [
        ("def test_a(tmp_path): assert 0\ndef work(): pass\nwork()", ["test_a"]),
        ("def test_a(): load()\ndef main(): test_a()", ["test_a"]),
        ("class TestA:\n  def test_a(self): pass", ["TestA.test_a"]),
        ("def train_model(): pass\ndef test_model(): print(1)\ntrain_model()", []),
        ("def test_loader(): return [1]", []),
        ("def test_step(images, labels): assert images", []),
        ("@route('/')\ndef test_view(): assert 1", []),
        ("def test_fn(): assert 1\nnumba.njit(test_fn)()", []),
        ("def test_a(): assert 0\nwith pytest.raises(AssertionError): test_a()", []),
        ("class TestNet(Module):\n  def test_epoch_end(self): assert 1", []),
    ],
)
def test_only_what_could_be_a_test_counts(code, tests):
    assert list(find_tests(ast.parse(code))) == tests


def test_an_imported_helper_may_have_the_name_of_a_test_file(repro, observed):
    repro.write("c/test_utils.py", "def value(): return 1")
    repro.write("c/test_a.py", "from test_utils import value\ndef test_a(): assert value()")
    assert list(observed()) == ["test_a"]
