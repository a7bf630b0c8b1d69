import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro_matrix.results.likeness import same_failure
from repro_matrix.results.observation import Failure


def raised(message, kind="RuntimeError", **more):
    return Failure("exception", message, kind, **more)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (
            "cannot compute Add as input #1 is a float [Op:Add]",
            "cannot compute AddV2 as input #1 is a float name: ",
            True,
        ),
        (
            "module 'a' has no attribute 'x'",
            "module 'b._a' has no attribute 'x'.\nIt was removed in 2.0.",
            True,
        ),
        (
            "cannot import 'x' (/opt/a/lib/python3.8/x.py)",
            "cannot import 'x' (/mnt/b/python3.10/y/x.py)",
            True,
        ),
        ("object at 0x7f00a is closed", "object at 0x55bb1 is closed", True),
        ("Widgets cannot not be made directly.", "Widgets cannot be made directly.", True),
        ("", "", True),
        ("module 'a' has no attribute 'float'", "module 'a' has no attribute 'float128'", False),
        ("No module named 'a'", "No module named 'b'", False),
        (
            "CUDA error: out of memory\nThe same long advice.",
            "CUDA error: bad ordinal\nThe same long advice.",
            False,
        ),
        ("Caught in worker 0.\nKeyError: 'a'", "Caught in worker 0.\nValueError: bad shape", False),
        ("the cache is stale", "", False),
    ],
)
def test_wording_may_drift_but_not_the_subject(one, other, same):
    assert same_failure(raised(one), raised(other)) == same


def test_a_renamed_class_needs_the_whole_message():
    assert same_failure(
        raised("invalid device ordinal given"), raised("invalid device ordinal given", "NewError")
    )
    assert not same_failure(raised("bad value"), raised("bad value", "TypeError"))


def test_an_assertion_is_known_by_its_line():
    def asserted(message, line):
        return raised(message, "AssertionError", asserted_at=f"repro.py:{line}")

    assert same_failure(asserted("got ['a']", 3), asserted("got nothing at all", 3))
    assert not same_failure(asserted("", 3), asserted("", 4))


def test_crashes_differ_by_signal_and_exits_by_status():
    segfault = Failure("signal", "last words", signal="SIGSEGV")
    assert same_failure(segfault, Failure("signal", "others", signal="SIGSEGV"))
    assert not same_failure(segfault, Failure("signal", "last words", signal="SIGABRT"))
    assert not same_failure(segfault, Failure("timeout", "last words"))
    assert not same_failure(Failure("exit", "", status=1), Failure("exit", "", status=2))


messages = st.lists(st.sampled_from(["no", "such", "'a'", "'b'", "0x1f", "/a/b/c", "\n", ":"])).map(" ".join)


@given(messages, messages)
def test_it_is_reflexive_and_symmetric(one, other):
    assert same_failure(raised(one), raised(one))
    assert same_failure(raised(one), raised(other)) == same_failure(raised(other), raised(one))
