import json
import re
from xml.etree import ElementTree

from repro_matrix.results.documents import dumps, run_document
from support.cli import HOST
from support.runs import MARKUP, UNPRINTABLE, saying


def test_a_wide_matrix_is_split_to_fit_and_quiet_rows_are_folded(repro):
    devices = ", ".join(f"cpu-x{n}" for n in range(2, 8))
    repro.write("matrix.yaml", f"environments: {{e: {{devices: [{devices}]}}}}")
    repro.write("cases/c/case.yaml", "isolation: case")
    repro.write(
        "cases/c/test_a.py",
        """
        import os, pytest
        @pytest.mark.parametrize("n", range(40))
        def test_n(n): assert (n, os.environ["REPRO_DEVICE"]) != (39, "cpu-x7")
        """,
    )

    text = repro("run", *HOST, env={"COLUMNS": "60"}).text

    rows = [line for line in text.splitlines() if line.startswith("  test_a.py")]
    assert len(rows) == 2
    assert max(map(len, rows)) <= 60
    assert " ".join(rows).split().count("passed") == 5
    assert rows[0].split()[:2] == ["test_a.py::test_n[39]", "regressed"]
    assert "(39 checks passed wherever they ran)" in text


def test_an_unexpected_timeout_says_where_to_raise_the_deadline(repro):
    repro.write("matrix.yaml", "environments: {e: {limits: {timeout: 0.5}}}")
    repro.write("cases/slow/repro.py", "import time; time.sleep(60)")
    assert "under the environment's `limits`" in repro("run", *HOST, "--repeat", "1").text


def test_a_checks_words_are_no_commands_to_githubs_runner(repro):
    repro.write("bug.py", "raise ValueError('first\\n::error::second ##[group]')")
    text = repro("try", "bug.py", *HOST, env={"GITHUB_ACTIONS": "true"}).text
    assert " : error::second # [group]" in text


def test_hostile_text_in_every_field_steers_neither_the_terminal_nor_the_runner(repro):
    text = f"{MARKUP}{UNPRINTABLE}\x1b]0;title\x07\x9b2J\u202e[bold red]"
    text += "\n ::error::x\r::stop-commands::y ##[group]"
    repro.write("r.json", dumps(run_document(saying(text))))
    flags = ("--json", "-", "--junit", "r.xml", "--markdown", "r.md")

    with repro.start("report", "r.json", *flags, env={"GITHUB_ACTIONS": "true"}) as process:
        document, shown = process.communicate()

    assert (process.returncode, json.loads(document)["results"][0]["reason"]) == (1, text)
    assert "[bold red]" in shown
    assert not re.findall(r"(?m)[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]|^\s*::|##\[", document + shown)
    assert ElementTree.parse(repro.folder / "r.xml").getroot().get("failures") == "3"
