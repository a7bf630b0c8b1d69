"""`repro shrink` as a user types it."""

import shlex
import signal
import time

import pytest

from support.cli import HOST, LOCAL
from support.offline import offline_variables


def test_a_script_gets_its_arguments_and_its_neighbours_and_the_result_needs_no_arguments(repro):
    repro.write("helper.py", "def parse(text):\n    return int(text)")
    repro.write("bug.py", "import sys\nimport helper\nprint('start')\nsize = helper.parse(sys.argv[2])\n")
    small = repro.write("small.py", "an earlier result")

    done = repro("shrink", "bug.py", "-o", "small.py", *HOST, "--", "--size", "many")

    assert (done.status, done.data["files"], done.data["script"]) == (0, ["helper.py"], small.read_text())
    assert done.data["lines"]["before"] == 4
    assert done.data["lines"]["after"] <= 4
    assert "'many'" in repro("try", "small.py", *HOST).only["failure"]["message"]


def test_a_script_that_passes_exits_1_and_writes_nothing(repro):
    repro.write("bug.py", "print('fine')")
    done = repro("shrink", "bug.py", "-o", "small.py", *HOST)
    assert (done.status, done.data["failure"], (repro.folder / "small.py").exists()) == (1, None, False)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["bug.py", "-o", "./bug.py"], "is an input"),
        (["bug.py", "-o", "helper.py"], "is an input"),
        (["bug.py", "-o", "."], "not a plain file"),
        (["bug.py", "-o", "s.py", "--time-limit", "soon"], "--time-limit"),
        (["bug.py", "-o", "s.py", "--device", "cpu", "--device", "cpu-x2"], "needs one cell"),
        (["test_bug.py", "-o", "s.py"], "only one plain script"),
        (["broken.py", "-o", "s.py"], "broken.py:2: cannot be read as Python"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(repro, arguments, said):
    files = {"bug.py": "import helper", "helper.py": "1 / 0", "test_bug.py": "def test_a(): assert 0"}
    for name, text in (files | {"broken.py": "a = 1\nb = (\n"}).items():
        repro.write(name, text)
    refused = repro("shrink", *arguments, *HOST)
    assert (refused.status, said in refused.error) == (2, True), refused.error
    assert {name: (repro.folder / name).read_text() for name in files} == files


def test_ctrl_c_keeps_the_best_so_far(repro, tmp_path):
    """A candidate that lacks `last`, but not `ready`, says so and waits. By then `spare` has gone."""
    mark = tmp_path / "mark"
    wait = f"open({str(mark)!r}, 'w').close() or __import__('time').sleep(600)"
    repro.write("helper.py", f"seen = []\ndef fail():\n    seen or {wait}\n    int('x')")
    repro.write("bug.py", "import helper\nhelper.seen.append(1)\nhelper.fail()\nspare = 1\n")
    with repro.start("shrink", "bug.py", "-o", "small.py", *HOST) as process:
        marks = 0
        while process.poll() is None and marks < 2:
            marks += 1 if mark.exists() else 0
            mark.unlink(missing_ok=True)
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=600)[1]
    assert (process.returncode, "not confirmed" in said) == (130, True)
    assert (repro.folder / "small.py").read_text().split() == [
        *("import", "helper", "helper.seen.append(1)", "helper.fail()")
    ]


def test_unneeded_packages_go_and_the_rest_keep_their_versions(repro, index, tmp_path):
    repro.env |= offline_variables(tmp_path / "channel", index) | {"REPRO_HOME": str(tmp_path / "home")}
    index.add("zzdep", "1.0", "2023-01-01")
    index.add("zzdep", "2.0", "2023-01-02", code="def go(): pass")
    index.add("zzapp", "1.0", "2023-02-01", ["zzdep"], code="import zzdep\ndef run(): zzdep.go()")
    index.add("zzplot", "1.0", "2023-02-01", ["zzdep<2"])
    repro.write("bug.py", "import zzapp, zzplot\nprint(zzplot.VERSION)\nzzapp.run()\n")

    done = repro("shrink", "bug.py", "-o", "small.py", "--with", "zzapp==1.0", "--with", "zzplot", *LOCAL)

    assert (done.status, done.data["script"]) == (0, "import zzapp\n\nzzapp.run()\n")
    assert (done.data["packages"], done.data["dropped"]) == ({"zzapp": "1.0", "zzdep": "1.0"}, ["zzplot"])
    replayed = repro("try", *shlex.split(done.data["replay"])[2:])
    assert replayed.only["failure"]["message"] == done.data["failure"]["message"]
