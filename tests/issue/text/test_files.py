import json

import pytest

from repro_matrix.errors import ConfigError
from repro_matrix.issue.text.reading import read
from repro_matrix.issue.text.source import read_report, read_script
from repro_matrix.monitor import Monitor
from support.reports import reading_of, verdict_of

HELPER = "import six\n\ndef load():\n    return six.b(1)\n"
MAIN = "from helper import load\nload()\n"
ERROR = "\nKeyError: 1\n"
NAMINGS = [
    "`{name}`\n```python\n{text}```\n",
    "**{name}**:\n\n```\n{text}```\n",
    "### {name}\n```\n{text}```\n",
    "File: {name}\n```\n{text}```\n",
    "Then create a file called `{name}` with this content:\n```\n{text}```\n",
    "```\n{text}```\nSave this as {name}.\n\n",
    "<details><summary>{name}</summary>\n\n```\n{text}```\n</details>\n",
    '```python title="{name}"\n{text}```\n',
    "```python:{name}\n{text}```\n",
    "```{name}\n{text}```\n",
    "```python\n# {name}\n{text}```\n",
    "```python\n# ---- file: {name} ----\n{text}```\n",
    "```\n$ cat {name}\n{text}```\n",
    "```sh\ncat > {name} <<'EOF'\n{text}EOF\n```\n",
    "```sh\ncat << EOF > {name}\n{text}EOF\n```\n",
    "```\n%%writefile {name}\n{text}```\n",
]


@pytest.mark.parametrize("naming", NAMINGS)
def test_a_fence_may_name_its_file_in_any_usual_way(naming):
    files = {"helper.py": HELPER, "rows.csv": "a,b\n1,2\n", "main.py": MAIN}
    shown = "".join(naming.format(name=name, text=text) for name, text in files.items())
    reading = reading_of(f"{shown}\n$ python main.py rows.csv{ERROR}")
    assert {**reading.files, reading.script.name: reading.script.code} == files
    assert (reading.imported, reading.own_modules) == (["six"], [])


@pytest.mark.parametrize(
    "text",
    [
        f"```\n# helper.py\n{HELPER}\n# main.py\n{MAIN}```",
        f"```\n$ cat helper.py\n{HELPER}$ cat main.py\n{MAIN}$ python main.py\n```",
        f"```\n{MAIN}```\nwhere helper.py is:\n```\n{HELPER}```",
        "helper.py:\n\n"
        + "".join(f"    {line}\n" for line in HELPER.splitlines())
        + f"\nThen:\n```\n{MAIN}```",
    ],
)
def test_the_script_is_the_file_that_no_other_imports(text):
    reading = reading_of(text + ERROR)
    code = [line for line in reading.script.code.splitlines() if line[:1] not in "#"]
    assert (code, reading.files, reading.command) == (MAIN.splitlines(), {"helper.py": HELPER}, None)


def test_a_package_keeps_its_folder():
    text = f"pkg/__init__.py\n```\n```\npkg/helper.py\n```\n{HELPER}```\nRun:\n```\nimport pkg.helper\n```"
    reading = reading_of(text + ERROR)
    assert (set(reading.files), reading.imported) == ({"pkg/__init__.py", "pkg/helper.py"}, ["six"])


def test_data_with_no_name_is_the_one_file_that_the_script_reads():
    text = "My data:\n```csv\na,b\n1,2\n```\n```\nimport pandas\npandas.read_csv('rows.csv')\n```"
    assert reading_of(text + ERROR).files == {"rows.csv": "a,b\n1,2\n"}


@pytest.mark.parametrize(
    "name", ["../up.csv", "/etc/up.csv", "a/../../up.csv", ".hidden/up.csv", "case.yaml"]
)
def test_a_file_cannot_leave_the_cases_folder(name):
    assert not reading_of(f"`{name}`\n```\na,b\n```\n```\nimport six\nopen('{name}')\n```{ERROR}").files


@pytest.mark.parametrize(
    "text",
    [
        "Running `main.py` prints:\n```\nx = 1\n```",
        "The cause is in `pandas/core/frame.py`:\n```\ndef f(self):\n    pass\n```",
        "unused.csv\n```\na,b\n```",
    ],
)
def test_what_is_only_quoted_is_no_file(text):
    assert not reading_of(f"```\nfrom pandas.core import frame\nframe.f()\n```\n{text}{ERROR}").files


def read_in(folder, text, script=None):
    (folder / "report.md").write_text(text)
    return read(read_report(str(folder / "report.md"), Monitor()), script)


def test_named_files_are_taken_from_beside_the_report(tmp_path):
    for name, data in {
        "main.py": MAIN.encode(),
        "helper.py": HELPER.encode(),
        "x.npy": b"\x93\xff",
        "other.py": b"",
    }.items():
        (tmp_path / name).write_bytes(data)
    reading = read_in(tmp_path, f"I run `python main.py --data=x.npy`{ERROR}")
    assert (reading.script.code, set(reading.files)) == (MAIN, {"helper.py", "x.npy"})
    assert reading.files["x.npy"].encode("utf-8", "surrogateescape") == b"\x93\xff"
    assert read_in(tmp_path, f"See the attached main.py.{ERROR}").script.code == MAIN


def test_nothing_hidden_linked_above_or_below_is_taken(tmp_path):
    folder = tmp_path / "report"
    (folder / "sub").mkdir(parents=True)
    for path in (tmp_path / "up.txt", folder / ".env.txt", folder / "sub/in.txt"):
        path.write_text("private")
    (folder / "link.txt").symlink_to(tmp_path / "up.txt")
    names = ["../up.txt", str(tmp_path / "up.txt"), ".env.txt", "sub/in.txt", "link.txt"]
    assert not read_in(folder, f"```\nimport six\nprint({names})\n```{ERROR}").files


