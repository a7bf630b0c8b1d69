"""Real bisects, over a loopback index. Each script decides from the version how to behave."""

import shlex
import signal
import sys
import textwrap
import threading
from pathlib import Path

import pytest

from support.cli import DOCKER, LOCAL, PYTHON, x86_only
from support.cuda import TINY_FRAMEWORK
from support.engine import containers_of, default_base, docker
from support.index import LocalIndex

pytestmark = pytest.mark.network

PRELUDE = "import os, sys, zzframe\nV = float(zzframe.VERSION[:3])\n"


@pytest.fixture(scope="module")
def releases():
    """zzframe 1.0 to 1.5, a month apart. 1.3 is yanked, and its dependency moves just before 1.4."""
    index = LocalIndex()
    for minor in range(6):
        index.add("zzframe", f"1.{minor}", f"2023-0{minor + 2}-10", ["zzdep"], yanked=minor == 3)
    index.add("zzframe", "1.5.dev1", "2023-07-01", ["zzdep"])
    index.add("zzdep", "1", "2023-01-01")
    index.add("zzdep", "2", "2023-06-01")
    yield index
    index.close()


@pytest.fixture
def bisect(repro, releases):
    def run(code, *flags, runtime=LOCAL):
        repro.write("bug.py", PRELUDE + textwrap.dedent(code))
        where = ("--package", "zzframe", "--python", PYTHON, "--index", releases.url)
        return repro("bisect", "bug.py", *where, *flags, *runtime)

    return run


def found(run):
    return [(b["change"], b["before"], b["after"], b["untested"]) for b in run.data["boundaries"]]


def outcomes(run):
    return {probe["version"]: probe["outcome"] for probe in run.data["probes"]}


@pytest.mark.docker
def test_it_finds_a_yanked_release_in_docker_and_leaves_nothing(repro, bisect):
    code = "if V >= 1.3: raise KeyError(f'AddV{int(V * 10)} at {hex(id(V))} ``` in {zzframe.__file__}')"
    code = f"print(open('/proc/self/mountinfo').read())\n{code}"

    run = bisect(code, "--good", "1.0", "--bad", "1.5", runtime=DOCKER)

    assert (run.status, found(run)) == (0, [("broke", "1.2", "1.3", [])])
    (boundary,) = run.data["boundaries"]
    assert (boundary["confirmed"], boundary["culprit"]) == (True, "zzframe")
    text = run.data["markdown"]
    assert "| 1.3 (yanked) | 2023-05-10 | 3.11." in text
    assert "````text\nKeyError" in text
    (replay,) = (line for line in text.splitlines() if line.endswith("# fails"))
    assert repro(*shlex.split(replay, comments=True)[1:], *LOCAL).only["failure"]["type"] == "KeyError"
    assert "build try" not in run.text
    log = next(probe["log"] for probe in run.data["probes"] if probe["outcome"] == "bad")
    folder = Path(log).read_text().split("/probes/")[1].split()[0]
    assert folder not in docker(
        "run", "--rm", "--pull=never", "-v", "repro-matrix-store:/s", default_base(), "ls", "/s/probes"
    )


@pytest.mark.docker
@pytest.mark.parametrize("python", [PYTHON, pytest.param("3.6", marks=x86_only)])
def test_later_probes_have_bytecode_unless_it_would_hide_a_warning(repro, index, python):
    for major in range(1, 6):
        index.add("zzwarn", f"{major}", f"2023-0{major}-10", code=r"'\d'" * (major >= 4))
    repro.write(
        "bug.py",
        """
        import os, warnings
        warnings.simplefilter("error")
        import zzwarn
        print(zzwarn.VERSION, "compiled:", os.path.exists(zzwarn.__cached__))
        """,
    )
    where = ("--package", "zzwarn", "--python", python, "--index", index.url)

    run = repro("bisect", "bug.py", *where, "--good", "1", "--bad", "5", *DOCKER)

    assert (found(run), run.data["boundaries"][0]["confirmed"]) == ([("broke", "3", "4", [])], True)
    logs = {probe["version"]: Path(probe["log"]).read_text() for probe in run.data["probes"]}
    assert "1 compiled: False" in logs["1"]
    assert "3 compiled: True" in logs["3"]


def test_other_failures_and_skips_leave_a_range(bisect):
    code = """
        if V == 1.2: raise TypeError("something else")
        if V == 1.3: sys.exit(125)
        if V > 1.3: os.abort()
    """
    run = bisect(code, "--good", "1.0", "--bad", "1.5")
    assert (run.status, found(run)) == (3, [("broke", "1.1", "1.4", ["1.2", "1.3"])])
    assert "another failure: TypeError: something else" in run.data["markdown"]


