"""`repro issue` from end to end, over a loopback index."""

import json
import subprocess

import pytest

from repro_matrix import session as session
from repro_matrix.backends.base import PrepareOptions
from repro_matrix.backends.choose import open_backend
from repro_matrix.backends.docker.backend import DockerBackend
from repro_matrix.errors import BrokenError
from repro_matrix.monitor import Monitor
from repro_matrix.store.store import Store
from support.cli import DOCKER, LOCAL, PYTHON, x86_only
from support.cuda import TINY_FRAMEWORK
from support.index import LocalIndex

SITE = f"/home/me/venv/lib/python{PYTHON}/site-packages"
SCRIPT = "import zzapp\nzzapp.go()"
ERROR = "AttributeError: module 'zzdep' has no attribute 'old'"


def report(words="", script=SCRIPT, error=ERROR, line=99):
    frame = f'  File "{SITE}/zzapp.py", line {line}, in go\n    zzdep.old()'
    traceback = f"Traceback (most recent call last):\n{frame}\n{error}" if error else ""
    return f"# It broke: ../../up\n\n{words}\n\n```\n{script}\n```\n\n```\n{traceback}\n```\n"


@pytest.fixture(scope="module")
def releases():
    """zzapp calls zzdep.old from 1.1 on, a line lower in each release. zzdep 2.0 removes it."""
    index = LocalIndex()
    index.serves_ranges = True
    for minor, month in enumerate(["01", "02", "03"]):
        code = "import zzdep\n" + "\n" * minor + "def go():\n    " + ("zzdep.old()" if minor else "pass")
        index.add("zzapp", f"1.{minor}.0", f"2023-{month}-10", ["zzdep"], code=code)
    index.add("zzdep", "1.0.0", "2023-01-01", code="def old(): pass")
    index.add("zzdep", "1.1.0", "2023-04-01", code="def old(): pass")
    index.add("zzdep", "2.0.0", "2023-06-01")
    index.add("zzdep", "2.1.0", "2023-07-01")
    index.add("zzstrict", "1.0.0", "2023-01-01", ["zzapp", "zzdep<2"], code="from zzapp import go")
    index.add("zzquiet", "1.0.0", "2023-01-01", ["zzdep"], code="import zzdep\nFINE = hasattr(zzdep, 'old')")
    index.add("zzoptional", "1.0.0", "2023-01-01", code="import zzapp")
    index.add("zzbystander", "1.0.0", "2023-01-01")
    yield index
    index.close()


@pytest.fixture
def issue(repro, releases):
    repro.env |= releases.as_default()

    def run(text, *flags, date="2023-08-01", runtime=LOCAL, **options):
        repro.write("report.md", text)
        return repro("issue", "report.md", "--date", date, *flags, *runtime, **options)

    return run


def facts(run):
    return {f["name"]: (f["value"], f["source"], f["instead"]) for f in run.data["facts"]}


@pytest.mark.docker
def test_a_clash_is_blamed_on_the_later_release_and_saved_as_a_project(repro, issue):
    listing = "zzapp==1.2.0\nzzbystander==1.0.0\nzzonly-on-my-system==3.1"

    run = issue(report(listing), "--bisect", "--save", "kept", runtime=DOCKER)

    assert (run.status, run.data["verdict"]) == (0, "reproduced")
    assert {n: v for n, v in run.data["environment"]["packages"].items() if "zz" in n} == {
        "zzapp": "1.2.0",
        "zzdep": "2.1.0",
    }
    assert [run.data["culprit"][key] for key in ("package", "before", "after")] == ["zzdep", "1.1.0", "2.0.0"]
    assert run.data["remedy"] == {"zzdep": "1.1.0"}
    assert run.text.index("zzdep 2.1.0") < run.text.index("install reported")
    kept = repro.folder / "kept"
    assert (kept / "reply.md").read_text() == run.data["markdown"]
    assert (kept / "cases/it-broke-up/repro.py").read_text() == SCRIPT + "\n"
    lock = (kept / "matrix.lock").read_text()
    again = repro("run", "-f", "kept", *LOCAL)
    assert {cell: r["verdict"] for cell, r in again.by_cell.items()} == {
        "reported/cpu": "reproduced",
        "passing/cpu": "passed",
    }
    assert (kept / "matrix.lock").read_text() == lock
    assert "is not empty" in issue(report(), "--save", "kept").error


@pytest.mark.network
def test_a_culprit_that_nothing_names_is_found_by_the_date(issue):
    text = f"Python {PYTHON}\n\nimport zzquiet\nassert zzquiet.FINE\n"
    run = issue(text, "--bisect")
    assert (run.data["culprit"]["package"], run.data["culprit"]["after"]) == ("zzdep", "2.0.0")


@pytest.mark.network
def test_a_stated_healthy_version_is_never_swapped_for_a_failing_one(issue):
    run = issue(report("I have zzapp 1.2.0 and zzdep 1.1.0."))
    assert (run.status, run.data["verdict"], run.data["culprit"]) == (1, "not-reproduced", None)
    assert {attempt["environment"]["packages"]["zzdep"] for attempt in run.data["attempts"]} == {"1.1.0"}


@pytest.mark.network
def test_another_error_is_different(issue):
    run = issue(report("zzapp 1.2.0 and zzdep 2.0.0", error=ERROR.replace("old", "other")))
    assert (run.status, run.data["verdict"]) == (1, "different")
    assert "'old'" in run.data["failure"]["message"]


