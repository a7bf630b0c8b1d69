"""What every back end must do, on real engines. Where one cannot give a guarantee, its results must say so.

Each site runs one matrix once, and most tests look at that run.
"""

import os
import signal
import subprocess
import sys
import time
import uuid
from collections import deque
from contextlib import closing, suppress
from pathlib import Path

import pytest

from repro_matrix.backends.base import PrepareOptions
from repro_matrix.backends.choose import open_backend
from repro_matrix.backends.job import installed_in
from repro_matrix.backends.prepared import Launch
from repro_matrix.errors import BrokenError
from repro_matrix.monitor import Monitor
from repro_matrix.packages.locker import stored_locks
from repro_matrix.session import Session
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.spec.device import find_device
from repro_matrix.spec.request import python_request
from repro_matrix.store.store import Store
from support.cli import PYTHON, Project, log_of
from support.index import LocalIndex
from support.sites import sites

ENDINGS = """
import ctypes, os, subprocess, sys, pytest

def test_passes(): pass
def test_fails(): assert 1 == 2
def test_fails_as_expected(): raise KeyError("known")
def test_skips(): pytest.skip("not here")
def test_segfaults(): ctypes.string_at(0)
def test_aborts(): os.abort()
def test_exits(): os._exit(0)
def test_takes_too_much_memory():
    import time
    kept = b"x" * 2**28
    time.sleep(600)
def test_leaves_a_process():
    command = [sys.executable, "-c", "import time; time.sleep(600)", os.environ["TOKEN"]]
    subprocess.Popen(command, start_new_session=True)
"""
CONDITIONS = """
import getpass, os, resource, socket, sysconfig, pytest

def test_variables():
    assert (os.environ["OWN"], os.environ["OMP_NUM_THREADS"]) == ("$(a) 'b', \\"c\\" é", "1")
    assert os.environ["CUDA_VISIBLE_DEVICES"] == ""
def test_own_folders():
    for folder in (".", os.environ.get("TMPDIR", "/tmp")):
        open(folder + "/new", "w").close()
    assert getpass.getuser() and os.access(os.path.expanduser("~"), os.W_OK)
def test_shared_memory():
    stats = os.statvfs("/dev/shm")
    assert stats.f_blocks * stats.f_frsize >= 300 * 2**20
@pytest.mark.parametrize("name", ["open", "private"])
def test_data(name):
    assert open(f"{os.environ['REPRO_DATA']}/{name}/weights").read() == name

def test_no_variables(): assert not (os.environ.get("HOST_SECRET") or os.environ.get("ftp_proxy"))
def test_no_files(): assert not os.path.exists(os.environ["OUTSIDE"])
def test_other_user(): assert os.getuid() == 10001
def test_no_capabilities(): assert "CapEff:\\t0000000000000000" in open("/proc/self/status").read()
def test_own_name(): assert socket.gethostbyname(socket.gethostname()) == "127.0.0.1"
def test_loopback():
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(("localhost", server.getsockname()[1])).close()
def test_open_files():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    assert soft == hard <= 65536
def test_read_only():
    if not os.path.isdir("/repro/cases"):
        pytest.skip("these would be the machine's own folders")
    for folder in ["/data/open", "/data/private", "/repro/cases/0", sysconfig.get_path("purelib"), "/etc"]:
        assert os.listdir(folder)
        with pytest.raises(OSError):
            open(folder + "/new", "w")
"""
ALWAYS = ["test_variables", "test_own_folders", "test_shared_memory", "test_data[open]", "test_data[private]"]
IN_A_CONTAINER = [
    "test_no_capabilities",
    "test_own_name",
    "test_loopback",
    "test_open_files",
    "test_read_only",
]


@pytest.fixture(scope="module", params=sites())
def site(request, open_site):
    return open_site(request.param)


