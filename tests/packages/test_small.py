"""Environments without NVIDIA's libraries. A toy torch links against them as the real one does."""

import io
import json
import subprocess
import zipfile
from dataclasses import replace

import pytest

from repro_matrix.errors import ConfigError
from repro_matrix.packages.lockfile import Lock, Package, ProjectLock
from repro_matrix.packages.small.choice import SmallLock, smaller
from repro_matrix.packages.small.placeholders import placeholder_files
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.device import find_device
from repro_matrix.spec.request import python_request
from support.cli import LOCAL, log_of, x86_only
from support.index import wheel
from support.offline import offline_variables

ENVIRONMENT = Environment("e", python_request("3.11", ""))
LIBRARIES = ["nvidia-cublas", "nvidia-cudnn-cu13", "nvidia-cusparselt-cu13"]
TORCH = ["torch", "triton", "cuda-toolkit", "nvidia-cuda-nvrtc", "nvidia-cuda-runtime-cu12", *LIBRARIES]


def lock_of(names, **more):
    packages = dict.fromkeys(names, Package(version="1.0", sha256=["0" * 64]))
    return Lock(python="3.11.0", as_of="2024-01-01T00:00:00Z", conda={}, packages=packages, **more)


def choose(lock, device="cpu", environment=ENVIRONMENT, platform="linux-x86_64"):
    return smaller(lock, environment, find_device(device, {}), platform)


def test_every_device_but_a_real_gpu_shares_one_small_environment():
    lock = lock_of([*TORCH, "numpy", "tensorflow-cpu"])
    small = choose(lock)
    assert (list(small.left_out), set(lock.packages) - set(small.packages)) == (LIBRARIES, set(LIBRARIES))
    assert small.versions(ENVIRONMENT) == lock.versions(ENVIRONMENT)
    assert small.contents != lock.contents
    assert [choose(lock, device) for device in ("emulated-x2", "cuda-none", "cuda")] == [small, small, lock]


@pytest.mark.parametrize(
    "other", ["jax-cuda12-plugin", "cupy-cuda12x", "onnxruntime-gpu", "nvidia-cuda-nvcc"]
)
def test_another_user_of_the_libraries_keeps_them(other):
    assert not isinstance(choose(lock_of([*TORCH, other])), SmallLock)


def test_what_else_keeps_them(monkeypatch):
    lock = lock_of(TORCH)
    kept = [
        choose(lock_of(TORCH[1:])),
        choose(lock_of(TORCH, project=ProjectLock(requires=["NVIDIA_cublas>=1"]))),
        choose(lock, environment=replace(ENVIRONMENT, base="toolkit:1")),
        choose(lock, platform="linux-aarch64"),
    ]
    monkeypatch.setenv("REPRO_SMALL_IMAGES", "never")
    assert not any(isinstance(each, SmallLock) for each in [*kept, choose(lock)])
    monkeypatch.setenv("REPRO_SMALL_IMAGES", "off")
    with pytest.raises(ConfigError, match="'auto' or 'never'"):
        choose(lock)


def test_a_library_that_another_would_have_loaded_still_has_its_functions():
    searched = ["$ORIGIN/../../../../elsewhere/cublas/lib", "$ORIGIN/../../nvidia/cublas/lib"]
    user = {"path": "./torch/lib/a.so", "needed": ["libcublas.so.11"], "searched": searched, "versions": []}
    files = placeholder_files(choose(lock_of(TORCH)), json.dumps([user | {"functions": ["cublasLtMatmul"]}]))
    assert b"\0cublasLtMatmul\0" in files["nvidia/cublas/lib/libcublas.so.11"]


