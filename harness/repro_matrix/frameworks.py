"""The one table of what we know about each framework."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class LogicalCpus:
    """How a framework is given N logical CPU devices. `{n}` stands for N."""

    count: str
    """An expression that asks the imported module how many it sees."""
    env: Mapping[str, str] = field(default_factory=dict)
    after_import: str = ""
    """Code to run as soon as a check has imported the module, where no variable will do."""


@dataclass(frozen=True)
class Gpus:
    """How a framework is asked about GPUs, once its module is imported."""

    built: str
    """An expression: whether this build can use any."""
    count: str
    exercise: str
    """Code that copies to the second GPU and back, then launches a kernel and reads nothing from it."""
    emulated_env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Framework:
    name: str
    module: str
    builds: tuple[str, ...]
    """Other distributions of the same code. A selector on `name` matches these too."""
    gpus: Gpus
    logical_cpus: LogicalCpus | None = None
    cuda_build: tuple[str, str] | None = None
    """The distribution that has CUDA, and the releases for which `name` itself has none."""


_PADDLE = "(paddle.base if hasattr(paddle, 'base') else paddle.fluid)"

FRAMEWORKS = (
    Framework(
        "tensorflow",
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
        Gpus(
            built=(
                "tensorflow.test.is_built_with_cuda()"
                " or getattr(tensorflow.test, 'is_built_with_rocm', bool)()"
            ),
            count="len(tensorflow.config.experimental.list_physical_devices('GPU'))",
            exercise=(
                "tensorflow.compat.v1.enable_eager_execution()\n"
                "with tensorflow.device('/GPU:1'):\n"
                "    there = tensorflow.identity(tensorflow.constant([[1.0, 2.0]]))\n"
                "    assert there.device.endswith('GPU:1') and there.numpy().tolist() == [[1, 2]]\n"
                "    tensorflow.matmul(there + there, there, transpose_b=True)"
            ),
            # It would read guard bytes back after each convolution, find them invented, and give up.
            emulated_env={"TF_DISABLE_RZ_CHECK": "1"},
        ),
        LogicalCpus(
            count="len(tensorflow.config.experimental.list_logical_devices('CPU'))",
            after_import=(
                "config = tensorflow.config.experimental\n"
                "config.set_virtual_device_configuration(config.list_physical_devices('CPU')[0],"
                " [config.VirtualDeviceConfiguration()] * {n})"
            ),
        ),
        cuda_build=("tensorflow-gpu", "<2.1"),
    ),
    Framework(
        "torch",
        "torch",
        ("pytorch", "pytorch-cpu", "pytorch-gpu"),
        Gpus(
            built="torch.version.cuda or getattr(torch.version, 'hip', None)",
            count="torch.cuda.device_count() if torch.cuda.is_available() else 0",
            exercise=(
                "there = torch.tensor([[1.0, 2.0]]).to('cuda:1')\n"
                "assert there.cpu().tolist() == [[1, 2]]\n"
                "(there + there) @ there.t()"
            ),
            # Its values are computed by emulator/adapters/torch.
            emulated_env={"REPRO_EMULATOR_ADAPTERS": "torch"},
        ),
    ),
    Framework(
        "paddlepaddle",
        "paddle",
        ("paddlepaddle-gpu",),
        Gpus(
            built=f"{_PADDLE}.core.is_compiled_with_cuda()",
            count=f"{_PADDLE}.core.get_cuda_device_count()",
            exercise=(
                f"import numpy; base = {_PADDLE}\n"
                "with base.dygraph.guard(base.CUDAPlace(1)):\n"
                "    convert = getattr(paddle, 'to_tensor', None) or base.dygraph.to_variable\n"
                "    there = convert(numpy.array([1, 2], 'float32'))\n"
                "    assert there.numpy().tolist() == [1, 2]\n"
                "    there + there"
            ),
        ),
        LogicalCpus(
            count="len((paddle.static if hasattr(paddle, 'static') else paddle.fluid).cpu_places())",
            env={"CPU_NUM": "{n}"},
        ),
        cuda_build=("paddlepaddle-gpu", ""),
    ),
    Framework(
        "jax",
        "jax",
        (),
        Gpus(
            built="jax.default_backend() == 'gpu'",
            count="jax.device_count()",
            exercise=(
                "there = jax.device_put(1.0, jax.devices()[1])\n"
                "assert float(there) == 1\n"
                "(there + there).block_until_ready()"
            ),
        ),
        LogicalCpus(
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
OPENGL = ("libgl1", "libglu1-mesa")
"""The Debian packages that pyglet loads."""


def needed_to_build(apt: Iterable[str]) -> tuple[str, ...]:
    """These Debian packages, less the libraries that only a running program loads."""
    return tuple(name for name in apt if name not in {*SYSTEM_LIBRARIES.values(), *OPENGL})


def builds_of(name: str) -> tuple[str, ...]:
    """The distribution names that count as `name`, itself first."""
    return next(((f.name, *f.builds) for f in FRAMEWORKS if f.name == name), (name,))


def family_of(name: str) -> str:
    return next((f.name for f in FRAMEWORKS if name in f.builds), name)


def frameworks_among(packages: Iterable[str]) -> list[Framework]:
    families = {family_of(name) for name in packages}
    return [f for f in FRAMEWORKS if f.name in families]


def unloadable_library(text: str) -> str | None:
    """The one of SYSTEM_LIBRARIES that a loader's error names."""
    found = re.search(r"([\w.+-]+\.so[\d.]*)'?: cannot open shared object file", text)
    return found[1] if found and found[1] in SYSTEM_LIBRARIES else None


def missing_system_library(text: str) -> str | None:
    """The remedy for a loader's error, if it names a library that we know."""
    name = unloadable_library(text)
    return name and f"{name} is missing. Add {SYSTEM_LIBRARIES[name]} to the environment's apt list."