@pytest.fixture(scope="module")
def project(site, home, tmp_path_factory):
    """Two environments that differ in one small package. The second may use the network."""
    made = Project(tmp_path_factory.mktemp("a projéct, with: marks"), home)
    made.env |= site.env | {"HOST_SECRET": "x", "TOKEN": uuid.uuid4().hex}
    made.write("open/weights", "open")
    made.write("private/weights", "private").chmod(0o600)
    one, two = (
        (f"python: '{PYTHON}', packages: {{six: {version}}}," if site.features.installs else "")
        for version in ("1.16.0", "1.15.0")
    )
    made.write(
        "matrix.yaml",
        f"""
        environments:
          closed: {{{one} limits: {{cpus: 1, shm: 300MiB, memory: 200MiB}},
            data: {{open: open, private: private}},
            env: {{OWN: '$(a) ''b'', "c" é', TOKEN: t{made.env["TOKEN"]}, OUTSIDE: '{made.folder}'}}}}
          online: {{{two} network: true}}
        """,
    )
    for name, text in (("endings", ENDINGS), ("conditions", CONDITIONS)):
        made.write(f"cases/{name}/test_it.py", text)
    known = "checks: {'test_it.py::test_fails_as_expected': {expect: {fails: {type: KeyError}}}}"
    made.write("cases/endings/case.yaml", f"needs: {{environment: closed}}\n{known}")
    made.write("cases/conditions/case.yaml", "needs: {environment: closed}")
    made.write("cases/hang/case.yaml", "needs: {environment: closed}\ntimeout: 2")
    made.write("cases/hang/repro.py", "import time\ntime.sleep(600)")
    with closing(LocalIndex()) as server:
        server.add("zzframe", "1.0", None)
        if site.engine:
            site.engine.reach(server)
        made.write(
            "cases/network/repro.py", f"import urllib.request as r\nr.urlopen('{server.url}/zzframe/')"
        )
        yield made


@pytest.fixture(scope="module")
def run(site, project):
    return project("run", *site.flags, "--repeat", "1", "--jobs", "1")


def of_case(run, case):
    return {r["check"].split("::")[-1]: r for r in run.results if r["case"] == case}


def processes_with(word):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [path.parent.name] if word.encode() in path.read_bytes() else []
    return found


def test_verdicts_crashes_deadlines_and_memory_are_the_same_everywhere(site, run):
    results = of_case(run, "endings") | of_case(run, "hang")
    assert {name: (r["verdict"], (r["failure"] or {}).get("kind")) for name, r in results.items()} == {
        "test_passes": ("passed", None),
        "test_fails": ("regressed", "exception"),
        "test_fails_as_expected": ("reproduced", "exception"),
        "test_skips": ("skipped", None),
        "test_segfaults": ("regressed", "signal"),
        "test_aborts": ("regressed", "signal"),
        "test_exits": ("regressed", "exit"),
        "test_takes_too_much_memory": ("regressed", "oom"),
        "test_leaves_a_process": ("passed", None),
        "repro.py": ("regressed", "timeout"),
    }
    assert "ctypes" in log_of(results["test_segfaults"])
    assert (run.status, {result["runtime"] for result in run.results}) == (1, {site.runtime})


def test_a_check_has_its_variables_and_data_and_in_a_container_no_more(site, run):
    passed = {name for name, result in of_case(run, "conditions").items() if result["verdict"] == "passed"}
    assert passed >= {*ALWAYS, *IN_A_CONTAINER * site.features.is_container}
    assert ("test_no_variables" in passed) != site.features.keeps_variables


def test_each_guarantee_holds_or_the_results_and_doctor_say_that_it_does_not(site, project, run):
    conditions = of_case(run, "conditions")
    network = {r["cell"].split("/")[0]: r["verdict"] for r in run.results if r["case"] == "network"}
    (caveats,) = {tuple(result["caveats"]) for result in run.results}

    assert network["online"] == "passed"
    assert (network["closed"] == "passed") == ("the network is not blocked" in caveats)
    assert (conditions["test_no_files"]["verdict"] != "passed") == (
        "this machine's files are not hidden" in caveats
    )
    assert (conditions["test_other_user"]["verdict"] != "passed") == ("checks run as your user" in caveats)
    assert ("memory is measured, not capped" in caveats) != site.features.limits_memory
    if site.features.is_container:
        findings = {each["name"]: each for each in project("doctor", *site.flags).data["findings"]}
        assert findings["runtime"]["detail"].startswith(site.runtime)
        assert findings["base"]["status"] == "ok"
        assert findings.get("lacks", {"detail": ""})["detail"] == "; ".join(caveats)


