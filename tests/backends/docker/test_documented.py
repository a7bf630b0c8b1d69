"""Engines that cannot run where the tests do. Each is a stand-in that answers as its documentation says."""

import json
import os
from types import SimpleNamespace

import pytest

from repro_matrix.backends.apptainer.sandbox import launch_flags
from repro_matrix.backends.docker import loopback
from repro_matrix.backends.docker.containers import _limit_settings, gpu_settings
from repro_matrix.backends.docker.engine import Engine, api_version
from repro_matrix.backends.docker.images import Images
from repro_matrix.backends.prepared import Launch
from repro_matrix.devices.discovery import Gpu, GpuAccess, nvidia_groups
from repro_matrix.devices.setup import with_gpus
from repro_matrix.errors import BrokenError
from repro_matrix.monitor import Monitor
from repro_matrix.spec.cell import Limits
from repro_matrix.spec.device import find_device
from repro_matrix.system.archives import packed
from repro_matrix.system.processes import run_process


def engine_that_says(api=None, **info):
    engine = Engine(Monitor())
    vars(engine).update(info={"NCPU": 4, **info}, version={"Components": [{"Name": "Engine"}]}, api=api)
    return engine


@pytest.mark.parametrize(
    ("oldest", "newest", "chosen"),
    [("1.12", "1.41", "1.41"), ("1.44", "1.55", "1.51"), ("1.53", "1.60", "1.53")],
)
def test_the_api_is_no_newer_than_we_know_unless_the_engine_insists(oldest, newest, chosen):
    assert api_version({"MinAPIVersion": oldest, "ApiVersion": newest}) == chosen


def test_an_error_in_a_stream_is_found_without_its_deprecated_key():
    with pytest.raises(BrokenError, match="could not pull x: denied"):
        engine_that_says().follow([{"status": "Pulling"}, {"errorDetail": {"message": "denied"}}], "pull x")


@pytest.mark.parametrize(
    ("info", "asked"),
    [
        ({"CgroupVersion": "1"}, set()),
        ({"CgroupVersion": "2", "CpuCfsQuota": False}, {"mem_limit", "memswap_limit", "pids_limit"}),
        ({"CgroupVersion": "2"}, {"mem_limit", "memswap_limit", "pids_limit", "nano_cpus"}),
    ],
    ids=["cgroup-v1", "systemd-delegates-memory-and-pids", "all-delegated"],
)
def test_a_rootless_engine_is_asked_only_for_the_limits_that_it_has(info, asked):
    engine = engine_that_says(SecurityOptions=["name=rootless"], **info)
    assert set(_limit_settings(Limits(cpus=1), engine)) == {"shm_size", *asked}


def test_a_saved_image_that_lacks_a_layer_is_an_error_with_a_remedy():
    manifest = json.dumps([{"Config": "config", "Layers": ["blobs/sha256/absent"]}]).encode()
    with packed({"manifest.json": manifest}) as saved:
        api = SimpleNamespace(get_image=lambda _: [saved.read()])
        with pytest.raises(BrokenError, match=r"without one of its layers.*again"):
            list(Images(engine_that_says(api)).layers("some/image"))


def test_docker_desktop_reaches_a_loopback_proxy_by_its_name_for_this_machine():
    env = {
        "https_proxy": "http://me:pw@127.0.0.1:7890",
        "ALL_PROXY": "localhost:1080",
        "no_proxy": "localhost",
    }
    env["http_proxy"] = "http://localhost.example.com:3128"
    assert loopback.with_reachable_proxies(env, engine_that_says(OperatingSystem="Debian")) == env
    assert loopback.with_reachable_proxies(env, engine_that_says(OperatingSystem="Docker Desktop")) == env | {
        "https_proxy": "http://me:pw@host.docker.internal:7890",
        "ALL_PROXY": "host.docker.internal:1080",
    }


def test_podman_is_asked_for_nvidia_gpus_by_cdi():
    (request,) = gpu_settings(GpuAccess(nvidia=("GPU-a",)), {}, podman=True)["device_requests"]
    assert (request["Driver"], request["DeviceIDs"]) == ("cdi", ["nvidia.com/gpu=GPU-a"])


@pytest.mark.parametrize(("kind", "flag"), [("cuda", "--nv"), ("rocm", "--rocm")])
def test_apptainer_gets_its_gpu_flag_and_the_variables_choose_the_gpu(kind, flag):
    gpu = Gpu("GPU-b", "card", 2**30, selector="1", render_node="/dev/dri/renderD129")
    setup = with_gpus(find_device(kind, {}), (), [gpu], container=False)
    assert {"--nv", "--rocm"} & set(launch_flags(Launch({}, gpus=setup.gpus))) == {flag}
    assert not {"--nv", "--rocm"} & set(launch_flags(Launch({})))
    assert setup.env["CUDA_VISIBLE_DEVICES" if kind == "cuda" else "ROCR_VISIBLE_DEVICES"] == "1"


@pytest.mark.parametrize("mode", [0o660, 0o666])
def test_a_container_joins_the_group_of_nvidia_device_files_that_are_not_open_to_all(tmp_path, mode):
    (tmp_path / "dev/nvidia-caps").mkdir(parents=True)
    (tmp_path / "dev/nvidia0").touch()
    (tmp_path / "dev/nvidia0").chmod(mode)
    groups = nvidia_groups(lambda command, _: run_process(command, Monitor()), str(tmp_path))
    setup = with_gpus(
        find_device("cuda", {}), (), [Gpu("GPU-a", "card", 1, "0", groups=groups)], container=True
    )
    assert gpu_settings(setup.gpus, {})["group_add"] == [str(os.getgid())] * (mode == 0o660)