CUDNN = """
long cudnnGetVersion(void) { return 90102; }
int cudnnGetProperty(int which, int *value) { *value = (int[]){9, 1, 2}[which]; return 0; }
int cudnnCreate(void) { return 7; }
"""
LINKED = """
long cudnnGetVersion(void); int cudnnGetProperty(int, int *), cudnnCreate(void);
int version(void) { int patch; cudnnGetProperty(2, &patch); return cudnnGetVersion() * 10 + patch; }
int create(void) { return cudnnCreate(); }
"""
TOY_TORCH = """
import ctypes, os, types
SITE = os.path.dirname(__file__)
linked = ctypes.CDLL(SITE + "/torch.libs/linked.so")
__config__ = types.SimpleNamespace(show=linked.version)
cuda = types.SimpleNamespace(is_available=bool)
"""
CHECKS = {
    "loads.py": "import torch; assert torch.linked.version() == 901022",
    "calls.py": "import torch; assert torch.linked.create() == 7",
    "triton_works.py": """
        import ctypes, os, torch
        assert ctypes.CDLL(torch.SITE + "/triton/_C/libtriton.so").cudnnCreate() == 7
        print(os.path.getsize(torch.SITE + "/triton/_C/libtriton.so"), "bytes")
    """,
}
CUPTI = "triton/backends/nvidia/lib/cupti/libcupti.so"


def compiled(folder, name, source, *flags):
    command = ["cc", "-shared", "-fPIC", "-g", "-o", name, "-xc", "-", "-xnone", *flags]
    subprocess.run(command, input=source, text=True, cwd=folder, check=True)
    return (folder / name).read_bytes()


def publish(index, name, version, files, requires=(), code=""):
    module, content = name.replace("-", "_"), io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(wheel(module, version, requires, code))) as plain,
        zipfile.ZipFile(content, "w") as archive,
    ):
        for path, data in ({path: plain.read(path) for path in plain.namelist()} | files).items():
            listed = "".join(f"{each},,\n" for each in files) if path.endswith("RECORD") else ""
            archive.writestr(path, data + listed.encode())
    index._add(name, f"{module}-{version}-py3-none-any.whl", content.getvalue(), "2023-01-01", False)


@x86_only
@pytest.mark.tool
def test_placeholders_load_and_never_answer_for_the_library(repro, index, tmp_path):
    cudnn = compiled(tmp_path, "libcudnn.so.9", CUDNN, "-Wl,-soname,libcudnn.so.9,--default-symver")
    linked = compiled(tmp_path, "linked.so", LINKED, "libcudnn.so.9", "-Wl,-rpath,$ORIGIN/../nvidia/cu13/lib")
    publish(index, "nvidia-cudnn-cu13", "9.1.2.7", {"nvidia/cu13/lib/libcudnn.so.9": cudnn})
    publish(index, "triton", "3.0", {"triton/_C/libtriton.so": cudnn, CUPTI: cudnn})
    for version, on_import in (("2.0", ""), ("3.0", "linked.create()")):
        requires = ["nvidia-cudnn-cu13", "triton"]
        publish(index, "torch", version, {"torch.libs/linked.so": linked}, requires, TOY_TORCH + on_import)
    repro.env |= offline_variables(tmp_path / "channel", index) | {"REPRO_HOME": str(tmp_path / "store")}
    for name, text in CHECKS.items():
        repro.write(f"cases/c/{name}", text)
    repro.write("cases/c/case.yaml", f"scripts: [{', '.join(CHECKS)}]")
    repro.write("matrix.yaml", "environments: {e: {packages: {torch: ['2.0', '3.0']}}}")
    assert repro("lock", *LOCAL).status == 0
    downloads = []
    index.on_download = downloads.append

    small = repro("run", "--cell", "e/torch-2.0", "--repeat", "1", *LOCAL)

    assert small.verdicts == {"calls.py": "broken", "loads.py": "passed", "triton_works.py": "passed"}
    assert "Add nvidia-cudnn-cu13 to the environment's packages" in log_of(small.by_check["calls.py"])
    assert small.by_check["loads.py"]["left_out"] == ["nvidia-cudnn-cu13", "triton"]
    assert not [name for name in downloads if "cudnn" in name]
    assert "nvidia-cudnn-cu13" in (repro.folder / "matrix.lock").read_text()
    (site,) = tmp_path.glob("store/envs/env-*/lib/*/site-packages")
    assert (site / "triton/_C/libtriton.so").stat().st_size < len(cudnn)
    assert not (site / CUPTI).exists()

    whole = repro("run", "--cell", "e/torch-3.0", *LOCAL)

    assert "gets all of NVIDIA's libraries" in whole.text
    assert [(result["verdict"], result["left_out"]) for result in whole.results] == [("passed", [])] * 3
    assert f"{len(cudnn)} bytes" in log_of(whole.by_check["triton_works.py"])
