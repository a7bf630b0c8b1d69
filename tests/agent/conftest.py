import sys

import pytest

from repro_matrix.backends.job import Assignment, observation_from, run_agent
from repro_matrix.backends.prepared import BackendFeatures
from repro_matrix.backends.process import ProcessEnvironment
from repro_matrix.devices.setup import without_gpus
from repro_matrix.monitor import Monitor
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.device import Device
from repro_matrix.spec.discovery import find_cases
from repro_matrix.spec.request import python_request


@pytest.fixture
def observed(repro):
    """Runs the project's case `c` on this Python, and gives what the agent saw, by test or file."""

    def observe(*, warm=True):
        work = [Assignment(case, warm=warm) for case in find_cases({repro.folder / "c": "here"})]
        events = run_agent(
            ProcessEnvironment(python=sys.executable, features=BackendFeatures(), monitor=Monitor()),
            Environment("e", python_request("auto", "here")),
            without_gpus(Device("cpu", "cpu"), ()),
            work,
        )
        seen = [observation_from("c", e["check"], e["outcome"]) for e in events if "check" in e]
        found = {observation.check.split("::", 1)[-1]: observation for observation in seen}
        assert len(found) == len(seen), "a check has more than one result"
        return found

    return observe
