from repro_matrix.results import signature
from repro_matrix.results.matchers import ExpectedFailure, FailureWithText
from repro_matrix.results.observation import Failure, Observation
from repro_matrix.results.verdict import Verdict, judge


def test_a_pattern_that_runs_out_of_time_is_neither_a_match_nor_a_pass(monkeypatch):
    monkeypatch.setattr(signature, "PATTERN_SECONDS", 0.1)
    pattern = "(a+)+$|!"  # it would match in the end
    seen = Observation("c", "repro.py", Failure("exception", "a" * 80 + "!", "ValueError"))
    expected = [signature.Signature(pattern=pattern)]

    verdict, reason = judge(seen, expected)

    assert (verdict, pattern in reason) == (Verdict.BROKEN, True)
    assert not ExpectedFailure(expected).matches(seen)
    assert not FailureWithText([pattern]).matches(seen)
    assert FailureWithText(["(", "a+!"]).matches(seen)
