import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro_matrix.errors import ConfigError
from repro_matrix.issue.text.reading import read
from repro_matrix.issue.text.source import read_report
from repro_matrix.monitor import Monitor
from support.reports import reading_of

REPORT = """\
# Café fails with six 1.16.0

```
>>> import six

>>> for n in [1]:
...     six.b(n)
Traceback (most recent call last):
  File "<stdin>", line 2, in <module>
  File "/home/me/lib/python3.9/site-packages/six.py", line 649, in b
    return s.encode("latin-1")
AttributeError: 'int' object has no attribute 'encode'
```

idna==3.4
"""
SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "colours": lambda text: re.sub(r"\w+", lambda word: f"\x1b[1;31m{word[0]}\x1b[0m", text).encode(),
    "quoted": lambda text: re.sub("(?m)^", "> ", text).encode(),
    "quoted with no gap": lambda text: re.sub("(?m)^", ">", text).encode(),
    "quoted twice, tightly": lambda text: (
        re.sub("(?m)^(?=.)", ">> ", text).replace("\n\n", "\n>>\n").encode()
    ),
    "windows": lambda text: re.sub(
        r"/home\S+", lambda path: "C:" + path[0].replace("/", "\\"), text
    ).encode(),
}


def essence(path):
    reading = read(read_report(str(path), Monitor()))
    frames = {name: [replace(f, path=f.installed) for f in group] for name, group in reading.frames.items()}
    said = {(mention.name, mention.version) for mention in reading.mentions}
    return reading.report.title, reading.script.code, reading.symptoms[0].failure, frames, said


@pytest.mark.parametrize("way", SAVED)
def test_it_reads_the_same_however_it_was_saved(tmp_path, way):
    (tmp_path / "plain").write_text(REPORT, encoding="utf-8")
    (tmp_path / "saved").write_bytes(SAVED[way](REPORT))
    assert essence(tmp_path / "saved") == essence(tmp_path / "plain")
    assert essence(tmp_path / "plain")[4] == {("six", "1.16.0"), ("idna", "3.4"), ("python", "3.9.*")}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"x" * (2**20 + 1), "may hold 1 MiB"),
        (b"x\n" * 20_001, "20,000 lines"),
        (b" \n", "is empty"),
        (bytes(range(256)) * 9, "is not text"),
        (REPORT.encode("utf-16-be"), "Save it as plain UTF-8"),
        (REPORT.encode("utf-32"), "Save it as plain UTF-8"),
    ],
    ids=["large", "long", "empty", "binary", "utf-16 with no mark", "utf-32"],
)
def test_what_is_no_report_is_refused(tmp_path, content, said):
    (tmp_path / "r.md").write_bytes(content)
    with pytest.raises(ConfigError, match=rf"r\.md: .*{said}"):
        read_report(str(tmp_path / "r.md"), Monitor())


PIECES = [
    *REPORT.splitlines(),
    "```",
    "pip install ",
    "numpy",
    " 1.2",
    "==",
    "-r ",
    "Version:",
    "(",
    "\0",
    "> ",
    "\n",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=30), st.sampled_from(["", "\n"]))
def test_any_text_gives_only_plain_names_and_versions(pieces, glue):
    reading = reading_of(glue.join(pieces))
    for name in [*reading.imported, *reading.frames, *(m.name for m in reading.mentions if m.name)]:
        assert re.fullmatch(r"[a-z][a-z0-9-]*", name)
    assert all(re.fullmatch(r"[\w.*+<>=!~,]+", mention.version) for mention in reading.mentions)
