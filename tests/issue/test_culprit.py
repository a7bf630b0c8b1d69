"""`repro issue --bisect` where nothing is raised or there is no script, and a pass that is in doubt."""

import pytest

from support.cli import LOCAL
from support.offline import offline_variables

GOOD = "def total(): return 13\ndef main(): pass"
BAD = """
import warnings
def total():
    warnings.warn("the names of the columns are lost")
    return 4
def main(): raise ValueError("the tool cannot start")
"""
SCRIPT = "```python\nimport zzlib\nprint(zzlib.total())\n```\n"
REPORTS = {
    "output": f"{SCRIPT}\nExpected 13, got 4.",
    "warning": f"{SCRIPT}\nIt warns:\n```\nbug.py:2: UserWarning: the names of the columns are lost\n```",
    "exception": "```\n$ zzlib --help\nValueError: the tool cannot start\n```",
}


@pytest.fixture
def issue(repro, index, tmp_path):
    repro.env |= offline_variables(tmp_path / "channel", index)
    index.add("zzlib", "1.0.0", "2024-01-01", code=GOOD, scripts=["zzlib"])
    index.add("zzlib", "1.1.0", "2024-02-01", code=BAD, scripts=["zzlib"])

    def run(text, *flags):
        repro.write("report.md", text)
        return repro("issue", "report.md", "--date", "2024-03-01", *flags, *LOCAL)

    return run


@pytest.mark.parametrize("kind", REPORTS)
def test_the_release_is_blamed(issue, kind):
    data = issue(f"I run zzlib 1.1.0.\n\n{REPORTS[kind]}", "--bisect").data

    assert (data["verdict"], data["failure"]["kind"]) == ("reproduced", kind)
    assert [data["culprit"][key] for key in ("before", "after", "confirmed")] == ["1.0.0", "1.1.0", True]
    assert data["remedy"] == {"zzlib": "1.0.0"}


def test_a_pass_is_not_reproduced_only_on_the_version_that_is_said_to_fail(issue):
    clear, healthy, replaced = (
        issue(f"{words}\n\n{REPORTS['output']}")
        for words in ("zzlib==1.0.0", "This works:\n\nzzlib==1.0.0", "zzlib==0.9.0")
    )

    assert clear.data["verdict"] == "not-reproduced"
    assert (healthy.status, healthy.data["verdict"], replaced.data["verdict"]) == (3, *["incomplete"] * 2)
    assert "says only that zzlib 1.0.0 works" in healthy.data["markdown"]
    assert "zzlib 0.9.0 could not be installed" in replaced.data["markdown"]
