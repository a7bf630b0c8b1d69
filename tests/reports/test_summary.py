import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from repro_matrix.reports.summary import summary
from repro_matrix.results.news import Cause, Change, News
from support import runs
from support.runs import MARKUP, NEW, NIGHTS, OLD, UNPRINTABLE, failed, record, report, saying, third_night


def test_it_leads_with_the_new_failure_and_its_release():
    text = summary(third_night())

    order = [
        "## 1 new failure",
        "`test_alias`",
        "**New release: `lib 1.9 → 2.0`**",
        "Also moved: `dep 3.1 → 3.2`",
        "no attribute 'float'",
        f"repro run --cell {NEW} --case api --check test_alias",
        "### Recoveries",
        "### New releases",
        "0.5 became 0.75",
        "<details><summary>1 known failure",
        "long known",
        f"| `{OLD}` | **1** | 3 |",
    ]
    assert sorted(order, key=text.index) == order


def test_a_bisected_cause_takes_the_place_of_the_suspects():
    text = summary(third_night(Cause(runs.DEPENDENCY, "it passes with only this wound back")))

    assert "**Caused by `dep 3.1 → 3.2`**" in text
    assert "New release:" not in text


def test_a_bisect_that_found_nothing_says_why():
    text = summary(third_night(Cause(None, "the old lock fails too")))

    assert "New release:" in text
    assert "found no cause: `the old lock fails too`" in text


def test_what_stopped_a_cell_is_told_once():
    stopped = [record(f"test_{n}", "broken", reason="no such release", cell_failed=True) for n in range(30)]

    text = summary(report(*stopped))

    assert "Broken: 30 results" in text
    assert text.count("no such release") == 1


@pytest.mark.parametrize(
    ("run", "title"),
    [
        (report(record("a"), record("b", "reproduced")), "All as expected"),
        (report(failed("a")), "1 surprise"),
        (report(failed("a"), news=News(NIGHTS[0])), "1 new failure"),
        (
            report(failed("a"), news=News(NIGHTS[0], known=[Change(failed("a"), None)])),
            "No new failures: 1 known failure",
        ),
        (report(record("a"), error="a shard is missing"), "Not a complete run"),
        (report(record("a", "skipped")), "Not a complete run"),
        (report(), "Not a complete run"),
    ],
)
def test_only_a_success_is_titled_as_one(run, title):
    assert summary(run).splitlines()[0] == f"## {title}"


def outline(markdown):
    """All that a renderer makes of it, but for what is in code spans and fences."""
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)
    return re.sub(r"<code[^>]*>[^<]*</code>", "CODE", html)


@given(st.lists(st.sampled_from([MARKUP, *MARKUP.split(" "), *UNPRINTABLE, *"`|\\\n \u2028"]), max_size=6))
def test_nothing_that_a_check_says_gets_out_of_code(pieces):
    assert outline(summary(saying("x" + "".join(pieces)))) == outline(summary(saying("x")))


@pytest.mark.parametrize(
    "make", [lambda: saying(("😀" * 399 + "\n") * 12, cells=9, checks=20), lambda: runs.large(3, 5000)]
)
def test_it_stays_under_githubs_limit_and_says_what_it_left_out(make):
    text = summary(make())

    assert len(text.encode()) < 2**20
    assert "more not shown" in text
    assert "### Cells" in text
