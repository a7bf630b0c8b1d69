import sys
import textwrap

import pytest

from repro_matrix.backends.base import PrepareOptions
from repro_matrix.backends.host import HostBackend
from repro_matrix.monitor import Monitor
from repro_matrix.packages.locker import GivenLocks
from repro_matrix.search.probes import Prober, ProbeRequest
from repro_matrix.search.shrink import judge
from repro_matrix.search.shrink.shrinker import Shrinker, ShrinkOptions
from repro_matrix.session import Session
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.device import Device
from repro_matrix.spec.discovery import find_cases
from repro_matrix.spec.request import python_request
from repro_matrix.store.store import Store


@pytest.fixture
def shrink(repro, tmp_path, monkeypatch):
    """Shrinks a script in this process, with the real agent and this Python."""
    monkeypatch.setattr(judge, "STEADY_RUNS", 3)

    def run(source, case_yaml=None, **options):
        script = repro.write("c/repro.py", textwrap.dedent(source))
        target = repro.write("c/case.yaml", case_yaml).parent if case_yaml else script
        store = Store(tmp_path / "home", Monitor())
        backend = HostBackend("host", store, PrepareOptions(interpreter=sys.executable))
        with Session(backend, GivenLocks()) as session:
            prober = Prober(session, Device("cpu", "cpu"), find_cases({target: "here"}))
            request = ProbeRequest(Environment("e", python_request("auto", "here")))
            return Shrinker(prober, request, None, ShrinkOptions(**options)).run()

    return run
