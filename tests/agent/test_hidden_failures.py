"""Failures that once went unseen, each with the verdict that it must have."""

import signal
import sys

import pytest

from repro_matrix.agent import procfs
from repro_matrix.agent.process import Worker
from repro_matrix.monitor import Monitor
from repro_matrix.spec.adhoc import Adhoc
from repro_matrix.spec.selection import Filters
from repro_matrix.workflows.options import Options
from repro_matrix.workflows.try_ import attempt


@pytest.fixture(autouse=True)
def _start_quickly(home, monkeypatch):
    monkeypatch.setenv("REPRO_HOME", str(home))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def results(repro, **settings):
    options = Options(monitor=Monitor(), runtime="host", interpreter=sys.executable, **settings)
    report = attempt(repro.folder / "c", Adhoc(), Filters(), options).report
    return {result.check.split("::")[-1]: result for result in report.results}


def verdicts(repro, **settings):
    return {name: result.verdict for name, result in results(repro, **settings).items()}


def test_a_session_that_fails_is_charged_to_its_check(repro, observed):
    repro.write("c/pytest.ini", "[pytest]\nfilterwarnings = error")
    repro.write(
        "c/conftest.py",
        """
        def pytest_sessionfinish(session):
            if hasattr(session.config, "fails"): session.exitstatus = 1
        def pytest_unconfigure(config):
            if hasattr(config, "raises"): raise OSError
        """,
    )
    repro.write(
        "c/test_a.py",
        """
        def test_fine(): pass
        def test_status(pytestconfig): pytestconfig.fails = True
        def test_unconfigure(pytestconfig): pytestconfig.raises = True
        def test_leak():
            ring = [open(__file__)]
            ring.append(ring)
        """,
    )
    assert [bool(seen.failure) for seen in observed().values()] == [False, True, True, True]


def test_a_second_failure_does_not_hide_behind_an_expected_one(repro):
    repro.write("c/repro.py", "import atexit, os\natexit.register(os.abort)\nraise KeyError")
    repro.write(
        "c/test_a.py",
        """
        import atexit, os, pytest
        def second(): raise OSError("second")
        def test_teardown(request):
            request.addfinalizer(second)
            raise KeyError
        def test_subtest(subtests):
            with subtests.test(): raise KeyError
            with subtests.test(): second()
        def test_only_expected_subtests(subtests):
            for _ in range(2):
                with subtests.test(): raise KeyError
        @pytest.mark.xfail(strict=True)
        def test_strict(request): request.addfinalizer(second)
        def test_at_exit():
            atexit.register(os.abort)
            raise KeyError
        """,
    )
    repro.write(
        "c/case.yaml",
        """
        isolation: file
        checks: {'*::test_strict': {expect: [{}]}, '*': {expect: [fails: {type: KeyError}]}}
        """,
    )

    found = results(repro)

    shown = {
        name: (r.verdict, r.failure and (r.failure.type or r.failure.signal)) for name, r in found.items()
    }
    assert shown == {
        "repro.py": ("changed", "SIGABRT"),
        "test_teardown": ("changed", "OSError"),
        "test_subtest": ("changed", "OSError"),
        "test_only_expected_subtests": ("reproduced", "KeyError"),
        "test_strict": ("fixed", None),
        "test_at_exit": ("changed", "SIGABRT"),
    }
    assert "then failed again: OSError: second" in found["test_teardown"].reason


def test_a_crash_at_exit_does_not_hide_behind_an_import_that_skipped(repro, observed):
    repro.write(
        "c/test_a.py", "import atexit, os, pytest\natexit.register(os.abort)\npytest.importorskip('absent')"
    )
    assert observed()["test_a.py"].failure.signal == "SIGABRT"


def test_an_expected_crash_does_not_hide_how_its_neighbours_end(repro):
    repro.write(
        "c/test_a.py",
        "import atexit, os\ndef test_1(): atexit.register(os._exit, 7)\ndef test_2(): os.abort()",
    )
    repro.write("c/case.yaml", "isolation: file\nchecks: {'*::test_2': {expect: [fails: {signal: SIGABRT}]}}")
    assert verdicts(repro) == {"test_1": "regressed", "test_2": "reproduced"}


