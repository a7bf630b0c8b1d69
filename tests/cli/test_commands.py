import contextlib
import json
import os
import platform
import pty
import shlex

import pytest

from support.cli import HOST, LOCAL, ROOT


@pytest.fixture
def project(repro):
    repro.write(
        "matrix.yaml", "environments: {e: {devices: [cpu, cpu-x2]}}\nprofiles: {quick: {device: cpu}}"
    )
    repro.write("cases/fine/repro.py")
    repro.write("bug.py", "import os\ndef test_it(): assert False")
    repro.write(
        "cases/my bug/test_a.py",
        """
        import os, pytest
        def test_control(): pass
        @pytest.mark.parametrize("text", ["a b", "[red]"])
        def test_bug(text):
            assert text == "a b" or os.environ["REPRO_DEVICE"] == "cpu", "\\x1b[2J[bold]it broke"
        """,
    )
    return repro


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--profile", "quik"], "Did you mean 'quick'?"),
        (["run", "--cell", "e/gpu"], "--cell 'e/gpu' matches no cell. Did you mean 'e/cpu'?"),
        (["plan", "--case", "fin"], "--case 'fin' matches no case. Did you mean 'fine'?"),
        (["run", "--check", "test_nothing"], "--check 'test_nothing' matches no check."),
        (["run", "--check", "test_bug[c]", *HOST], "--check 'test_bug[c]' matches no check."),
        (["run", "-f", "other.yaml"], "other.yaml: no such file."),
        (["run", "--jobs", "0"], "--jobs"),
        (["run", "--no-such-flag"], "--no-such-flag"),
        (["run", "--runtime", "lxc"], "lxc"),
        (["run", "--runtime", "local", "--interpreter", "python3"], "--interpreter is for --runtime host"),
        (["run", "--interpreter", "gone"], "no such program"),
        (["build", "--runtime", "host"], "installs nothing"),
        (["try", "gone.py"], "'gone.py' does not exist"),
        (["try", "cases/fine", "--with=--index-url=x"], "is not a"),
        (["try", "cases/fine", "--device", "gpu"], "unknown device 'gpu'. A real GPU is 'cuda'"),
        (["try", "bug.py"], "bug.py: defines tests and calls none"),
        (["try", "cases/fine", "--environment", "f"], "no such environment"),
        pytest.param(
            ["try", "cases/fine", "--with", "numpy==1.16.7", *LOCAL],
            "nearest releases that do: 1.16.5, 1.16.6, 1.17.0",
            marks=pytest.mark.network,
        ),
    ],
)
def test_a_mistake_exits_2_with_one_message(project, arguments, message):
    run = project(*arguments)
    assert run.status == 2
    assert message in run.error
    assert run.text.count(run.error) == 1


def test_json_is_never_written_over_the_matrix(project):
    before = (project.folder / "matrix.yaml").read_text()
    with project.start("run", *HOST, "--json", "matrix.yaml") as process:
        assert "has another use" in process.communicate()[1]
    assert (process.returncode, (project.folder / "matrix.yaml").read_text()) == (2, before)


def test_the_report_leads_with_the_surprise_and_its_command_reruns_it_alone(project):
    with project.start("run", *HOST, "--json", "out/results.json") as process:
        report, progress = process.communicate(timeout=600)

    assert process.returncode == 1
    lines = report.splitlines()
    assert lines[0] == "REGRESSED  my bug  test_a.py::test_bug[[red]]  on e/cpu-x2"
    assert "AssertionError: [bold]it broke" in report
    assert "\x1b" not in report + progress
    assert report.index("my bug ", 20) < report.index("fine ")
    assert lines[-1].startswith("Some checks did not go as expected: 1 regressed, 7 passed in 2 cells (host")
    fields = {line.split()[0]: line[11:] for line in lines if line.startswith(("  log ", "  rerun "))}
    assert "in test_bug" in (project.folder / fields["log"]).read_text()
    again = project(*shlex.split(fields["rerun"])[1:]).only
    assert (again["cell"], again["check"], again["verdict"]) == (
        "e/cpu-x2",
        "test_a.py::test_bug[[red]]",
        "regressed",
    )
    results = json.loads((project.folder / "out/results.json").read_text())["results"]
    assert len({result["log"] for result in results}) == 8


def test_a_case_that_no_cell_suits_is_named(project):
    project.write("cases/my bug/case.yaml", "needs: {packages: {misspelt: '*'}}")
    assert "no chosen cell meets the `needs` of: my bug\n" in project("run", *HOST).text


def test_a_terminal_gets_progress_bars(project):
    ours, theirs = pty.openpty()
    env = {"TERM": "xterm", "TTY_INTERACTIVE": "1"}
    with project.start("run", "--case", "fine", *HOST, stdout=theirs, stderr=theirs, env=env) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert process.returncode == 0
    assert "━".encode() in shown
    assert b"2/2 cells" in shown


def test_plan_needs_no_engine_and_quick_is_eight_cells(repro, tmp_path):
    run = repro("plan", "-f", ROOT, "--profile", "quick", env={"DOCKER_HOST": f"unix://{tmp_path}/none.sock"})
    paddle = next(cell for cell in run.data["cells"] if cell["id"] == "paddle/cpu-x2")
    assert len(run.data["cells"]) == (8 if platform.machine() == "x86_64" else 9)
    assert (paddle["environment"], paddle["python"], paddle["packages"]) == (
        "paddle",
        "3.7",
        {"paddlepaddle": "1.8.5"},
    )
    assert paddle["device"] == {"name": "cpu-x2", "kind": "cpu", "count": 2, "emulated": False}


@pytest.mark.docker
def test_doctor_finds_the_engine(repro):
    run = repro("doctor")
    findings = {finding["name"]: finding for finding in run.data["findings"]}
    assert (run.status, findings["runtime"]["detail"].split()[0]) == (0, "docker")
    assert "3.11" in findings["conda-forge"]["detail"]
