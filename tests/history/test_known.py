"""A failure is known only if it is the same failure."""

import pytest

from repro_matrix.results.likeness import same_failure
from repro_matrix.results.observation import Failure
from support.cli import HOST

TWO_ASSERTS = "a, b = {}\nassert a\nassert b\n"


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        ("raise SystemExit(1)", "raise SystemExit(42)", "failures"),
        (TWO_ASSERTS.format("0, 1"), TWO_ASSERTS.format("1, 0"), "failures"),
        ("a = 0\nassert a\nassert a", "a = 1\nassert a\na = 0\nassert a", "failures"),
        (TWO_ASSERTS.format("0, 1"), "# a line above it\n" + TWO_ASSERTS.format("0, 1"), "known"),
    ],
    ids=["another status", "another assertion", "its twin", "the same assertion, moved"],
)
def test_the_second_night(repro, first, second, kind):
    repro.write("matrix.yaml", "environments: {e: {}}")
    for script in (first, second):
        repro.write("cases/c/repro.py", script)
        news = repro("run", *HOST, "--repeat", "1").data["news"]
    assert [name for name in ("failures", "known") if news[name]] == [kind]


def test_a_field_that_a_stored_failure_lacks_matches_anything():
    assert same_failure(Failure("exit", "exited"), Failure("exit", "exited", status=42))
    stored = Failure("exception", "", "AssertionError")
    assert same_failure(
        stored, Failure("exception", "", "AssertionError", asserted_at="a.py:1", assertion="a")
    )
