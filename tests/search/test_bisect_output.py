"""`repro bisect --output`, with real installs from a loopback index."""

import pytest

from support.cli import LOCAL
from support.offline import offline_variables

NOISY = "import os, zzlib\nprint(zzlib.VERSION, os.urandom(8).hex(), object())\nprint(zzlib.value())"


@pytest.fixture
def bisect(repro, index, tmp_path):
    repro.env |= offline_variables(tmp_path / "channel", index) | {"REPRO_HOME": str(tmp_path / "home")}
    for number, value in enumerate(["'first'", "'second'", "'wrong'", "'wrong'", "1 / 0"], 1):
        index.add("zzlib", f"{number}.0", f"2023-0{number}-01", code=f"def value(): return {value}")
    repro.write("bug.py", NOISY)
    return lambda *flags: repro("bisect", "bug.py", "--package", "zzlib", "--output", *flags, *LOCAL)


def test_it_finds_where_the_bad_output_began_and_says_why_it_cannot(bisect):
    found = bisect("--good", "1.0", "--bad", "4.0")

    (boundary,) = found.data["boundaries"]
    assert (found.status, boundary["before"], boundary["after"], boundary["confirmed"]) == (
        0,
        "2.0",
        "3.0",
        True,
    )
    assert [text.split()[-1] for text in boundary["output"].values()] == ["second", "wrong"]
    assert found.data["failure"]["kind"] == "output"
    for words in ("second\n```", "wrong\n```", "--good 1.0 --bad 2.0", "first\n```", "in line 1."):
        assert words in found.data["markdown"]

    alike, fails = bisect("--good", "3.0", "--bad", "4.0"), bisect("--good", "1.0", "--bad", "5.0")
    assert (alike.status, fails.status) == (1, 1)
    assert "print the same" in alike.data["markdown"]
    assert "fails: ZeroDivisionError" in fails.data["markdown"]


@pytest.mark.parametrize(
    ("target", "flags", "words"),
    [
        ("c/a.py", [], "needs --bad"),
        ("c/a.py", ["--bad", "1", "--match", "x"], "Drop one"),
        ("c/test_a.py", ["--bad", "1"], "are tests"),
        ("c", ["--bad", "1"], "a.py, b with --check"),
    ],
)
def test_it_needs_a_bad_end_and_one_thing_that_prints(repro, target, flags, words):
    repro.write("c/a.py")
    repro.write("c/test_a.py", "def test_a(): pass")
    repro.write("c/case.yaml", "{scripts: a.py, commands: {b: python a.py}}")
    run = repro("bisect", target, "--package", "zzlib", "--output", *flags, *LOCAL)
    assert run.status == 2
    assert words in run.error
