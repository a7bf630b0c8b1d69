"""Which commit, folder and command a report is about."""

from datetime import UTC, datetime

import pytest

from repro_matrix.errors import ConfigError
from repro_matrix.issue.attempts import judge
from repro_matrix.issue.plan import plan_alone, plan_in_repositories
from repro_matrix.issue.repositories import default_repository, locate, open_all
from repro_matrix.issue.text.reading import read
from repro_matrix.issue.text.report import Post, Report
from repro_matrix.monitor import Monitor
from repro_matrix.packages.index import Index
from repro_matrix.packages.lockfile import Lock
from repro_matrix.packages.network import Indexes
from repro_matrix.results.observation import Frame, Observation
from repro_matrix.search.probes import Probe, Trial
from repro_matrix.store.store import Store
from repro_matrix.system.machine import host_platform
from support.repositories import GitRepository

pytestmark = pytest.mark.tool

TRAIN = "from lib.model import fit\nfit()\n"
MODEL = "def fit():\n    return int('x')\nimport zzdeep\nif fit:\n    import zzoptional\n"
ERROR = "ValueError: invalid literal for int() with base 10: 'x'"


def report(line=3, words="I ran `python train.py`.", root="/home/me/work/app/", outer="train.py", url=""):
    frames = [(outer, 2, "<module>", "fit()"), ("lib/model.py", line, "fit", "return int('x')")]
    shown = "".join(
        f'  File "{root}{path}", line {n}, in {name}\n    {text}\n' for path, n, name, text in frames
    )
    text = f"{words}\n\n```\nTraceback (most recent call last):\n{shown}{ERROR}\n```\n"
    return read(Report.of("report", [Post(text)], url=url))


def day(text):
    return text and datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """The failing line is line 2 in January, 3 from February to April, 9 in May, and 6 on a branch."""
    app = GitRepository(tmp_path_factory.mktemp("history") / "clone")
    commits = {"jan": app.commit("2023-01-10", {"train.py": TRAIN, "lib/model.py": MODEL})}
    app.git("checkout", "--quiet", "-b", "side")
    commits["side"] = app.commit("2023-01-20", {"lib/model.py": "#\n" * 4 + MODEL})
    app.git("checkout", "--quiet", "main")
    commits["feb"] = app.commit("2023-02-10", {"lib/model.py": "#\n" + MODEL})
    commits["mar"] = app.commit("2023-03-10", {"examples/demo/go.py": TRAIN})
    commits["apr"] = app.commit("2023-04-10", {"README": "two"})
    commits["may"] = app.commit("2023-05-10", {"lib/model.py": "#\n" * 7 + MODEL})
    return app.folder, commits


