"""From a report's text to the versions that are tried, and to the doubts about them."""

from datetime import UTC, datetime

import pytest

from repro_matrix.issue.text.inference import infer
from repro_matrix.monitor import Monitor
from repro_matrix.packages.index import Index
from repro_matrix.packages.network import Indexes
from repro_matrix.system.machine import host_platform
from support.index import LocalIndex
from support.reports import reading_of

SCRIPT = "```\nimport zzframe\nimport zzlearn\nassert zzlearn.fit(zzframe)\n```\n"


@pytest.fixture(scope="module")
def releases():
    index = LocalIndex()
    index.serves_ranges = True
    for version, date in [("1.0", "2020-01-01"), ("1.1.0", "2023-03-01"), ("2.0.0", "2023-04-01")]:
        index.add("zzframe", version, date)
    for version, date in [("0.9.0", "2022-01-01"), ("1.0", "2023-01-01"), ("1.1.0", "2023-05-01")]:
        index.add("zzlearn", version, date)
    index.add("zzlate", "2.0.0", "2024-01-01")
    index.add("zztool", "1.0", "2023-01-01", scripts=["zztool-run", "zzother"])
    yield index
    index.close()


@pytest.fixture
def inferred(releases, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", releases.url)
    index = Index(Indexes.expand((), "the test"), Monitor())

    def run(words, script=SCRIPT, provided=()):
        date = datetime(2023, 6, 1, tzinfo=UTC)
        return infer(reading_of(f"{words}\n\n{script}"), date, index, host_platform(), provided)

    return run


@pytest.mark.parametrize(
    ("words", "needed"),
    [
        ("It fails.", {"zzframe": "*", "zzlearn": "*"}),
        ("I moved to the new release (1.0).", {"zzframe": "*", "zzlearn": "1.0"}),
        ("It used to work with ZZlearn=0.9\n\nZZlearn= 1.1", {"zzframe": "*", "zzlearn": "1.1.0"}),
        ("### Version\n\n2.0.0", {"zzframe": "2.0.0", "zzlearn": "*"}),
        ("I have the shiny 2.0.0 here.", {"zzframe": "2.0.0", "zzlearn": "*"}),
        ("# Wrong (1.1.0)\nzzframe==1.1.0", {"zzframe": "1.1.0", "zzlearn": "*"}),
        ("It gave 3 on zzlearn 0.9.0.\n\nzzlearn==1.1.0", {"zzframe": "*", "zzlearn": "1.1.0"}),
        ("zzlearn 0.9.0 (fine), 1.1.0 (wrong). I use Windows.", {"zzframe": "*", "zzlearn": "1.1.0"}),
    ],
)
def test_a_clear_report_leaves_no_doubt(inferred, words, needed):
    inference = inferred(words)
    assert (inference.guesses[0].needed, inference.doubts) == (needed, [])


@pytest.mark.parametrize(
    ("words", "doubt"),
    [
        ("It worked with zzlearn 1.1.0.", "says only that zzlearn 1.1.0 works"),
        ("This works:\n\nzzlearn==1.0", "says only that zzlearn 1.0 works"),
        ("I saw zzlearn 1.1.0 somewhere.\n\nzzlearn==0.9.0", "gives both 0.9.0 and 1.1.0 for zzlearn"),
        ("It is version 1.1.0.", "version of zzlearn, but may be that of zzframe"),
        ("It is version 7.7.7.", "zzlearn, which has no such release"),
        ("# Crash on Windows\nzzlearn==1.0", "ties the failure to Windows"),
        ("# Crash\nIt only happens on macOS, with zzlearn 1.0.", "ties the failure to macOS"),
        ("# It fails on Linux aarch64\nzzlearn==1.0", "ties the failure to aarch64"),
        ("zzlearn==1.0+36.ge1dabf3", "is a development build"),
        ("Python 2.7\nzzlearn==1.0", "Python 2 cannot be run"),
        ("I see this on current main.", "unreleased code"),
    ],
)
def test_an_unclear_report_is_in_doubt(inferred, words, doubt):
    (found,) = inferred(words).doubts
    assert doubt in found


def test_what_a_repository_provides_is_not_asked_of_the_index(inferred):
    script = "```\nimport zzframe, zzlearn, zz_own, utils\nassert zzlearn.fit(zzframe)\n```\n"
    inference = inferred("zzlearn==1.0", script, provided=["zzlearn", "zz_own", "utils"])
    assert (inference.guesses[0].versions, inference.questions) == ({"zzframe": "*"}, [])


@pytest.mark.parametrize(
    ("text", "provided", "needed"),
    [
        ("$ python -m zzlearn.cli --help\n\nzzlearn==1.0\nzzframe==2.0.0", [], {"zzlearn": "1.0"}),
        ("$ zztool-run --fast", [], {"zztool": "*"}),
        ("$ zzother --fast\n\nzzframe==2.0.0\nzztool==1.0", [], {"zztool": "1.0"}),
        ("$ zzframe --fast", [], {}),
        ("$ zztool-run --fast", ["zztool"], {}),
        ("$ python -m zzlearn", ["zzlearn"], {}),
        ("$ python -m json.tool", [], {}),
    ],
)
def test_a_command_names_its_package(inferred, text, provided, needed):
    inference = inferred(f"{text}\n\nValueError: it broke", script="", provided=provided)
    assert (inference.guesses[0].needed, inference.questions) == (needed, [])


def test_a_later_release_that_stands_in_gets_the_rest_of_its_own_time(inferred):
    script = "```\nimport zzlate\nassert zzlate.go()\n```\n"
    first = inferred("zzlate==1.0.0", script).guesses[0]
    assert (first.needed, first.as_of) == ({"zzlate": "2.0.0"}, None)
    assert inferred("zzlearn==1.0").guesses[0].as_of.startswith("2023-06-01")
