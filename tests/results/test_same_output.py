"""What `repro bisect --output` takes for the same output."""

from dataclasses import replace

import pytest

from repro_matrix.results.observation import Failure, Observation
from repro_matrix.results.same_output import OtherOutput, SameOutput


def printing(text):
    return Observation("c", "repro.py", printed=text)


@pytest.mark.parametrize(
    ("runs", "same", "other"),
    [
        (["[0.7 0. ]"], "[0.7 0. ]", "[0.7 0.]"),
        (["<A at 0x7f00aa001000> 1"], "<A at 0x55d0bb002000> 1", "<A at 0x55d0bb002000> 2"),
        (["took 0.12s, sum=3", "took 0.31s, sum=3"], "took  9s, sum=3", "took 0.12s, sum=4"),
        (["{1}\nx", "{1, 2}\nx"], "{}\nx", "{1}\ny"),
        (["/a/lib/python3.9/site-packages/z/a.py"], "/b/site-packages/z/a.py", "/a/site-packages/z/b.py"),
        (["numpy v1.26.4+cpu 5"], "numpy v2.0.0 5", "numpy v1.26.4+cpu 6"),
        (["3.9.1 | packaged (Jan 1)\n1"], "3.12.0 (main)\n1", "3.9.1 | packaged (Jan 1)\n1\n2"),
        ([""], "", "\n"),
    ],
)
def test_only_what_is_incidental_is_passed_over(runs, same, other):
    bad = SameOutput.of(runs, {"1.26.4"}, "3.9.1")
    assert (bad.matches(printing(same)), bad.matches(printing(other))) == (True, False)
    good = OtherOutput(bad)
    assert (good.matches(printing(same)), good.matches(printing(other))) == (False, True)


@pytest.mark.parametrize("fault", [{"failure": Failure("exit", "")}, {"printed_is_cut": True}])
@pytest.mark.parametrize("text", ["1", "2"])
def test_a_run_that_failed_or_was_cut_is_neither(fault, text):
    bad, seen = SameOutput.of(["1"], (), "3.9.1"), replace(printing(text), **fault)
    assert not bad.matches(seen)
    assert not OtherOutput(bad).matches(seen)


def test_runs_of_different_lengths_have_nothing_to_learn():
    assert SameOutput.of(["1", "1\n2"], (), "3.9.1") is None
