"""What every back end in the table must do, and that a new one needs no edit outside the table."""

import os
import sys
from contextlib import closing

import pytest

from repro_matrix.backends import BACKENDS
from repro_matrix.backends.base import PrepareOptions
from repro_matrix.backends.choose import backend_class, open_backend
from repro_matrix.backends.job import installed_in
from repro_matrix.backends.prepared import Launch
from repro_matrix.errors import BrokenError, ConfigError
from repro_matrix.monitor import Monitor
from repro_matrix.packages.locker import stored_locks
from repro_matrix.session import Session
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.spec.device import find_device
from repro_matrix.spec.request import python_request
from repro_matrix.store.store import Store
from support.cli import PYTHON
from support.fake_backend import REPRO_WITH_FAKE
from support.offline import offline_variables


def marks_of(name):
    features = backend_class(name).features
    return pytest.mark.docker if features.is_container else pytest.mark.network if features.installs else ()


@pytest.fixture(params=[pytest.param(name, marks=marks_of(name)) for name in BACKENDS])
def opened(request, home, monkeypatch):
    """A session on each back end, and an environment that it can provide."""
    monkeypatch.setenv("REPRO_PULL", os.environ.get("REPRO_PULL", "never"))
    installs, store = backend_class(request.param).features.installs, Store(home, Monitor())
    environment = Environment("e", python_request(PYTHON if installs else "auto", "here"))
    backend = open_backend(
        request.param, store, PrepareOptions(interpreter=None if installs else sys.executable)
    )
    with Session(backend, stored_locks([environment], store, needs_pytest=False)) as session:
        yield session, environment


def run(prepared, code, silence=60, **launch):
    with closing(prepared.stream(Launch({"job.py": code.encode()}, **launch), ["job.py"], silence)) as lines:
        return list(lines)


def test_it_runs_the_python_that_it_promised_with_the_files_and_variables_given(opened, monkeypatch):
    session, environment = opened
    monkeypatch.setenv("CALLERS", "own")
    prepared = session.prepare(environment)

    lines = run(prepared, "import os; print(os.environ['GIVEN'], os.getenv('CALLERS'))", env={"GIVEN": "yes"})

    assert lines == [b"yes own" if prepared.features.keeps_variables else b"yes None"]
    assert installed_in(prepared, environment).python == session.contents(environment)[0]
    assert session.prepare(environment) is prepared


def test_a_program_that_fails_or_falls_silent_is_an_error(opened):
    session, environment = opened
    prepared = session.prepare(environment)
    with pytest.raises(BrokenError, match=r"status 1\nmy own words"):
        run(prepared, "raise SystemExit('my own words')")
    with pytest.raises(BrokenError, match="said nothing"):
        run(prepared, "import time; time.sleep(600)", silence=1)


def test_it_hides_this_machines_files_only_if_it_says_so(opened, tmp_path):
    session, environment = opened
    (seen,) = run(session.prepare(environment), f"import os; print(os.path.exists({str(tmp_path)!r}))")
    assert (seen == b"False") == session.backend.features.hides_files


@pytest.mark.parametrize("opened", [pytest.param("docker", marks=pytest.mark.docker)], indirect=True)
def test_a_container_with_no_network_can_look_up_its_own_name(opened):
    session, environment = opened
    code = "import socket; print(socket.gethostbyname(socket.gethostname()))"
    assert run(session.prepare(environment), code) == [b"127.0.0.1"]


def test_its_fingerprint_is_steady_and_tells_devices_apart(opened):
    session, environment = opened
    one, again, other = (
        session.fingerprint(Cell(environment, find_device(n, {}))) for n in ("cpu", "cpu", "cpu-x2")
    )
    assert one == again != other


def test_an_unknown_name_is_an_error(repro, tmp_path):
    with pytest.raises(ConfigError, match="Did you mean 'local'"):
        open_backend("locl", Store(tmp_path, Monitor()), PrepareOptions())
    refused = repro("run", "--runtime", "podman")
    assert (refused.status, "no runtime named 'podman'" in refused.error) == (2, True)


def test_a_back_end_that_is_only_in_the_table_runs_a_matrix_and_a_bisect(repro, index, tmp_path):
    repro.program = REPRO_WITH_FAKE
    repro.env |= offline_variables(tmp_path / "channel", index) | {"REPRO_HOME": str(tmp_path / "home")}
    for number, code in enumerate(["", "", "raise KeyError('gone')"], 1):
        index.add("zzlib", f"{number}.0", f"2023-0{number}-01", code=code)
    repro.write("matrix.yaml", "environments: {e: {packages: {zzlib: [1.0, 3.0]}}}")
    repro.write("cases/c/repro.py", "import zzlib")

    run = repro("run", "--runtime", "fake", "--repeat", "1")
    found = repro(
        "bisect", "cases/c", "--package", "zzlib", "--good", "1.0", "--bad", "3.0", "--runtime", "fake"
    )

    assert [(r["runtime"], r["verdict"]) for r in run.results] == [("fake", "passed"), ("fake", "regressed")]
    (boundary,) = found.data["boundaries"]
    assert (found.status, boundary["before"], boundary["after"], boundary["culprit"]) == (
        0,
        "2.0",
        "3.0",
        "zzlib",
    )