def test_a_fix_is_found_from_one_end_past_a_check_that_always_fails(repro, releases):
    repro.write("c/test_a.py", PRELUDE + "def test_always(): assert False\ndef test_bug(): assert V >= 1.2")
    repro.write("c/case.yaml", "checks: {'*::test_bug': {expect: [fails: {type: AssertionError}]}}")
    repro.matrix(e=f"packages: {{zzframe: [1.0, 1.5]}}, index: ['{releases.url}']")
    run = repro("bisect", "c", "--package", "zzframe", "--environment", "e", "--bad", "1.1", *LOCAL)
    assert (run.status, found(run)) == (0, [("fixed", "1.1", "1.2", [])])


def test_a_scan_finds_a_window_between_ends_that_both_pass(bisect):
    code = "assert not (V == 1.2 or 'dev' in zzframe.VERSION)"
    plain = bisect(code, "--good", "1.0", "--bad", "1.5")
    assert (plain.status, found(plain)) == (1, [])
    assert "Both ends, zzframe 1.0 and 1.5, pass" in plain.text

    scan = bisect(code, "--scan")
    assert found(scan) == [("broke", "1.1", "1.2", []), ("fixed", "1.2", "1.3", [])]
    assert len(outcomes(scan)) == 6


def test_probes_bear_their_cache_being_emptied_under_them(repro, bisect):
    tiny = "import repro_matrix.packages.install as t; t.CACHE_BUDGET = 0; import repro_matrix.__main__"
    repro.program = [sys.executable, "-c", tiny]
    run = bisect("assert V < 1.1  # with no cache", "--good", "1.0", "--bad", "1.2", "--jobs", "2")
    assert outcomes(run) == {"1.0": "good", "1.1": "bad", "1.2": "bad"}


def test_pre_releases_count_on_request(bisect):
    run = bisect("assert V < 1.5", "--good", "1.4", "--bad", "1.5", "--pre")
    assert found(run) == [("broke", "1.4", "1.5.dev1", [])]


def test_a_dependency_that_moved_with_it_gets_the_blame(bisect):
    run = bisect("import zzdep\nassert zzdep.VERSION == '1'", "--good", "1.3", "--bad", "1.4")
    (boundary,) = run.data["boundaries"]
    assert boundary["culprit"] == "zzdep"
    assert {"package": "zzdep", "before": "1", "after": "2"} in boundary["moved"]
    assert "**zzdep** (1 to 2), not in zzframe" in run.data["markdown"]


def test_match_joins_two_messages_of_one_bug(bisect):
    code = "if V >= 1.1: raise ValueError('first wording' if V < 1.2 else 'said anew')"
    run = bisect(code, "--good", "1.0", "--bad", "1.2", "--match", "said anew", "--match", "first w.*g")
    assert found(run) == [("broke", "1.0", "1.1", [])]


def test_a_flaky_failure_is_not_confirmed_and_repeats_give_its_rate(bisect, tmp_path):
    code = f"""
        if V >= 1.1:
            with open({str(tmp_path / "runs")!r}, "a") as file:
                file.write("x")
                assert file.tell() % 3 != 1
    """
    once = bisect(code, "--good", "1.0", "--bad", "1.1")
    assert (once.status, once.data["boundaries"][0]["confirmed"]) == (3, False)
    assert "use --repeat" in once.data["markdown"]
    kept = {p["version"]: Path(p["log"]).with_suffix(".json").exists() for p in once.data["probes"]}
    assert kept == {"1.0": True, "1.1": False}

    repeated = bisect(code, "--good", "1.0", "--bad", "1.1", "--repeat", "3")
    assert (repeated.status, repeated.data["boundaries"][0]["confirmed"]) == (0, True)
    assert {(p["version"], p["failures"], p["runs"]) for p in repeated.data["probes"]} == {
        ("1.0", 0, 3),
        ("1.1", 1, 3),
    }