def test_a_large_file_beside_the_report_is_refused(tmp_path):
    with (tmp_path / "x.bin").open("wb") as file:
        file.truncate(17 * 2**20)
    with pytest.raises(ConfigError, match=r"x\.bin: .* may hold 16 MiB"):
        read_in(tmp_path, f"$ my-tool x.bin{ERROR}")


def notebook(*cells):
    metadata = {"language_info": {"name": "python", "version": "3.9.7"}}
    return json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4})


def cell(source, *outputs):
    return {"cell_type": "code", "source": source.splitlines(keepends=True), "outputs": outputs}


WRONG_VALUE = notebook(
    cell("!pip install six==1.16.0", {"output_type": "stream", "text": ["Collecting six\n"]}),
    cell("%matplotlib inline\nimport math\n\n%env MODE=fast\n%time x = math.floor(4.5)"),
    cell("%%bash\nls"),
    cell("%%writefile helper.py\nN = 1"),
    cell("import math\nmath.pi;"),
    cell("%%time\nx", {"output_type": "execute_result", "data": {"text/plain": ["4"]}}),
    {"cell_type": "markdown", "source": "That should be 5."},
)


@pytest.mark.parametrize("way", ["as the report", "as the script", "beside the report"])
def test_a_notebook_runs_as_a_script_and_its_outputs_are_evidence(tmp_path, way, capsys, monkeypatch):
    path = tmp_path / "bug.ipynb"
    path.write_text(WRONG_VALUE)
    if way == "as the report":
        reading = read(read_report(str(path), Monitor()))
    elif way == "as the script":
        reading = read_in(tmp_path, "It is off.\n```\nimport other\n```", read_script(str(path)))
    else:
        reading = read_in(tmp_path, "See [bug.ipynb](https://example.org/files/bug.ipynb).")
    monkeypatch.setenv("MODE", "slow")
    exec(reading.script.code + "print(os.environ['MODE'])", {})
    assert capsys.readouterr().out == "4\nfast\n"
    assert [verdict_of(reading, printed) for printed in "45"] == ["reproduced", "not-reproduced"]
    assert {("six", "1.16.0"), ("python", "3.9.7")} <= {(m.name, m.version) for m in reading.mentions}


def notebook_script(folder, *cells):
    (folder / "a.ipynb").write_text(notebook(*cells))
    return read(read_report(str(folder / "a.ipynb"), Monitor())).script


def markdown(text):
    return {"cell_type": "markdown", "source": text}


@pytest.mark.parametrize(
    "cells",
    [
        [cell("import six"), cell("x = 1"), cell("six.b(x)")],
        [cell("import six"), cell("x = [1]"), cell("x.pop()"), cell("x.pop()")],
        [cell("import six\nx = 1"), cell("import os\nos.getcwd()"), cell("six.b(x)")],
        [cell("import six\nx = 1"), markdown("Take bytes instead:"), cell("six.b(x)")],
        [cell("import six\nx = [1]\nx.pop()"), markdown("Again, on 1.16.0:"), cell("x.pop()")],
        [cell("import six\nprint(six.__version__)"), cell("x = 1"), cell("six.b(x)")],
    ],
    ids=["one line each", "repeated", "one stands alone", "after 'instead'", "after a version", "version"],
)
def test_every_cell_of_a_notebook_is_run_in_order(tmp_path, cells):
    failing = cells[-1] | {"outputs": [{"output_type": "error", "ename": "KeyError", "evalue": "1"}]}
    script = notebook_script(tmp_path, *cells[:-1], failing)
    typed = "\n".join("".join(each["source"]) for each in cells if each["cell_type"] == "code")
    assert script.code.split() == typed.split()


def test_a_cell_that_does_not_parse_is_missed_unless_it_was_a_slip(tmp_path):
    slip = {"output_type": "error", "ename": "SyntaxError", "evalue": "invalid syntax"}
    first, last = cell("import six"), cell("six.b(1)")
    assert notebook_script(tmp_path, first, cell("x = $1"), last).cut_at == "x = $1"
    assert not notebook_script(tmp_path, first, cell("x = $1", slip), last).cut_at


def test_a_notebooks_stored_traceback_is_the_symptom(tmp_path):
    lines = [
        "\x1b[31mKeyError\x1b[0m   Traceback (most recent call last)",
        "Cell In[1], line 2\n----> 2 six.b(1)\n",
        "KeyError: 1",
    ]
    (tmp_path / "a.ipynb").write_text(
        notebook(cell("import six\nsix.b(1)", {"output_type": "error", "traceback": lines}))
    )
    reading = read(read_report(str(tmp_path / "a.ipynb"), Monitor()))
    assert (reading.script.code, str(reading.symptoms[0].failure)) == (
        "import six\nsix.b(1)\n",
        "KeyError: 1",
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"cells": [', r":1: is not a notebook"),
        ('{"worksheets": []}', "format 4: cells"),
        ('{"cells": [{"cell_type": "code", "source": 3}]}', r"cells\.0\.source"),
        ("[" * 100_000, "cannot be read"),
        ('{"cells": [], "metadata": {"language_info": {"name": "R"}}}', "Only Python"),
    ],
    ids=["cut", "old", "wrong type", "nested", "another language"],
)
def test_a_broken_notebook_is_refused(tmp_path, text, said):
    (tmp_path / "a.ipynb").write_text(text)
    with pytest.raises(ConfigError, match=rf"a\.ipynb.*{said}"):
        read_report(str(tmp_path / "a.ipynb"), Monitor())
