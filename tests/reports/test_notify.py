"""`repro notify` against a local server."""

from contextlib import closing
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from repro_matrix.errors import BrokenError, ConfigError
from repro_matrix.results.documents import dumps, run_document
from repro_matrix.results.observation import Failure
from repro_matrix.results.run_result import without_results
from repro_matrix.workflows.notify import notify
from support.github_issues import LocalIssues
from support.runs import failed, record, report

GREEN = report(record("a", "passed"))


def red(message, check="a"):
    return replace(failed(check), failure=Failure("exception", message, "ValueError"))


@pytest.fixture
def github(monkeypatch):
    with closing(LocalIssues()) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def night(github, tmp_path):
    def night(run):
        (tmp_path / "results.json").write_text(dumps(run_document(run)))
        return notify(tmp_path / "results.json", "repro-matrix").action

    return night


def test_one_issue_hears_of_each_change_and_of_nothing_else(github, night):
    strangers = dict(github.add(body="<!-- repro-matrix: abc -->"))
    maintainers = dict(github.add(body="about the nightly", labels=["repro-matrix"]))
    nights = [
        (GREEN, "none"),
        (report(red("bad at 0x7f00aa11")), "opened"),
        (report(red("bad at 0x7f00bb22")), "none"),
        (report(red("worse")), "updated"),
        (GREEN, "closed"),
        (GREEN, "none"),
        (without_results("shard 2/2 is missing"), "reopened"),
    ]
    assert [night(run) for run, _ in nights] == [action for _, action in nights]

    *others, issue = github.issues
    assert others == [strangers, maintainers]
    assert (issue["state"], len(issue["said"])) == ("open", 3)
    assert "worse" in issue["said"][0]
    assert "shard 2/2 is missing" in issue["body"]

    issue["state"] = "closed"  # by someone who does not want to hear it again
    assert night(nights[-1][0]) == "none"


def test_a_long_report_fits_and_a_checks_words_mention_nobody(github, night):
    message = "\n".join(["``` @someone " + "x" * 380] * 12)
    assert night(report(*(red(f"{number} {message}", f"t{number}") for number in range(20)))) == "opened"
    prose = [token.content for token in MarkdownIt().parse(github.issues[0]["body"]) if token.type != "fence"]
    assert "cut short" in " ".join(prose)
    assert "@someone" not in " ".join(prose)


def test_a_change_that_could_not_be_told_is_told_the_next_night(github, night):
    night(report(red("bad")))
    github.refusals["POST"] = 403
    with pytest.raises(BrokenError, match="issues: write"):
        night(report(red("worse")))
    github.refusals.clear()
    assert night(report(red("worse"))) == "updated"


@pytest.mark.parametrize("name", ["GITHUB_REPOSITORY", "GITHUB_TOKEN"])
def test_a_variable_that_is_wrong_is_named_but_not_shown(night, monkeypatch, name):
    monkeypatch.setenv(name, "secret words")
    with pytest.raises(ConfigError, match=name) as raised:
        night(GREEN)
    assert "secret" not in str(raised.value)