def test_the_second_environment_is_its_own_and_shares_the_layers_of_the_first(site, project, run):
    closed, online = (result for result in run.results if result["case"] == "network")
    if site.features.installs:
        assert (closed["packages"]["six"], online["packages"]["six"]) == ("1.16.0", "1.15.0")
    if closed["image"]:
        project("build", *site.flags)
        from_images = project("run", *site.flags, "--case", "conditions", "--check", "*test_read_only")
        assert from_images.only["verdict"] == "passed"
        listing = ("image", "inspect", "--format", "{{range .RootFS.Layers}}{{.}} {{end}}")
        one, two = (site.docker(*listing, result["image"]).split() for result in (closed, online))
        assert (one[:-1] == two[:-1], one[-1] == two[-1]) == (True, False)


def test_nothing_is_left_after_a_run_or_after_ctrl_c(site, project, run, tmp_path):
    token = project.env["TOKEN"]
    assert "left 1 process" in of_case(run, "endings")["test_leaves_a_process"]["reason"]
    assert not processes_with(token)
    project.write("cases/waits/case.yaml", "needs: {environment: closed}")
    project.write(
        "cases/waits/repro.py",
        f"import subprocess\nsubprocess.run(['sh', '-c', 'sleep 600; : {token}'], start_new_session=True)",
    )

    with project.start("run", *site.flags, "--case", "waits", env={"TMPDIR": str(tmp_path)}) as process:
        while not processes_with(token):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=300)

    assert (process.returncode, processes_with(token), list(tmp_path.iterdir())) == (130, [], [])
    if run.results[0]["image"]:
        assert f"-{process.pid}-" not in site.docker("ps", "--all", "--format", "{{.Names}}")


def test_a_shell_has_the_cells_device_and_cases(site, project, run):
    cell = run.results[0]["cell"]
    with project.start("shell", "--cell", cell, *site.flags, stdin=subprocess.PIPE) as process:
        script = "echo $REPRO_DEVICE; touch new && python -m pytest -q endings -k test_passes; exit 7\n"
        stdout, stderr = process.communicate(script, timeout=600)
    assert (process.returncode, stdout.split()[:1], "1 passed" in stdout) == (7, ["cpu"], True), (
        stdout + stderr
    )


def lines_of(prepared, code, silence=120, **launch):
    with closing(prepared.stream(Launch({"job.py": code.encode()}, **launch), ["job.py"], silence)) as lines:
        return list(lines)


def test_an_environment_for_one_probe_runs_programs_and_stops_a_silent_one(site, home, monkeypatch):
    for name, value in {"REPRO_PULL": os.environ.get("REPRO_PULL", "never"), **site.env}.items():
        monkeypatch.setenv(name, value)
    installs, store, token = site.features.installs, Store(home, Monitor()), uuid.uuid4().hex
    environment = Environment("e", python_request(PYTHON if installs else "auto", "here"))
    options = PrepareOptions(lasting=False, interpreter=None if installs else sys.executable)
    locks = stored_locks([environment], store, needs_pytest=False)
    with Session(open_backend(site.runtime, store, options), locks) as session:
        prepared = session.prepare(environment)
        assert session.prepare(environment) is prepared
        assert installed_in(prepared, environment).python == session.contents(environment)[0]
        one, again, other = (
            session.fingerprint(Cell(environment, find_device(name, {}))) for name in ("cpu", "cpu", "cpu-x2")
        )
        assert one == again != other

        orders, heard = deque(), []
        launch = Launch({"job.py": b"print('ready', flush=True); print(input().upper())"}, input=orders)
        for line in prepared.stream(launch, ["job.py"], 120):
            heard.append(line)
            orders.append(b"more\n")
        assert heard == [b"ready", b"MORE"]
        with pytest.raises(BrokenError, match=r"status 1\nmy own words"):
            lines_of(prepared, "raise SystemExit('my own words')")
        with pytest.raises(BrokenError, match="said nothing"):
            lines_of(prepared, f"import os; os.execlp('sh', 'sh', '-c', 'sleep 600; : {token}')", silence=2)
        assert not processes_with(token)
