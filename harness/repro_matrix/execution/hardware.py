"""Which devices a runtime's machine can provide. Nothing large is downloaded to find out."""

import sys
from collections.abc import Callable
from functools import cache, partial

from repro_matrix.backends.docker.containers import DockerRuntime
from repro_matrix.backends.docker.engine import Engine
from repro_matrix.backends.docker.image_store import ImageWorkshop
from repro_matrix.devices.discovery import Gpu, gpus_behind, gpus_here
from repro_matrix.errors import UnavailableError
from repro_matrix.spec.device import Device, DeviceKind
from repro_matrix.store.store import Store
from repro_matrix.system.machine import host_platform

VENDORS = {"cuda": "NVIDIA", "rocm": "AMD"}
MEMORY_SLACK = 0.9
"""A card reports less memory than it is sold with."""


class Hardware:
    """With no engine, it is this machine's."""

    def __init__(self, store: Store, engine: Engine | None = None) -> None:
        self._store = store
        self._engine = engine
        self.gpus: Callable[[DeviceKind], list[Gpu]] = cache(self._survey)

    def _survey(self, kind: DeviceKind) -> list[Gpu]:
        engine = self._engine
        if engine is None or engine.is_here:
            return gpus_here(kind, self._store.monitor)
        base = ImageWorkshop(engine, self._store).base(None)
        return gpus_behind(kind, partial(DockerRuntime(engine).look, base.tag), engine.info["Name"])

    def require(self, device: Device) -> list[Gpu]:
        """The real GPUs that would do for this device, if it needs any. Raises UnavailableError."""
        if device.emulated:
            platform = DockerRuntime(self._engine).platform if self._engine else host_platform()
            if platform != "linux-x86_64" or not (self._engine or sys.platform == "linux"):
                raise UnavailableError("GPUs can be emulated only on x86-64 Linux")
        if not device.is_real_gpu:
            return []
        found = self.gpus(device.kind)
        fitting = [
            gpu
            for gpu in found
            if gpu.memory >= (device.memory or 0) * MEMORY_SLACK
            and device.capability in (None, gpu.capability)
        ]
        if len(fitting) < device.count:
            wanted = [
                f"{device.count} {VENDORS[device.kind]} GPU{'s' * (device.count > 1)}",
                f"of {device.memory / 2**30:g} GiB or more" if device.memory else "",
                device.capability and f"with capability {device.capability}",
            ]
            seen = f"only these are visible: {', '.join(map(str, found))}" if found else "none is visible"
            raise UnavailableError(f"{device.name} needs {' '.join(filter(None, wanted))}, and {seen}")
        return fitting
