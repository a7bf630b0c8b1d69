"""Tests, once, that torch loads in an environment whose NVIDIA libraries are placeholders."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from repro_matrix.backends.base import Backend
from repro_matrix.backends.job import observation_from, run_agent
from repro_matrix.backends.prepared import PreparedEnvironment
from repro_matrix.devices.setup import without_gpus
from repro_matrix.errors import BrokenError
from repro_matrix.packages.small.choice import SmallLock
from repro_matrix.spec.cell import Environment, Limits
from repro_matrix.spec.device import Device
from repro_matrix.store.store import content_key
from repro_matrix.system.files import write_whole

SCRIPT = "import torch\ntorch.__config__.show()\ntorch.cuda.is_available()\n"


def _run(prepared: PreparedEnvironment, environment: Environment) -> str:
    setup = replace(without_gpus(Device("cpu", "cpu"), ()), probe=SCRIPT)
    roomy = replace(environment, limits=Limits())  # its own may suit only checks that never import torch
    with closing(run_agent(prepared, roomy, setup, ())) as events:
        for event in events:
            if event["event"] == "probed":
                failure = observation_from("", "", event["outcome"]).failure
                if failure and failure.kind in ("timeout", "oom"):
                    raise BrokenError(f"torch could not be imported: {failure}")
                return " ".join(str(failure).split())[:300] if failure else ""
    raise BrokenError("the agent stopped before it had imported torch")


def trouble_without_libraries(
    backend: Backend, environment: Environment, lock: SmallLock, prepare: Callable[[], PreparedEnvironment]
) -> str:
    """How torch fails to load, or nothing. `prepare` is not called if the answer is known."""
    if not backend.trusted:  # what a stranger's code says of itself stays out of the store
        return _run(prepare(), environment)
    key = content_key(backend.name, lock.contents, environment.apt, environment.env, SCRIPT)
    record = backend.store.folder("emulator") / f"self-test-{key}"
    with backend.store.exclusive(str(record)):
        if not record.exists():
            write_whole(record, _run(prepare(), environment).encode())
        return record.read_text(encoding="utf-8")
