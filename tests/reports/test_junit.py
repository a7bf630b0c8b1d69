from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro_matrix.reports.junit import junit
from repro_matrix.results.verdict import Verdict
from support.runs import MARKUP, NEW, OLD, UNPRINTABLE, failed, record, report, saying, third_night


def parsed(run):
    return ElementTree.fromstring(junit(run).encode())


def test_each_verdict_has_its_element_and_is_counted():
    root = parsed(report(*(record(verdict, verdict) for verdict in Verdict)))

    assert {case.get("name"): [(e.tag, e.get("type")) for e in case] for case in root.iter("testcase")} == {
        "passed": [],
        "reproduced": [("skipped", "pytest.xfail")],
        "skipped": [("skipped", "pytest.skip")],
        **{name: [("failure", name)] for name in ("regressed", "fixed", "changed", "flaky")},
        **{name: [("error", name)] for name in ("inconclusive", "broken")},
    }
    for element in (root, *root):
        assert [int(element.get(n)) for n in ("tests", "failures", "errors", "skipped")] == [9, 4, 2, 2]


def test_a_cell_is_a_suite_and_no_two_results_share_a_name():
    root = parsed(third_night())

    assert [(suite.get("name"), suite.get("tests")) for suite in root] == [(OLD, "4"), (NEW, "4")]
    assert len({(case.get("classname"), case.get("name")) for case in root.iter("testcase")}) == 8


def test_a_failure_has_its_rate_output_log_and_command():
    result = failed("test_a", "one\ntwo", "flaky", runs=5, surprises=2, packages={"lib": "2.0"})

    root = parsed(report(result))

    failure = root.find(".//failure")
    assert failure.get("message") == "flaky in 2 of 5 runs: ValueError: one"
    assert all(text in failure.text for text in ("one\ntwo", result.log, result.rerun))
    assert root.findtext(".//system-out") == result.output
    assert root.find(".//property[@name='package.lib']").get("value") == "2.0"


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (report(record("a"), error="shard 2/3 is missing"), "shard 2/3 is missing"),
        (report(failed("a"), error="shard 2/3 is missing"), "shard 2/3 is missing"),
        (report(), "No check ran"),
        (report(record("a", "skipped")), "No check ran"),
        (report(record("a"), record("b", "skipped"), strict=True), "--strict"),
        (report(record("a"), exit_status=130), "status 130"),
    ],
)
def test_a_run_that_is_no_success_has_an_error(run, message):
    root = parsed(run)

    assert root.get("errors") == "1"
    assert message in root.find(".//error").get("message")


def test_a_skip_beside_a_pass_is_no_error():
    assert parsed(report(record("a"), record("b", "skipped"))).get("errors") == "0"


def test_markup_stays_text():
    root = parsed(saying(MARKUP + UNPRINTABLE))

    assert MARKUP in root.findtext(".//system-out")


@given(st.text(st.characters(exclude_categories=()) | st.sampled_from(UNPRINTABLE + "\ufffe<&]>")))
def test_it_is_well_formed_whatever_was_printed(text):
    assert len(parsed(saying(text)).findall(".//failure")) == 3