@pytest.mark.network
def test_versions_that_pip_left_in_conflict_are_forced(repro, issue):
    text = report("zzstrict==1.0.0\nzzdep==2.0.0", "import zzstrict\nzzstrict.go()")
    assert issue(text, "--save", "kept").data["verdict"] == "reproduced"
    assert repro("run", "-f", "kept", "--upgrade", *LOCAL).only["verdict"] == "reproduced"


@pytest.mark.network
def test_an_ambiguous_report_is_tried_each_way_and_a_missing_package_is_added(issue):
    text = report("zzdep 1.1.0 or maybe zzdep 2.0.0", "import zzoptional\nzzoptional.zzapp.go()")
    run = issue(text)
    assert [attempt["verdict"] for attempt in run.data["attempts"]] == ["not-reproduced", "reproduced"]


def test_a_dry_run_reads_line_numbers_and_needs_no_engine(issue, tmp_path):
    nowhere = {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}
    run = issue(report("zzdep 1.5.0 here", line=5), "--dry-run", runtime=(), env=nowhere)
    assert (run.status, run.data["verdict"], run.data["attempts"]) == (0, None, [])
    assert facts(run)["zzapp"] == ("1.1.0", "inferred", None)
    assert facts(run)["python"] == (PYTHON, "inferred", None)
    assert facts(run)["device"] == ("cpu", "assumed", None)

    gone = issue(report("zzapp 1.1.7"), "--dry-run")
    assert facts(gone)["zzapp"] == ("1.1.7", "stated", "1.1.0")


@pytest.mark.network
@pytest.mark.parametrize(
    ("text", "asked"),
    [
        (report(script=""), "a short script"),
        (report(error=""), "the whole traceback"),
        (report(script="import zzprivate"), "needs `zzprivate`"),
        (report(script="import zzapp\nopen('data.csv')"), "create a small file"),
        (report(script="import zzapp\nzzapp.go(<yours>)"), "is not valid Python"),
        ("It hangs:\n\nimport time\ntime.sleep(999)", "only waits"),
    ],
    ids=["script", "failure", "module", "file", "line", "idle"],
)
def test_what_is_missing_is_asked_for(issue, text, asked):
    run = issue(f"{text}\nPython {PYTHON}", *["--timeout", "2"] * ("hangs" in text))
    assert (run.status, run.data["verdict"]) == (3, "incomplete")
    assert asked in run.data["questions"][0]


@pytest.mark.network
def test_a_report_on_standard_input_takes_a_script(repro, issue):
    repro.write("mine.py", SCRIPT)
    flags = ("--script", "mine.py", "--date", "2023-08-01", "--json", "-", *LOCAL)
    with repro.start("issue", "-", *flags, stdin=subprocess.PIPE) as process:
        stdout, _ = process.communicate(report(script=""))
    assert json.loads(stdout)["verdict"] == "reproduced"


@pytest.mark.docker
def test_the_check_has_no_network_unless_asked(issue, releases):
    script = f"import zzapp, urllib.request\nurllib.request.urlopen('{releases.url}/zzapp/')\nzzapp.go()"
    text = report("zzapp==1.2.0\nzzdep==2.1.0", script)
    assert issue(text, runtime=DOCKER).data["failure"]["type"] == "URLError"
    assert issue(text, "--network", runtime=DOCKER).data["verdict"] == "reproduced"


def test_without_an_engine_it_does_not_fall_back_to_a_plain_process(monkeypatch, tmp_path):
    monkeypatch.setattr(DockerBackend, "is_configured", lambda: False)  # the machine's own is left alone
    with pytest.raises(BrokenError, match="only in a container"):
        open_backend("auto", Store(tmp_path, Monitor()), PrepareOptions(trusted=False))


@pytest.mark.network
@x86_only
def test_a_gpu_report_runs_on_the_emulator(repro, issue):
    script = f"{TINY_FRAMEWORK}\nraise OSError(f'cuda sees {{count()}} devices')"
    text = f"Python {PYTHON}, two GPUs of CUDA capability sm_61\n\nOSError: cuda sees 2 devices"
    repro.write("mine.py", script)
    run = issue(text, "--script", "mine.py", "--save", "kept", env={"CUDA_VISIBLE_DEVICES": ""})
    assert (run.data["verdict"], run.data["environment"]["device"]["name"]) == ("reproduced", "reported-gpu")
    assert run.data["failure"]["message"] == "cuda sees 2 devices"
    assert "emulated GPU" in run.data["markdown"]
    again = repro("run", "-f", "kept", *LOCAL).only
    assert (again["verdict"], again["device"]["count"], again["device"]["emulated"]) == (
        "reproduced",
        2,
        True,
    )


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--date", "26/05/2022"), "is not a date"),
        (("--script", "none.py"), "none.py: cannot be read"),
        (("--dry-run", "--bisect"), "Drop one"),
        (("--runtime", "host"), "Use docker or local"),
    ],
)
def test_bad_flags(issue, flags, said):
    run = issue(report(), *flags, runtime=())
    assert run.status == 2
    assert said in run.error


def test_json_is_never_written_over_the_report(repro):
    path = repro.write("report.md", report())
    with repro.start("issue", "report.md", "--dry-run", "--json=./report.md") as process:
        assert "has another use" in process.communicate()[1]
    assert path.read_text() == report()
