"""What `repro issue --save` keeps of a command, a wrong value or a warning, run again by `repro run`."""

import pytest
import yaml

from support.cli import LOCAL
from support.offline import offline_variables

LIBRARY = """
import warnings
def total(numbers): return sum(numbers) - {lost}
def check(): {check}
"""
FILES = """
`rows.txt`
```
2 3
```
`pkg/adding.py`
```
import zzlib
def add(path): return zzlib.total(map(int, open(path).read().split()))
```
`repro.py`
```
import sys
from pkg.adding import add
print(add(sys.argv[1]))
```
```
$ python repro.py rows.txt
4
```
It should be 5.
"""
WARNING = (
    "```\nimport zzlib\nzzlib.check()\n```\nWhy this warning?\n```\na.py:2: UserWarning: 3 odd rows\n```\n"
)


@pytest.fixture
def save(repro, index, tmp_path):
    """Gives the verdict of a report, its saved settings, and the verdicts of a run of those."""
    repro.env |= offline_variables(tmp_path / "channel", index)
    index.add("zzlib", "1.0.0", "2024-01-01", code=LIBRARY.format(lost=0, check="pass"))
    index.add(
        "zzlib", "2.0.0", "2024-02-01", code=LIBRARY.format(lost=1, check="warnings.warn('3 odd rows')")
    )

    def run(text):
        repro.write("report.md", f"# Bug\n{text}")
        verdict = repro("issue", "report.md", "--save", str(tmp_path / "kept"), *LOCAL).data["verdict"]
        settings = yaml.safe_load((tmp_path / "kept/cases/bug/case.yaml").read_text())
        again = repro("run", "-f", str(tmp_path / "kept"), *LOCAL)
        return verdict, settings, [result["verdict"] for result in again.data["results"]]

    return run


def test_a_command_with_its_files_and_its_wrong_value_is_kept(save):
    verdict, settings, again = save(f"{FILES}\nzzlib==2.0.0")
    assert (verdict, again) == ("reproduced", ["reproduced"])
    assert settings["commands"] == {"reported": "python repro.py rows.txt"}
    assert settings["checks"]["reported"]["never_prints"] == ["4"]


def test_the_right_value_is_kept_where_the_bug_is_absent(save):
    verdict, settings, again = save(f"{FILES}\nzzlib==1.0.0")
    assert (verdict, again) == ("not-reproduced", ["passed"])
    assert settings["checks"] == {"reported": {"prints": ["5"]}}


def test_a_warning_is_kept(save):
    verdict, settings, again = save(f"{WARNING}\nzzlib==2.0.0")
    assert (verdict, again) == ("reproduced", ["reproduced"])
    assert settings["checks"]["repro.py"]["warnings"] == [{"type": "UserWarning", "message": "odd rows"}]
