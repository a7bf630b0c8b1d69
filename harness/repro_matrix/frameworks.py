"""The one table of what we know about each framework."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class LogicalCpus:
    """How a framework is given N logical CPU devices. `{n}` stands for N."""

    module: str
    count: str
    """An expression that asks the imported module how many it sees."""
    env: Mapping[str, str] = field(default_factory=dict)
    after_import: str = ""
    """Code to run as soon as a check has imported the module, where no variable will do."""


@dataclass(frozen=True)
class Framework:
    name: str
    builds: tuple[str, ...]
    """Other distributions of the same code. A selector on `name` matches these too."""
    logical_cpus: LogicalCpus | None = None


FRAMEWORKS = (
    Framework(
        "tensorflow",
        (
            "tensorflow-cpu",
            "tensorflow-gpu",
            "tensorflow-rocm",
            "tensorflow-cpu-aws",
            "tensorflow-aarch64",
            "tensorflow-macos",
            "intel-tensorflow",
            "tf-nightly",
            "tf-nightly-cpu",
        ),
        LogicalCpus(
            "tensorflow",
            count="len(tensorflow.config.experimental.list_logical_devices('CPU'))",
            after_import=(
                "config = tensorflow.config.experimental\n"
                "config.set_virtual_device_configuration(config.list_physical_devices('CPU')[0],"
                " [config.VirtualDeviceConfiguration()] * {n})"
            ),
        ),
    ),
    Framework("torch", ("pytorch", "pytorch-cpu", "pytorch-gpu")),
    Framework(
        "paddlepaddle",
        ("paddlepaddle-gpu",),
        LogicalCpus(
            "paddle",
            count="len((paddle.static if hasattr(paddle, 'static') else paddle.fluid).cpu_places())",
            env={"CPU_NUM": "{n}"},
        ),
    ),
    Framework(
        "jax",
        (),
        LogicalCpus(
            "jax",
            count="jax.device_count('cpu')",
            env={"XLA_FLAGS": "--xla_force_host_platform_device_count={n}"},
        ),
    ),
)

# Libraries that wheels link against without shipping them, and the Debian package of each.
SYSTEM_LIBRARIES = {
    "libGL.so.1": "libgl1",
    "libEGL.so.1": "libegl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libgthread-2.0.so.0": "libglib2.0-0",
    "libSM.so.6": "libsm6",
    "libICE.so.6": "libice6",
    "libX11.so.6": "libx11-6",
    "libXext.so.6": "libxext6",
    "libXrender.so.1": "libxrender1",
    "libxcb.so.1": "libxcb1",
    "libgomp.so.1": "libgomp1",
    "libnuma.so.1": "libnuma1",
    "libsndfile.so": "libsndfile1",
    "libsndfile.so.1": "libsndfile1",
    "libmpi.so.40": "libopenmpi3",
}


def builds_of(name: str) -> tuple[str, ...]:
    """The distribution names that count as `name`, itself first."""
    return next(((f.name, *f.builds) for f in FRAMEWORKS if f.name == name), (name,))


def family_of(name: str) -> str:
    return next((f.name for f in FRAMEWORKS if name in f.builds), name)


def frameworks_among(packages: Iterable[str]) -> list[Framework]:
    families = {family_of(name) for name in packages}
    return [f for f in FRAMEWORKS if f.name in families]


def missing_system_library(text: str) -> str | None:
    """The remedy for a loader's error, if it names a library that we know."""
    found = re.search(r"([\w.+-]+\.so[\d.]*)'?: cannot open shared object file", text)
    if found and found[1] in SYSTEM_LIBRARIES:
        return f"{found[1]} is missing. Add {SYSTEM_LIBRARIES[found[1]]} to the environment's apt list."
    return None
