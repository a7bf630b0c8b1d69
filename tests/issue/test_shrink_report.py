"""`repro issue --shrink`."""

import pytest

from support.cli import DOCKER, LOCAL
from support.offline import offline_variables

SCRIPT = """\
```python
import zzmath
sizes = [1, 2]
print("sizes", sizes)
total = zzmath.add(1, 2)
{last}
```
"""
TRACEBACK = """\
```
Traceback (most recent call last):
  File "bug.py", line 5, in <module>
    zzmath.root(total)
AttributeError: module 'zzmath' has no attribute 'root'
```
"""


def shrunk(repro, index, last, seen, runtime):
    index.add("zzmath", "1.0", "2023-01-01", code="def add(a, b): return 40 + a")
    repro.write("report.md", f"With zzmath==1.0:\n\n{SCRIPT.format(last=last)}\n{seen}")
    done = repro("issue", "report.md", "--shrink", "--date", "2024-01-01", *runtime)
    assert (done.status, done.data["verdict"]) == (0, "reproduced")
    assert done.data["shrunk"]["script"].rstrip() in done.data["markdown"]
    return done.data["shrunk"]["script"]


@pytest.mark.docker
def test_the_reply_holds_the_shrunk_script(repro, index):
    repro.env |= index.as_default()
    script = shrunk(repro, index, "zzmath.root(total)", TRACEBACK, DOCKER)
    assert script == "import zzmath\n\nzzmath.root()\n"


def test_a_wrong_value_keeps_its_computation(repro, index, tmp_path):
    repro.env |= offline_variables(tmp_path / "channel", index) | {"REPRO_HOME": str(tmp_path / "home")}
    script = shrunk(repro, index, "print(total)", "Expected 3, got 41.", LOCAL)
    assert script == "import zzmath\n\ntotal = zzmath.add(1, 2)\nprint(total)\n"
