"""Gives a built environment its device: nothing, leased GPUs, or the emulator once it has passed a test."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from repro_matrix.backends.job import observation_from, run_agent
from repro_matrix.backends.prepared import PreparedEnvironment
from repro_matrix.devices import probes
from repro_matrix.devices.discovery import Gpu
from repro_matrix.devices.leases import leased
from repro_matrix.devices.setup import DeviceSetup, with_emulator, with_gpus, without_gpus
from repro_matrix.errors import BrokenError, UnavailableError
from repro_matrix.frameworks import frameworks_among
from repro_matrix.results.observation import Observation
from repro_matrix.session import Session
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.spec.device import Device, find_device
from repro_matrix.store.store import content_key
from repro_matrix.system.files import write_whole


@dataclass(frozen=True)
class Equipment:
    device: Device
    """A real GPU's capability is known only now."""
    setup: DeviceSetup
    gpus: Sequence[Gpu] = ()


@contextmanager
def equipped(session: Session, cell: Cell, prepared: PreparedEnvironment) -> Iterator[Equipment]:
    device, packages = cell.device, session.contents(cell.environment)[1]
    if device.is_real_gpu:
        with leased(session.backend.require_device(device), device.count, session.monitor) as gpus:
            setup = with_gpus(device, packages, gpus, container=session.backend.features.renumbers_gpus)
            yield Equipment(replace(device, capability=gpus[0].capability), setup, gpus)
    elif device.emulated:
        emulator = session.emulator()
        if trouble := _emulation_trouble(session, cell.environment, prepared, emulator):
            raise UnavailableError(f"the GPU emulator does not support this environment: {trouble}")
        yield Equipment(device, with_emulator(device, emulator))
    else:
        yield Equipment(device, without_gpus(device, packages))


def _emulation_trouble(
    session: Session, environment: Environment, prepared: PreparedEnvironment, emulator: Path
) -> str | None:
    """What its self-test found, which is kept, so that it runs once an environment."""
    packages = session.contents(environment)[1]
    device = find_device("emulated-x2", {})
    script = probes.exercise_gpus(device, frameworks_among(packages))

    def self_test() -> str | None:
        with session.monitor.step(f"test the GPU emulator in {environment.id}"):
            seen = _probe(prepared, environment, replace(with_emulator(device, emulator), probe=script))
            if seen.failure and seen.failure.kind in ("timeout", "oom"):
                raise BrokenError(f"the GPU emulator's self-test did not finish: {seen.failure}")
            if seen.failure and not _imports_at_all(prepared, environment, packages):
                return None  # no fault of the emulator's, and the checks will show it
        return _trouble_in(seen)

    lock = session.lock_for(environment, device)
    installed = (prepared.python, prepared.info, prepared.project, packages, lock and lock.contents)
    key = content_key(installed, environment.env, emulator.name, script)
    if not session.backend.options.trusted:  # what a stranger's code says of itself stays out of the store
        return session.once(key, self_test)
    record = session.store.folder("emulator") / f"self-test-{key}"
    with session.store.exclusive(str(record)):
        if record.exists():
            return record.read_text(encoding="utf-8")
        if (trouble := self_test()) is not None:
            write_whole(record, trouble.encode())
        return trouble


def _trouble_in(seen: Observation) -> str:
    assert seen.emulation
    if seen.emulation.gaps:
        return f"it calls {', '.join(seen.emulation.gaps[:3])}"
    if seen.failure:
        said = seen.failure.message if seen.failure.type == "AssertionError" else str(seen.failure)
        return " ".join(said.split())[:300] or "its self-test failed"
    return "even a copy reads what no kernel computed" if seen.emulation.reads else ""


def _imports_at_all(prepared: PreparedEnvironment, environment: Environment, packages: Iterable[str]) -> bool:
    script = probes.imports(frameworks_among(packages))
    setup = replace(without_gpus(find_device("cpu", {}), ()), probe=script)
    return not script or not _probe(prepared, environment, setup).failure


def _probe(prepared: PreparedEnvironment, environment: Environment, setup: DeviceSetup) -> Observation:
    with closing(run_agent(prepared, environment, setup, ())) as events:
        for event in events:
            if event["event"] == "probed":
                return observation_from("", "", event["outcome"])
    raise BrokenError("the agent stopped before it had tested the GPU emulator")
