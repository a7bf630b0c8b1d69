"""Hardware that no test machine has: AMD's device files are laid out in a folder."""

import os
import sys

import pytest

from repro_matrix.backends.docker.containers import gpu_settings
from repro_matrix.devices.discovery import GpuAccess, amd_gpus, gpus_behind
from repro_matrix.devices.setup import with_gpus
from repro_matrix.monitor import Monitor
from repro_matrix.spec.device import find_device
from repro_matrix.system.processes import Completed, run_process
from support.cli import DOCKER, ROOT, x86_only


@pytest.fixture(autouse=True)
def _unrestricted(monkeypatch):
    for name in ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def amd(repro):
    """A CPU node, three GPUs, and a fourth whose render node is withheld."""
    for node, minor in [(0, 0), (2, 128), (3, 140), (9, 129), (10, 130)]:
        folder = f"sys/class/kfd/kfd/topology/nodes/{node}"
        repro.write(
            f"{folder}/properties", f"gfx_target_version 90010\ndrm_render_minor {minor}\nunique_id {minor}"
        )
        repro.write(f"{folder}/mem_banks/0/properties", f"heap_type 1\nsize_in_bytes {2**36}")
    for name in ("kfd", "dri/renderD128", "dri/renderD129", "dri/renderD130"):
        repro.write(f"dev/{name}")
    return lambda: amd_gpus(lambda command, _: run_process(command, Monitor()), str(repro.folder))


@pytest.mark.parametrize(
    ("variables", "selectors"),
    [
        ({}, "012"),
        ({"ROCR_VISIBLE_DEVICES": "2,0"}, "20"),
        ({"ROCR_VISIBLE_DEVICES": "GPU-0000000000000081"}, "1"),
        ({"ROCR_VISIBLE_DEVICES": "1,2", "HIP_VISIBLE_DEVICES": "1"}, "2"),
        ({"HIP_VISIBLE_DEVICES": "0,7,1", "CUDA_VISIBLE_DEVICES": "2"}, "0"),
        ({"CUDA_VISIBLE_DEVICES": "2"}, "2"),
        ({"CUDA_VISIBLE_DEVICES": ""}, ""),
    ],
)
def test_the_callers_variables_narrow_amd_gpus(amd, monkeypatch, variables, selectors):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert "".join(gpu.selector for gpu in amd()) == selectors


def test_a_container_gets_only_its_render_nodes_and_their_group(amd):
    gpus, device = amd()[1:], find_device("rocm-x2", {})
    inside, plain = (with_gpus(device, (), gpus, container=container) for container in (True, False))
    assert str(gpus[0]) == "AMD gfx90a (64 GiB)"
    assert gpu_settings(inside.gpus, {}) == {
        "device_requests": None,
        "devices": ["/dev/kfd", "/dev/dri/renderD129", "/dev/dri/renderD130"],
        "group_add": [str(os.getegid())],
    }
    assert (inside.env["ROCR_VISIBLE_DEVICES"], plain.env["ROCR_VISIBLE_DEVICES"]) == ("0,1", "1,2")
    assert inside.env["HIP_VISIBLE_DEVICES"] == plain.env["HIP_VISIBLE_DEVICES"] == "0,1"


def test_nvidia_gpus_go_by_cdi_where_the_engine_lists_them():
    access, listed = GpuAccess(nvidia=("GPU-a",)), [{"Source": "cdi", "ID": "nvidia.com/gpu=GPU-a"}]
    (by_cdi,) = gpu_settings(access, {"DiscoveredDevices": listed})["device_requests"]
    (by_hook,) = gpu_settings(access, {})["device_requests"]
    assert (by_cdi["Driver"], by_cdi["DeviceIDs"]) == ("cdi", ["nvidia.com/gpu=GPU-a"])
    assert (by_hook["DeviceIDs"], by_hook["Capabilities"]) == (["GPU-a"], [["gpu"]])


def test_a_remote_engines_gpus_are_narrowed_too(monkeypatch):
    listing = "GPU-aa11, 15360, 7.5, Tesla T4\nGPU-bb22, 81559, 9.0, NVIDIA H100 80GB HBM3\n"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-bb")
    (gpu,) = gpus_behind("cuda", lambda *_: Completed(0, listing, ""), "box")
    assert (gpu.id, str(gpu)) == ("GPU-bb22", "NVIDIA H100 80GB HBM3 (80 GiB, capability 9.0)")


@pytest.mark.docker
def test_asking_through_the_engine_agrees_with_asking_here(repro):
    def gpus():
        findings = repro("doctor", *DOCKER).data["findings"]
        return [(f["status"], f["detail"].count("GiB")) for f in findings if f["name"] in ("cuda", "rocm")]

    here = gpus()
    elsewhere = "import socket; socket.gethostname = lambda: 'elsewhere'; import repro_matrix.__main__"
    repro.program = [sys.executable, "-c", elsewhere]
    assert gpus() == here
    assert [status for status, _ in here] == ["ok", "ok"]


@pytest.mark.docker
@x86_only
def test_tensorflow_gets_its_logical_cpus(repro):
    code = "import tensorflow as tf\ndef test_a(): assert len(tf.config.list_logical_devices('CPU')) == 3"
    cell = ("-f", ROOT, "--environment", "tensorflow", "--cell", "*2.6.0*", "--device", "cpu-x3")
    assert repro("try", repro.write("test_a.py", code), *cell, *DOCKER).only["verdict"] == "passed"