@pytest.fixture
def plan(history, tmp_path, index, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
    lookup, store = Index(Indexes.expand((), ""), Monitor()), Store(tmp_path / "store", Monitor())

    def make(reading, date=None, rev=None, siblings=(), alone=False):
        if alone:
            return plan_alone(reading, day(date), lookup, host_platform())
        first, *others = open_all([str(each) for each in (history[0], *siblings)], store)
        main = locate(first, reading, day(date), rev)
        return plan_in_repositories(reading, main, others, day(date), lookup, host_platform())

    return make


def commits_tried(plan, history):
    names = {commit: name for name, commit in history[1].items()}
    return list(dict.fromkeys(names[guess.repositories[0].rev] for guess in plan.inference.guesses))


@pytest.mark.parametrize(
    ("line", "date", "tried"),
    [
        (2, "2023-06-01", ["jan"]),  # the lines outweigh the date
        (6, None, ["side"]),
        (3, "2023-03-20", ["mar", "feb"]),
        (3, None, ["apr", "feb", "mar"]),
        (3, "2023-01-15", ["feb", "mar", "apr"]),
    ],
)
def test_the_lines_choose_the_commit_and_the_date_breaks_ties(plan, history, line, date, tried):
    made = plan(report(line), date)
    assert commits_tried(made, history) == tried
    assert (made.inference.doubts, made.lacking, made.inference.questions) == ([], [], [])
    assert made.inference.guesses[0].repositories[0].name == "app"
    assert made.imports == ["zzdeep"]


def test_a_file_that_the_reporter_edited_gives_the_nearest_commit_and_a_doubt(plan, history):
    made = plan(report(line=10))
    assert commits_tried(made, history) == ["may"]
    assert "`lib/model.py` are not those of the commit" in made.inference.doubts[0]


def test_a_commit_that_is_given_or_named_is_taken(plan, history):
    named = report(words=f"At commit {history[1]['mar'][:8]}, I ran `python train.py`.")
    assert commits_tried(plan(named), history) == ["mar"]
    assert commits_tried(plan(report(), rev="side"), history) == ["side"]
    with pytest.raises(ConfigError, match=r"--commit: .* has no commit, tag or branch 'absent'"):
        plan(report(), rev="absent")


def test_with_no_frame_the_date_decides_and_with_no_date_a_pass_is_doubted(plan, history):
    reading = read(Report.of("report", [Post(f"I ran `python train.py`:\n\n{ERROR}")]))
    dated, undated = plan(reading, "2023-02-20"), plan(reading)
    assert (commits_tried(dated, history), dated.inference.doubts) == (["feb"], [])
    assert commits_tried(undated, history) == ["may"]
    assert "Which commit" in undated.inference.doubts[0]


@pytest.mark.parametrize(
    ("words", "root", "outer", "folder", "command"),
    [
        (
            "`cd app/examples/demo && python go.py`",
            "/w/app/",
            "examples/demo/go.py",
            "examples/demo",
            "go.py",
        ),
        ("`python go.py`", "/w/app/", "examples/demo/go.py", "examples/demo", "go.py"),
        ("`python /w/app/train.py --in=/w/data/a`", "/w/app/", "train.py", "", "train.py --in=../data/a"),
        ("`python train.py`", "C:\\Users\\me\\app\\", "train.py", "", "train.py"),
    ],
)
def test_the_command_runs_where_it_was_typed(plan, words, root, outer, folder, command):
    made = plan(report(words=f"I ran {words}.", root=root, outer=outer))
    assert (made.folder, made.reading.command.text, made.lacking) == (folder, f"python {command}", [])


def test_a_sibling_is_at_its_commit_of_the_day_in_the_folder_that_the_command_names(plan, tmp_path):
    sibling = GitRepository(tmp_path / "elsewhere" / "clone")
    then = sibling.commit("2023-02-01", {"maps/a.yaml": ""})
    sibling.commit("2023-09-01", {"maps/b.yaml": ""})
    made = plan(report(words="I ran `python train.py ../worlds/maps/a.yaml`."), siblings=[sibling.folder])
    assert [(each.name, each.rev) for each in made.inference.guesses[0].repositories[1:]] == [
        ("worlds", then)
    ]


def test_files_that_only_the_reporter_has_are_named(plan):
    made = plan(report(words="I changed conf/a.json and ran `python train.py`.", outer="mine.py"))
    assert [each.name for each in made.lacking] == ["/home/me/work/app/mine.py", "conf/a.json"]
    for made in (plan(report(words="I ran `python other.py`.")), plan(report(), alone=True)):
        assert [each.kind for each in made.lacking] == ["file"]
        assert any("The command runs" in question for question in made.inference.questions)


def test_a_pass_says_nothing_of_a_report_that_the_project_cannot_be_imported(plan):
    text = "I ran `python train.py`:\n\nModuleNotFoundError: No module named 'lib'"
    assert (
        "How did you install"
        in plan(read(Report.of("report", [Post(text)])), "2023-02-20").inference.doubts[0]
    )


@pytest.mark.parametrize(("function", "verdict"), [("fit", "reproduced"), ("load", "different")])
def test_the_same_message_from_another_function_is_another_failure(plan, function, verdict):
    made = plan(report())
    failure = made.reading.symptoms[0].failure
    seen = Observation("c", "reported", failure, frames=(Frame("lib/model.py", 3, function),))
    trial = Trial(None, Probe([[seen]], Lock(python="3.11.1", as_of="2023-01-01T00:00:00Z", conda={})))
    assert judge(made.inference.guesses[0], trial, made, None).verdict == verdict


def test_an_issue_means_its_own_repository_only_if_the_traceback_may_lie_in_it():
    url = "https://github.com/ada/lib/issues/7"
    assert default_repository(report(url=url)) == "https://github.com/ada/lib.git"
    assert default_repository(report(url=url, root="/venv/lib/python3.9/site-packages/")) is None
    assert default_repository(report()) is None
