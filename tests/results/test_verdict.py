import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro_matrix.results.observation import Failure, Observation
from repro_matrix.results.signature import Signature
from repro_matrix.results.verdict import Verdict, exit_status, judge

KEY_ERROR = Failure("exception", "no  such\nkey", "KeyError", "builtins")
ABORT = Failure("signal", "", signal="SIGABRT")
NO_GL = Failure("exception", "libGL.so.1: cannot open shared object file: No such file", "ImportError")


def seen(**fields):
    return Observation("case", "check", **fields)


@pytest.mark.parametrize(
    ("observation", "expected", "verdict"),
    [
        (seen(), [], "passed"),
        (seen(), [Signature(type="KeyError")], "fixed"),
        (seen(failure=KEY_ERROR), [], "regressed"),
        (seen(failure=KEY_ERROR), [Signature(type="KeyError", message="no such key")], "reproduced"),
        (seen(failure=KEY_ERROR), [Signature(type="builtins.KeyError", pattern="^no")], "reproduced"),
        (seen(failure=KEY_ERROR), [Signature(type="other.KeyError")], "changed"),
        (seen(failure=KEY_ERROR), [Signature(type="LookupError")], "changed"),
        (seen(failure=KEY_ERROR, output="printed"), [Signature(message="printed")], "changed"),
        (seen(failure=KEY_ERROR, xfail=True), [Signature(type="ValueError")], "changed"),
        (seen(failure=ABORT, output="HIP error"), [Signature(signal="SIGABRT", message="HIP")], "reproduced"),
        (seen(failure=ABORT), [Signature(signal="SIGSEGV"), Signature(kind="timeout")], "changed"),
        (seen(failure=NO_GL), [], "broken"),
        (seen(failure=NO_GL), [Signature(type="ImportError")], "reproduced"),
        (seen(skipped=""), [Signature(type="KeyError")], "skipped"),
    ],
)
def test_verdicts(observation, expected, verdict):
    assert judge(observation, expected)[0] == verdict


def test_a_missing_library_names_its_debian_package():
    assert "libgl1" in judge(seen(failure=NO_GL), [])[1]


signatures = st.lists(
    st.builds(Signature, type=st.sampled_from([None, "KeyError"]), message=st.none() | st.text())
)
observations = st.builds(
    seen,
    failure=st.sampled_from([None, KEY_ERROR, ABORT]),
    skipped=st.none() | st.text(),
    problem=st.none() | st.text(min_size=1),
    xfail=st.booleans(),
)


@given(observations, signatures)
def test_green_needs_evidence_and_all_else_has_a_reason(observation, expected):
    verdict, reason = judge(observation, expected)
    ran = observation.problem is None and observation.skipped is None
    if verdict is Verdict.PASSED:
        assert (ran, observation.failure, expected) == (True, None, [])
    else:
        assert reason
    if verdict is Verdict.REPRODUCED:
        assert ran
        assert observation.failure


@given(st.lists(st.sampled_from(Verdict)), st.booleans())
def test_exit_status(verdicts, strict):
    names = set(verdicts)
    if names & {"regressed", "fixed", "changed", "flaky"}:
        wanted = 1
    elif names & {"passed", "reproduced"} and not names & {"broken", "inconclusive"}:
        wanted = 3 if strict and "skipped" in names else 0
    else:
        wanted = 3
    assert exit_status(verdicts, strict=strict) == wanted
