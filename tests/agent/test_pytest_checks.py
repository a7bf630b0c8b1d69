import pytest

from support.cli import HOST, log_of

ISOLATIONS = ["check", "file", "case"]


@pytest.mark.parametrize("isolation", ISOLATIONS)
def test_pytest_features_keep_their_meaning(repro, isolation):
    repro.write("c/case.yaml", f"isolation: {isolation}")
    repro.write("c/helper.py", "VALUE = 3")
    repro.write(
        "c/conftest.py",
        """
        import pytest
        collect_ignore = ["test_ignored.py"]

        @pytest.fixture
        def three():
            import helper
            return helper.VALUE

        @pytest.fixture
        def bad_setup():
            raise KeyError("in setup")

        @pytest.fixture
        def bad_teardown():
            yield
            raise OSError("in teardown")
        """,
    )
    repro.write("c/test_ignored.py", "raise SystemExit(9)")
    repro.write("c/deep/er_test.py", "def test_nested(three): assert three == 3")
    repro.write(
        "c/test_all.py",
        """
        import unittest
        import pytest

        @pytest.mark.parametrize("n", [3, 4])
        def test_parameter(three, n): assert three == n
        def test_setup(bad_setup): pass
        def test_teardown(bad_teardown): pass
        def test_capsys(capsys):
            print("hello")
            assert capsys.readouterr().out == "hello\\n"
        @pytest.mark.skip(reason="not today")
        def test_skip(): pass
        @pytest.mark.xfail
        def test_xfail(): raise ValueError("known")
        @pytest.mark.xfail
        def test_xpass(): pass
        @pytest.mark.xfail(strict=True)
        def test_strict_xpass(): pass
        @pytest.mark.xfail(raises=KeyError)
        def test_xfail_other_error(): raise ValueError
        @pytest.mark.xfail(run=False)
        def test_xfail_not_run(): pass
        def test_pytest_exit(): pytest.exit("enough", returncode=0)
        def test_sys_exit(): raise SystemExit(0)
        class TestUnit(unittest.TestCase):
            def test_subtests(self):
                for n in (1, 2, 3):
                    with self.subTest(n):
                        self.assertNotEqual(n, 2)
            @unittest.expectedFailure
            def test_expected(self): self.fail()
        """,
    )

    run = repro("try", "c", *HOST)

    assert run.verdicts == {
        "test_nested": "passed",
        "test_parameter[3]": "passed",
        "test_parameter[4]": "regressed",
        "test_setup": "regressed",
        "test_teardown": "regressed",
        "test_capsys": "passed",
        "test_skip": "skipped",
        "test_xfail": "reproduced",
        "test_xpass": "passed",
        "test_strict_xpass": "fixed",
        "test_xfail_other_error": "regressed",
        "test_xfail_not_run": "skipped",
        "test_pytest_exit": "regressed",
        "test_sys_exit": "regressed",
        "TestUnit::test_subtests": "regressed",
        "TestUnit::test_expected": "reproduced",
    }
    results = run.by_check
    assert results["test_skip"]["reason"] == "not today"
    assert results["test_parameter[4]"]["failure"]["message"] == "assert 3 == 4"
    assert [results[name]["failure"]["type"] for name in ("test_setup", "test_teardown")] == [
        "KeyError",
        "OSError",
    ]


def test_a_stream_that_one_test_leaves_replaced_does_not_reach_the_next(repro):
    repro.write("c/case.yaml", "isolation: case")
    repro.write(
        "c/test_streams.py",
        """
        import io, sys
        def test_wraps(): sys.stdout = io.TextIOWrapper(sys.stdout.buffer)
        def test_leaves_a_closed_one(monkeypatch, capsys): monkeypatch.setattr(sys, "stdout", io.StringIO())
        def test_prints(): print("hello", flush=True)
        """,
    )

    assert list(repro("try", "c", *HOST).verdicts.values()) == ["passed"] * 3


@pytest.mark.parametrize(("isolation", "processes"), [("check", 4), ("file", 3), ("case", 2)])
def test_isolation_shares_a_process_and_goes_on_after_a_crash(repro, isolation, processes):
    repro.write("c/case.yaml", f"isolation: {isolation}")
    say = "import os\ndef say(): print('said by', os.getpid(), flush=True)\n"
    repro.write(
        "c/test_a.py", say + "def test_1(): say()\ndef test_2(): say(); os.abort()\ndef test_3(): say()"
    )
    repro.write("c/test_b.py", say + "def test_4(): say()")

    run = repro("try", "c", *HOST)

    assert run.verdicts == {"test_1": "passed", "test_2": "regressed", "test_3": "passed", "test_4": "passed"}
    said = [log_of(result).split("\nsaid by ")[1:] for result in run.results]
    assert [len(parts) for parts in said] == [1, 1, 1, 1]
    assert len({parts[0].split()[0] for parts in said}) == processes