def test_a_case_runs_as_pytest_would_and_a_file_without_tests_is_no_pass(repro):
    repro.write("c/pytest.ini", "[pytest]\npython_files = check_*.py\naddopts = --doctest-modules")
    repro.write("c/case.yaml", "isolation: case")
    repro.write("c/lib.py", '"""\n>>> 1\n2\n"""')
    repro.write("c/helper.py")
    repro.write("c/check_misspelt.py", "def tset_a(): assert False")
    repro.write("c/.config/settings")
    (repro.folder / "c/out/empty").mkdir(parents=True)
    repro.write(
        "c/check_a.py", "import os\ndef test_copied(): os.rmdir('out/empty'), os.stat('.config/settings')"
    )
    assert verdicts(repro) == {"check_misspelt.py": "broken", "test_copied": "passed", "lib": "regressed"}


def test_the_tests_that_a_script_runs_decide(repro):
    repro.write("c/case.yaml", "scripts: ['*.py']")
    unit = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): {}\nunittest.main(exit=False)"
    repro.write("c/unit_passes.py", unit.format("pass"))
    repro.write("c/unit_fails.py", unit.format("assert False"))
    start = "\nif __name__ == '__main__': pytest.main([__file__])"
    repro.write("c/passes.py", "import pytest\ndef test_a(): pass" + start)
    repro.write("c/fails.py", "import pytest\ndef test_a(): assert False" + start)
    assert verdicts(repro) == {
        "fails.py": "regressed",
        "passes.py": "passed",
        "unit_fails.py": "regressed",
        "unit_passes.py": "passed",
    }


def test_each_parameter_runs_once_whatever_its_order_in_a_process(repro, observed, tmp_path):
    repro.write(
        "c/test_a.py",
        f"""
        import pytest
        with open({str(tmp_path / "imports")!r}, "a") as file:
            is_first = file.write("x") and file.tell() == 1
        @pytest.mark.parametrize("shape", [(1,), (2,)] if is_first else [(2,), (1,)])
        def test_a(shape): assert shape != (2,)
        """,
    )
    assert [bool(seen.failure) for seen in observed(warm=False).values()] == [False, True]


def test_the_names_of_tests_over_a_set_are_the_same_in_every_run(repro, observed):
    repro.write("c/case.yaml", "isolation: file")
    repro.write(
        "c/test_a.py",
        """
        import pytest
        class Size:
            def __init__(self, n): self.n = n
        @pytest.mark.parametrize("pair", list({(letter, 1) for letter in "abcdefgh"}))
        def test_texts(pair): assert False, pair
        @pytest.mark.parametrize("size", {Size(n) for n in range(8)})
        def test_objects(size): assert False, size.n
        """,
    )
    first, second = ({name: seen.failure for name, seen in observed().items()} for _ in range(2))
    assert first == second


@pytest.mark.parametrize(
    ("files", "own_limit"),
    [
        ({"v2.events": "max 9\noom 1\noom_kill 1"}, True),
        ({"v2.events": "max 9\noom 0\noom_kill 1"}, False),
        ({"v1.oom_control": "oom_kill 1", "v1.failcnt": "0\n", "v1.memsw.failcnt": "40\n"}, True),
        ({"v1.oom_control": "oom_kill 1", "v1.failcnt": "0\n"}, False),
    ],
)
def test_a_machine_that_runs_out_of_memory_is_not_the_checks_failure(tmp_path, monkeypatch, files, own_limit):
    monkeypatch.setattr(procfs, "CGROUP_V1", f"{tmp_path}/v1.")
    monkeypatch.setattr(procfs, "CGROUP_V2", f"{tmp_path}/v2.")
    worker = Worker(60, 2**30, in_container=True)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    worker.status = -signal.SIGKILL

    worker.account_for_oom_kills()

    outcome = worker.excuse({"failure": worker.violent_end("")})
    if own_limit:
        assert outcome["failure"]["kind"] == "oom"
    else:
        assert (outcome["failure"], "the machine ran out of memory" in outcome["problem"]) == (None, True)
