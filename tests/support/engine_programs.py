"""Fetches the engines that the machine lacks, and unpacks them into a folder. Nothing is installed."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock

from repro_matrix.backends.debian import debian_mirror, private_apt
from repro_matrix.backends.layout import ARCHITECTURES
from repro_matrix.monitor import Monitor
from repro_matrix.packages.conda import Conda
from repro_matrix.store.store import Store
from repro_matrix.system.machine import host_platform

KEPT = Path(tempfile.gettempdir(), "engines-for-repro-tests")
"""It outlasts a run of the tests. Remove it to get newer engines."""


def _once(name, fill):
    folder = KEPT / name
    KEPT.mkdir(exist_ok=True)
    with FileLock(KEPT / f"{name}.lock"):
        if not (folder / "whole").exists():
            shutil.rmtree(folder, ignore_errors=True)
            fill(folder)
            (folder / "whole").touch()
    return folder


def from_conda_forge(home):
    """The folder of `podman`, `apptainer` and `slirp4netns`."""
    conda = Conda(Store(home, Monitor()), host_platform())
    specs = ["podman 5.*", "apptainer 1.*", "slirp4netns"]
    return _once("conda-forge", lambda folder: conda.install(conda.solve(specs), folder)) / "bin"


def newest_docker():
    """The folders of `dockerd` and `containerd` from Debian's unstable suite. `runc` is the machine's."""

    def fill(folder):
        monitor = Monitor()
        with tempfile.TemporaryDirectory() as name:
            apt = private_apt(
                debian_mirror(monitor), "sid", ARCHITECTURES[host_platform()], Path(name), monitor
            )
            subprocess.run([*apt, "download", "docker.io", "containerd"], cwd=name, check=True)
            for package in Path(name).glob("*.deb"):
                subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)

    folder = _once("debian", fill)
    return [folder / "usr/sbin", folder / "usr/bin"]
