"""A command is judged by its exit status, and its exception arrives as data."""

import sys

import pytest
import yaml

from repro_matrix.results.observation import Frame
from repro_matrix.results.verdict import judge

RAISES = "def load():\n    raise KeyError('lost')\nload()\n"
STARTS = "import subprocess, sys\nstatus = subprocess.call([sys.executable, 'raises.py'])\n"


@pytest.fixture
def run(repro, observed):
    def run_commands(files=None, settings=None, **commands):
        variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        repro.write("c/case.yaml", yaml.dump({"commands": commands, "env": variables, **(settings or {})}))
        for name, text in {"raises.py": RAISES, **(files or {})}.items():
            repro.write(f"c/{name}", text).chmod(0o755)
        return observed()

    return run_commands


def told(seen):
    """How each check ended, in a word."""
    return {
        name: (o.failure.type or o.failure.signal or o.failure.kind) if o.failure else judge(o, [])[0]
        for name, o in seen.items()
    }


def test_it_gets_its_arguments_and_variables_as_typed_and_this_python(run):
    show = "import os, sys\nprint(sys.executable, os.environ['A'], sys.argv[1:])\nos.write(2, b'aside')"
    seen = run({"show.py": show}, show="A='b c' python3 show.py '$HOME; ls' *.py")["show"]
    assert seen.failure is None
    assert seen.printed == f"{sys.executable} b c ['$HOME; ls', '*.py']\n"
    assert "aside" in seen.output


def test_an_uncaught_exception_comes_with_its_frames(run):
    aborts = "import os, sys\nsys.excepthook = lambda *_: os._exit(9)\n" + RAISES
    seen = run(
        {"aborts.py": aborts}, file="python raises.py", module="python -m raises", hook="python aborts.py"
    )
    assert set(told(seen).values()) == {"KeyError"}
    assert seen["file"].failure.message == "'lost'"
    frames = (
        Frame("raises.py", 3, "<module>", "load()"),
        Frame("raises.py", 2, "load", "raise KeyError('lost')"),
    )
    assert seen["file"].frames == seen["module"].frames[-2:] == frames


def test_an_exception_counts_only_if_the_command_failed_of_it(run):
    files = {
        "lives.py": STARTS,
        "exits.py": STARTS + "sys.exit(1)",
        "own.py": STARTS + "raise ValueError",
        "wraps.sh": "#!/bin/sh\npython -c pass\npython raises.py",
        "goes-on.sh": "#!/bin/sh\npython raises.py\npython -c pass\nexit 1",
        "bin/torchrun": "#!/usr/bin/env python\n" + STARTS + "raise RuntimeError('a child failed')",
    }
    commands = {name: f"python {name}.py" for name in ("lives", "exits", "own")}
    seen = run(files, wraps="./wraps.sh", goes_on="./goes-on.sh", launcher="bin/torchrun", **commands)
    assert told(seen) == {
        "lives": "passed",
        "exits": "exit",
        "own": "ValueError",
        "wraps": "KeyError",
        "goes_on": "exit",
        "launcher": "KeyError",
    }


def test_a_program_that_is_missing_or_of_another_python_is_broken(run, repro):
    other = repro.write("elsewhere/tool", "#!/usr/other/bin/python3\n")
    other.chmod(0o755)
    seen = run(name="no-such-program", path="./no/such", other=f"PATH='{other.parent}' tool")
    assert set(told(seen).values()) == {"broken"}
    assert "no-such-program" in seen["name"].problem
    assert "another Python" in seen["other"].problem


def test_a_crash_a_hang_and_a_process_that_is_left_behind(run):
    files = {
        "hangs.py": "import time\ndef waits(): time.sleep(600)\nwaits()",
        "hangs.sh": "#!/bin/sh\npython hangs.py\ntrue",
        "leaves.sh": "#!/bin/sh\nsleep 600 &",
    }
    commands = {"hang": "./hangs.sh", "crash": "python -c 'import os; os.abort()'", "leaves": "./leaves.sh"}
    seen = run(files, {"timeout": 3}, **commands)
    assert told(seen) == {"hang": "timeout", "crash": "SIGABRT", "leaves": "passed"}
    assert "in waits" in seen["hang"].output
    assert "left 1 process" in seen["leaves"].notes[0]


def test_the_device_variables_win_and_the_result_says_so(run):
    seen = run(show="CUDA_VISIBLE_DEVICES=0 printenv CUDA_VISIBLE_DEVICES")["show"]
    assert seen.printed == "\n"
    assert "CUDA_VISIBLE_DEVICES" in seen.notes[0]


def test_the_environments_own_sitecustomize_still_runs(run):
    files = {"site/sitecustomize.py": "print('customized')"}
    seen = run(files, raises="PYTHONPATH=site python raises.py")["raises"]
    assert (seen.printed, seen.failure.type) == ("customized\n", "KeyError")


def test_a_module_of_the_program_hides_pythons_own_as_it_would_by_hand(run):
    files = {"signal.py": "raise KeyError('mine')", "lib/json.py": "raise KeyError('mine')"}
    seen = run(files, beside="python -c 'import signal'", on_path="PYTHONPATH=lib python -c 'import json'")
    assert set(told(seen).values()) == {"KeyError"}


def test_an_exception_from_a_frame_that_native_code_made_is_not_the_cases_own(run):
    native = (
        "import types\ndef load(): yield\n"
        "load.__code__ = load.__code__.replace(co_filename='library/file.c')\n"
        "error = KeyError('lost')\nnative = types.TracebackType(None, load().gi_frame, -1, 1)\n"
        "raise error.with_traceback(native)"
    )
    seen = run({"native.py": native}, native="python native.py")["native"]
    assert (seen.failure.type, seen.failure.asserted) == ("KeyError", False)


def test_pytest_gives_each_failed_test_and_never_passes_without_running(run):
    files = {
        "two.py": "import pytest\ndef test_a(): {}['a']\ndef test_b(): assert 1 == 2\n"
        "@pytest.mark.xfail\ndef test_c(): 1 / 0",
        "skips.py": "import pytest\ndef test_a(): pytest.skip('no GPU')",
        "leaves.py": "import os\ndef test_a(): os._exit(0)",
    }
    commands = {"two": "pytest two.py", "skips": "python -m pytest skips.py", "leaves": "pytest leaves.py"}
    seen = run(files, unimportable="pytest raises.py", **commands)
    assert told(seen) == {"two": "KeyError", "skips": "skipped", "leaves": "exit", "unimportable": "KeyError"}
    assert [failure.asserted_at for failure in seen["two"].later_failures] == ["two.py:3"]
    assert seen["two"].frames == (Frame("two.py", 2, "test_a", "def test_a(): {}['a']"),)


@pytest.mark.parametrize(("workdir", "ending"), [("below/", "KeyError"), ("elsewhere", "broken")])
def test_it_runs_in_its_workdir(run, workdir, ending):
    assert told(run({"below/data": ""}, {"workdir": workdir}, up="python ../raises.py")) == {"up": ending}
