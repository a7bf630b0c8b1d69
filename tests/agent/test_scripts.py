import pytest

from support.cli import HOST, log_of


@pytest.mark.parametrize(
    ("code", "failure"),
    [
        ("print('fine')", None),
        ("import sys; sys.exit(0)", None),
        ("import os; os.closerange(3, 256)", None),
        ("raise KeyError('k')", ("exception", "KeyError", None)),
        ("raise ValueError('\\udcff \\x1b[31m')", ("exception", "ValueError", None)),
        ("def (", ("exception", "SyntaxError", None)),
        ("import sys; sys.exit(7)", ("exit", None, None)),
        ("import os; os.kill(os.getpid(), 9)", ("signal", None, "SIGKILL")),
    ],
)
def test_a_script_is_healthy_when_it_exits_zero(repro, code, failure):
    repro.write("script.py", code)
    run = repro("try", "script.py", *HOST)
    seen = run.only["failure"]
    assert (seen and (seen["kind"], seen["type"], seen["signal"])) == failure
    assert run.status == (1 if failure else 0)


def test_a_script_runs_as_python_would_run_it(repro):
    repro.write("helper.py", "import deeper")
    repro.write("deeper/__init__.py")
    repro.write("unrelated.py")
    repro.write(
        "script.py",
        """
        import multiprocessing, os, sys
        import helper

        def double(n): return 2 * n

        if __name__ == "__main__":
            assert sys.argv == [__file__] and "pytest" not in sys.modules
            assert sorted(set(os.listdir()) - {"__pycache__"}) == ["deeper", "helper.py", "script.py"]
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print("doubled", pool.map(double, [21]))
        """,
    )
    result = repro("try", "script.py", *HOST).only
    assert result["verdict"] == "passed"
    assert "doubled [42]" in log_of(result)


def test_a_hang_is_stopped_and_shows_where(repro):
    repro.write("script.py", "import time\ndef stuck(): time.sleep(600)\nstuck()")
    result = repro("try", "script.py", "--timeout", "3", *HOST).only
    assert result["failure"]["kind"] == "timeout"
    assert "in stuck" in log_of(result)


def test_a_case_can_name_its_scripts_and_expect_their_failures(repro):
    repro.write("c/repro.py", "raise KeyError('k')")
    repro.write("c/fixed.py", "import os; assert os.environ['MODE'] == '010'")
    repro.write("c/library.py", "raise SystemExit(1)")
    repro.write(
        "c/case.yaml",
        """
        scripts: [fixed.py]
        env: {MODE: 010}
        checks:
          repro.py: {expect: [fails: [{type: ValueError}, {type: KeyError}]]}
        """,
    )
    run = repro("try", "c", *HOST)
    assert (run.status, run.verdicts) == (0, {"repro.py": "reproduced", "fixed.py": "passed"})