@pytest.mark.parametrize("isolation", ["check", "case"])
def test_a_failure_at_import_is_a_result_and_can_be_expected(repro, isolation):
    repro.write("c/test_a_missing.py", "import no_such_module\ndef test_x(): pass")
    repro.write("c/test_b_crash.py", "import ctypes\nctypes.string_at(0)")
    repro.write("c/test_c_syntax.py", "def (")
    repro.write("c/test_d_skip.py", "import pytest\npytest.importorskip('no_such_module')")
    repro.write("c/test_e_exit.py", "import os\nos._exit(0)")
    repro.write("c/test_f_fine.py", "def test_fine(): pass")
    repro.write("c/sub/conftest.py", "raise RuntimeError('in conftest')")
    repro.write("c/sub/test_g.py", "def test_g(): pass")
    repro.write(
        "c/case.yaml",
        f"""
        isolation: {isolation}
        checks:
          test_a_missing.py: {{expect: [fails: {{type: ModuleNotFoundError, message: no_such_module}}]}}
          test_b_crash.py::*: {{expect: [fails: {{signal: SIGSEGV}}]}}
        """,
    )

    run = repro("try", "c", *HOST)

    assert run.verdicts == {
        "test_a_missing.py": "reproduced",
        "test_b_crash.py": "reproduced",
        "test_c_syntax.py": "regressed",
        "test_d_skip.py": "skipped",
        "test_e_exit.py": "regressed",
        "test_fine": "passed",
        "sub/test_g.py": "regressed",
    }
    assert run.by_check["test_c_syntax.py"]["failure"]["type"] == "SyntaxError"
    assert run.by_check["sub/test_g.py"]["failure"]["message"] == "in conftest"


def test_one_tests_expectation_does_not_excuse_its_whole_file(repro):
    repro.write("c/test_a.py", "raise KeyError('k')\ndef test_bug(): pass\ndef test_control(): pass")
    repro.write("c/case.yaml", "checks: {'test_a.py::test_bug': {expect: [fails: {type: KeyError}]}}")
    assert repro("try", "c", *HOST).verdicts == {"test_a.py": "regressed"}


def test_a_broken_top_conftest_fails_every_file(repro):
    repro.write("c/conftest.py", "import no_such_module")
    repro.write("c/test_a.py", "def test_a(): pass")
    repro.write("c/test_b.py", "def test_b(): pass")
    run = repro("try", "c", *HOST)
    assert {check: r["failure"]["type"] for check, r in run.by_check.items()} == {
        "test_a.py": "ModuleNotFoundError",
        "test_b.py": "ModuleNotFoundError",
    }


def test_a_crash_while_shutting_down_is_not_a_pass(repro):
    repro.write("test_a.py", "import atexit, os\ndef test_a(): atexit.register(os.abort)")
    result = repro("try", "test_a.py", *HOST).only
    assert (result["verdict"], result["failure"]["signal"]) == ("regressed", "SIGABRT")


def test_ids_that_differ_between_processes_still_run_once_each(repro):
    repro.write(
        "test_a.py",
        """
        import os, pytest
        @pytest.mark.parametrize("n, pid", [(n, os.getpid()) for n in range(3)])
        def test_a(n, pid): assert n != 1
        """,
    )
    assert list(repro("try", "test_a.py", *HOST).verdicts.values()) == ["passed", "regressed", "passed"]


@pytest.mark.parametrize(
    ("addopts", "verdicts"),
    [
        ("-x -p xdist -n 2", {"test_a": "regressed", "test_b": "passed"}),
        ("--setup-only", {"test_a": "broken", "test_b": "broken"}),
        ("--no-such-option", {"test_a.py": "broken"}),
    ],
)
def test_addopts_cannot_hide_a_test(repro, addopts, verdicts):
    repro.write("c/pytest.ini", f"[pytest]\naddopts = {addopts}")
    repro.write("c/test_a.py", "def test_a(): assert False\ndef test_b(): pass")
    assert repro("try", "c", *HOST).verdicts == verdicts


def test_a_file_with_no_test_is_not_a_success(repro):
    repro.write("test_a.py", "print('this is really a script')")
    run = repro("try", "test_a.py", *HOST)
    assert (run.status, run.only["verdict"]) == (3, "broken")


def test_a_check_that_kills_the_agent_breaks_the_rest_and_loses_none(repro):
    repro.write(
        "test_a.py",
        """
        import os
        def test_1(): pass
        def test_2():
            os.kill(os.getppid(), 9)
            os._exit(0)
        def test_3(): pass
        """,
    )
    run = repro("try", "test_a.py", *HOST)
    assert (run.status, run.verdicts) == (3, {"test_1": "passed", "test_2": "broken", "test_3": "broken"})


def test_cases_share_the_conftest_and_package_above_them(repro):
    repro.write("matrix.yaml", "environments: {e: }\ncases: [tests]")
    repro.write("tests/__init__.py")
    repro.write("tests/helpers.py", "VALUE = 7")
    repro.write("tests/conftest.py", "import pytest\n@pytest.fixture\ndef seven(): return 7")
    repro.write("tests/unit/__init__.py")
    repro.write(
        "tests/unit/test_a.py", "from tests.helpers import VALUE\ndef test_a(seven): assert VALUE == seven"
    )
    result = repro("run", *HOST).only
    assert (result["case"], result["check"], result["verdict"]) == ("unit", "test_a.py::test_a", "passed")
