"""Finds the real GPUs that the caller may use."""

import json
import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from repro_matrix.errors import BrokenError, UnavailableError
from repro_matrix.monitor import Monitor
from repro_matrix.spec.device import Device, DeviceKind
from repro_matrix.system.processes import Completed, run_process


@dataclass(frozen=True)
class GpuAccess:
    """What a container must be given to reach GPUs."""

    nvidia: tuple[str, ...] = ()
    """UUIDs, or `all`."""
    nodes: tuple[str, ...] = ()
    """Device files."""
    groups: tuple[str, ...] = ()


Look = Callable[[Sequence[str], GpuAccess], Completed]
"""Runs a command where the GPUs are."""

VENDORS = {"cuda": "NVIDIA", "rocm": "AMD"}
MEMORY_SLACK = 0.9
"""A card reports less memory than it is sold with."""


KFD = "/dev/kfd"
NVIDIA_SMI = ("nvidia-smi", "--query-gpu=uuid,memory.total,compute_cap,name", "--format=csv,noheader,nounits")
# A line for each AMD GPU whose device files can be opened. $1 is the root of the filesystem.
LIST_AMD_GPUS = r"""
nodes=$1/sys/class/kfd/kfd/topology/nodes
property() { sed -n "s/^$1 //p" "$2/properties" 2>/dev/null; }
[ -w "$1/dev/kfd" ] || exit 0
for node in $(ls "$nodes" | sort -n); do
    render=/dev/dri/renderD$(property drm_render_minor "$nodes/$node")
    [ -w "$1$render" ] || continue
    echo "$render,$(stat -c %g "$1/dev/kfd"),$(stat -c %g "$1$render"),$(property unique_id "$nodes/$node"),\
$(property size_in_bytes "$nodes/$node/mem_banks/0"),$(property gfx_target_version "$nodes/$node")"
done
"""


@dataclass(frozen=True)
class Gpu:
    id: str
    """Unique on this host, and so the name of its lease."""
    name: str
    memory: int
    selector: str
    """What shows it to a plain process, in CUDA_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES."""
    capability: str | None = None
    render_node: str = ""
    groups: tuple[str, ...] = ()
    """The numeric groups that own its device files."""

    def __str__(self) -> str:
        about = [f"{self.memory / 2**30:.0f} GiB", self.capability and f"capability {self.capability}"]
        return f"{self.name} ({', '.join(filter(None, about))})"


def _narrowed(gpus: Sequence[tuple[str, Gpu]], variable: str) -> list[tuple[str, Gpu]]:
    """The variable lists positions, or starts of UUIDs. It counts up to its first invalid entry."""
    if variable not in os.environ:
        return list(gpus)
    chosen: list[tuple[str, Gpu]] = []
    for word in (word.strip().lower() for word in os.environ[variable].split(",")):
        named = [
            (uuid, gpu)
            for position, (uuid, gpu) in enumerate(gpus)
            if word == str(position) or (word.startswith("gpu-") and uuid.lower().startswith(word))
        ]
        if len(named) != 1 or named[0] in chosen:
            break
        chosen += named
    return chosen


def nvidia_groups(look: Look, root: str = "") -> tuple[str, ...]:
    """The groups of the device files that are not open to all. openSUSE and Gentoo keep them to `video`."""
    done = look(["sh", "-c", 'stat -c "%a %g" "$0"/dev/nvidia*', root], GpuAccess(nvidia=("all",)))
    files = re.findall(r"(?m)^\d*\d(\d)(\d) (\d+)$", done.stdout)
    closed = {owner for group, others, owner in files if group == "6" and others != "6"}
    return tuple(sorted(closed))


def gpus_here(kind: DeviceKind, monitor: Monitor) -> list[Gpu]:
    if kind == "rocm":
        return amd_gpus(lambda command, _: run_process(command, monitor))
    # The driver itself applies CUDA_VISIBLE_DEVICES, with its own order and MIG slices.
    script = Path(__file__).with_name("ask_driver.py")
    answer = json.loads(run_process([sys.executable, "-I", str(script)], monitor).require("list GPUs").stdout)
    if "error" in answer:
        raise BrokenError(f"the NVIDIA driver is installed, but {answer['error']}. See `nvidia-smi`.")
    listed = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    groups = nvidia_groups(lambda command, _: run_process(command, monitor)) if answer["gpus"] else ()
    return [
        Gpu(**found, selector=listed[position].strip() if listed[0] else str(position), groups=groups)
        for position, found in enumerate(answer["gpus"])
    ]


def gpus_behind(kind: DeviceKind, look: Look, machine: str) -> list[Gpu]:
    """Those of an engine on another machine, or in a virtual one."""
    if kind == "rocm":
        return [replace(gpu, id=f"{machine}-{gpu.id}") for gpu in amd_gpus(look)]
    done = look(NVIDIA_SMI, GpuAccess(nvidia=("all",)))
    rows = [line.split(", ", 3) for line in done.stdout.splitlines() if line.startswith("GPU-")]
    groups = nvidia_groups(look) if rows else ()
    gpus = [
        (
            uuid,
            Gpu(uuid, name, int(mebibytes) << 20 if mebibytes.isdigit() else 0, uuid, capability, "", groups),
        )
        for uuid, mebibytes, capability, name in rows
    ]
    return [gpu for _, gpu in _narrowed(gpus, "CUDA_VISIBLE_DEVICES")]


def amd_gpus(look: Look, root: str = "") -> list[Gpu]:
    done = look(["sh", "-c", LIST_AMD_GPUS, "sh", root], GpuAccess(nodes=(KFD, "/dev/dri")))
    gpus = []
    for position, line in enumerate(done.stdout.splitlines()):
        node, kfd_group, node_group, unique, memory, target = line.split(",")
        version = int(target or 0)
        name = f"AMD gfx{version // 10000}{version // 100 % 100}{version % 100:x}" if version else "AMD GPU"
        groups = tuple(sorted({kfd_group, node_group}))
        gpu = Gpu(Path(node).name, name, int(memory or 0), str(position), None, node, groups)
        gpus.append((f"GPU-{int(unique or 0):016x}", gpu))
    # HIP's variables count among the devices that the runtime below it leaves.
    gpus = _narrowed(gpus, "ROCR_VISIBLE_DEVICES")
    hip = next(filter(os.environ.get, ("HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")), "CUDA_VISIBLE_DEVICES")
    return [gpu for _, gpu in _narrowed(gpus, hip)]


def fitting_gpus(device: Device, found: Sequence[Gpu]) -> list[Gpu]:
    """Those that would do for this device. Raises UnavailableError if they are too few."""
    fitting = [
        gpu
        for gpu in found
        if gpu.memory >= (device.memory or 0) * MEMORY_SLACK and device.capability in (None, gpu.capability)
    ]
    if len(fitting) < device.count:
        wanted = [
            f"{device.count} {VENDORS[device.kind]} GPU{'s' if device.count > 1 else ''}",
            f"of {device.memory / 2**30:g} GiB or more" if device.memory else "",
            device.capability and f"with capability {device.capability}",
        ]
        seen = f"only these are visible: {', '.join(map(str, found))}" if found else "none is visible"
        raise UnavailableError(f"{device.name} needs {' '.join(filter(None, wanted))}, and {seen}")
    return fitting
