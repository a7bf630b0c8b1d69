"""The facts about a machine that go into a bundle, and that a replay compares."""

import os
import platform
import re
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from repro_matrix.exports.bundle.manifest import Machine
from repro_matrix.session import Session


def _cpu_model() -> str | None:
    with suppress(OSError):
        if found := re.search(r"(?m)^model name\s*:(.+)", Path("/proc/cpuinfo").read_text(errors="replace")):
            return " ".join(found[1].split())
    return None


def describe_machine(session: Session) -> Machine:
    """Where the checks run. An engine elsewhere does not say what its CPU is."""
    engine = session.engine
    info = engine.info if engine else {}
    return Machine(
        architecture=session.require_runtime(),
        cpu=_cpu_model() if engine is None or engine.is_here else None,
        cores=info.get("NCPU") or os.cpu_count(),
        kernel=info.get("KernelVersion") or platform.release(),
        runtime=session.runtime.name,
        engine=info.get("ServerVersion"),
        tool=version("repro-matrix"),
    )
