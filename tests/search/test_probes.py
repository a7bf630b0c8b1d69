"""Which probes are remembered."""

import sys

import pytest

from repro_matrix.backends.base import PrepareOptions
from repro_matrix.backends.host import HostBackend
from repro_matrix.monitor import Monitor
from repro_matrix.packages.locker import GivenLocks
from repro_matrix.packages.lockfile import Lock
from repro_matrix.search.probes import Prober, ProbeRequest
from repro_matrix.session import Session
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.device import Device
from repro_matrix.spec.discovery import find_cases
from repro_matrix.spec.request import python_request
from repro_matrix.store.store import Store


@pytest.mark.parametrize(
    ("ending", "runs"),
    [("1 / 0", 1), ("time.sleep(600)", 2), ("os.kill(os.getpid(), 9)", 2), ("os.utime(CASE)", 2)],
    ids=["an exception", "a timeout", "a kill", "an edit meanwhile"],
)
def test_a_probe_is_run_again_if_its_outcome_may_be_an_accident(repro, tmp_path, ending, runs):
    case = repro.folder / "c/repro.py"
    repro.write("c/repro.py", f"import os, time\nCASE = {str(case)!r}\n{ending}")
    repro.write("c/case.yaml", "timeout: 0.2" if "sleep" in ending else "{}")
    backend = HostBackend(
        "host", Store(tmp_path / "home", Monitor()), PrepareOptions(interpreter=sys.executable)
    )
    lock = Lock(python="3.11.0", as_of="2024-01-01T00:00:00Z", conda={})
    request, started = ProbeRequest(Environment("e", python_request("auto", "here")), lock), []

    with Session(backend, GivenLocks()) as session:
        prober = Prober(session, Device("cpu", "cpu"), find_cases({case.parent: "here"}))
        for _ in range(2):
            assert prober.probe(request, when_built=lambda: started.append(1)).probe.runs

    assert len(started) == runs
