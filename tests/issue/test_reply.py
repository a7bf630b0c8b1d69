"""What `repro issue` says of a real run, with no network."""

import re

from support.cli import LOCAL
from support.offline import offline_variables

REPORT = """
{words}

```python
import zzlib
x = zzlib.go() | [1]
```

```
Traceback (most recent call last):
  File "bug.py", line 2, in <module>
ValueError: it is broken
```
"""


def test_the_heading_and_the_json_say_what_ran_in_place_of_a_stated_version(repro, index, tmp_path):
    repro.env |= offline_variables(tmp_path / "channel", index) | {"GITHUB_ACTIONS": "true"}
    code = "def go(): raise ValueError('it is broken \\x1b]0;title\\x07 ##[group]')"
    index.add("zzlib", "1.7.0", "2024-01-01", code=code)

    def issue(words):
        repro.write("report.md", REPORT.format(words=words))
        return repro("issue", "report.md", *LOCAL)

    other, same = issue("It fails with zzlib 1.5.2. It works with zzlib 1.7.0."), issue("zzlib==1.7")

    assert other.data["substitutions"] == [{"package": "zzlib", "stated": "1.5.2", "ran": "1.7.0"}]
    assert other.data["markdown"].startswith("### Reproduced (with zzlib 1.7.0 in place of `1.5.2`)\n")
    assert (same.status, same.data["substitutions"]) == (0, [])
    assert same.data["markdown"].startswith("### Reproduced\n")
    assert "At the line `x = zzlib.go() | [1]`." in same.data["markdown"]
    assert not re.search(r"\x1b|##\[", same.text)