@pytest.mark.parametrize(
    ("code", "flags", "status", "words"),
    [
        (
            "import absent",
            ("--good", "1.0", "--bad", "1.5"),
            1,
            "Both ends, 1.0 and 1.5, fail in the same way",
        ),
        ("undefined", ("--bad", "1.1"), 1, "The cause may lie in the check itself"),
        ("assert V > 1.2", ("--good", "1.0", "--bad", "1.5"), 1, "Use --good 1.5 --bad 1.0"),
        ("assert V < 1.2", ("--bad", "1.5", "--match", "absent"), 1, "fails, but not as --match says"),
        ("sys.exit(125)", ("--bad", "1.5"), 3, "could not be tested"),
        ("", ("--package", "zz-no-such-package-anywhere"), 2, "no index has a package named"),
        ("", ("--good", "1.2.5"), 2, "The nearest that are: 1.1, 1.2, 1.3, 1.4"),
        ("", ("--good", "1.0", "--bad", "1.0.0"), 2, "both name 1.0"),
        ("", ("--with", "zzframe==1.0"), 2, "would hold it still"),
        ("", ("--bad", "1.0", "--with", "zzdep==9"), 2, "zzdep 9 does not exist"),
    ],
)
def test_where_there_is_no_boundary_it_says_why(bisect, code, flags, status, words):
    run = bisect(code, *flags)
    assert (run.status, run.data.get("boundaries", [])) == (status, [])
    assert words in run.text
    assert status == 2 or run.data["markdown"].startswith("No boundary.\n\n```text\n")


@pytest.mark.docker
def test_an_interrupted_bisect_resumes(repro, index):
    for version in range(1, 4):
        index.add("zzframe", f"{version}.0", f"2023-0{version}-10")
    index.files["running"] = b""
    running, release = threading.Event(), threading.Event()
    index.on_download = lambda name: name == "running" and (running.set(), release.wait(120))
    wait = f"if V == 2: import urllib.request; urllib.request.urlopen('http://{index.address}/files/running')"
    repro.write("bug.py", f"{PRELUDE}{wait}\nassert V < 2")
    repro.matrix(e=f"index: ['{index.url}'], network: true")
    command = (
        "bisect",
        "bug.py",
        "--package",
        "zzframe",
        "--environment",
        "e",
        "--good",
        "1",
        "--bad",
        "3",
        *DOCKER,
    )
    with repro.start(*command) as process:
        try:
            assert running.wait(900)
            process.send_signal(signal.SIGINT)
            process.communicate(timeout=100)
        finally:
            release.set()
            process.kill()
    assert (process.returncode, containers_of(process)) == (130, [])

    run = repro(*command)

    assert found(run) == [("broke", "1.0", "2.0", [])]
    search = run.text.partition("confirm ")[0]
    assert [line for line in search.splitlines() if line.startswith("run ") and line.endswith("...")] == [
        "run e/zzframe-2.0/cpu ..."
    ]


def test_the_interpreter_can_be_bisected(repro):
    repro.write("bug.py", "import tomllib")
    run = repro("bisect", "bug.py", "--package", "python", "--bad", "3.10", "--good", "3.11", *LOCAL)
    assert (run.status, found(run)) == (0, [("fixed", "3.10", "3.11", [])])


def test_a_boundary_that_came_with_the_python_says_so(repro, index):
    index.add("zzframe", "1.0", "2023-01-10")  # each gets the Python of its time: 3.10, then 3.11
    index.add("zzframe", "2.0", "2023-09-10")
    repro.write("bug.py", "import sys\nassert sys.version_info < (3, 11)")
    run = repro("bisect", "bug.py", "--package", "zzframe", "--index", index.url, "--bad", "2.0", *LOCAL)
    (boundary,) = run.data["boundaries"]
    assert (boundary["confirmed"], boundary["culprit"]) == (False, "python")


@x86_only
def test_on_an_emulated_gpu_an_invented_value_is_unknown(repro, bisect):
    repro.write("tiny.py", TINY_FRAMEWORK)
    code = """
        import tiny
        if V == 1.1: tiny.computed()
        if V >= 1.2: tiny.allocate(2**40)
    """
    run = bisect(code, "--good", "1.0", "--bad", "1.2", "--device", "emulated")
    assert outcomes(run) == {"1.0": "good", "1.1": "unknown", "1.2": "bad"}
    assert "an emulated GPU" in run.data["markdown"]


def test_a_real_package_gets_its_dates_and_a_link(repro):
    repro.write("bug.py", "from packaging.version import LegacyVersion")
    run = repro(
        "bisect",
        "bug.py",
        "--package",
        "packaging",
        "--good",
        "21.2",
        "--bad",
        "23.0",
        "--python",
        PYTHON,
        *LOCAL,
    )
    assert found(run) == [("broke", "21.3", "22.0", [])]
    assert "| 22.0 | 2022-12-07 |" in run.data["markdown"]
    assert run.data["boundaries"][0]["link"] == "https://github.com/pypa/packaging/releases"
