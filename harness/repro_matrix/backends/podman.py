"""The `podman` back end: the `docker` one, on the Docker API that Podman serves."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from repro_matrix.backends.docker.backend import DockerBackend
from repro_matrix.backends.docker.engine import Engine
from repro_matrix.errors import BrokenError
from repro_matrix.monitor import Monitor
from repro_matrix.system.processes import Completed, run_process

# It ends when its input does, and so with this process, however that ends.
SERVE = """\
exec 3<&0
podman system service --time=0 "unix://$0/socket" 2>"$0/log" & service=$!
{ read -r _ <&3; kill "$service"; rm -rf "$0"; } &
wait "$service"
"""
MACHINE_SOCKET = ("podman", "machine", "inspect", "--format", "{{.ConnectionInfo.PodmanSocket.Path}}")
_starting = threading.Lock()
_services: dict[str, "subprocess.Popen[bytes]"] = {}


def _own_service(monitor: Monitor) -> str:
    """Podman has no daemon, and its socket is seldom enabled. So each process starts a service once."""
    with _starting:
        if not _services:
            folder = Path(tempfile.mkdtemp(prefix="repro-podman-"))
            null = subprocess.DEVNULL
            service = subprocess.Popen(
                ["sh", "-c", SERVE, folder], stdin=subprocess.PIPE, stdout=null, stderr=null, process_group=0
            )
            while not (folder / "socket").exists():
                if service.poll() is not None:
                    said = Completed(1, "", (folder / "log").read_text(errors="replace")).tail(5)
                    service.communicate()
                    raise BrokenError(
                        f"Podman does not start: {said}\n"
                        "See `podman info`. To run without containers, pass --runtime local."
                    )
                monitor.checkpoint()
                time.sleep(0.02)
            _services[f"unix://{folder}/socket"] = service
        return next(iter(_services))


class PodmanEngine(Engine):
    product = "Podman"
    advice = "Start it, or check CONTAINER_HOST and your right to use its socket."

    def connection(self) -> dict[str, Any]:
        return {"base_url": self._address()}

    def _address(self) -> str:
        if named := os.environ.get("CONTAINER_HOST"):
            if not named.startswith(("unix://", "tcp://")):
                raise BrokenError(
                    "CONTAINER_HOST must be a unix:// or tcp:// address. "
                    "For Podman on another machine, forward its socket with `ssh -L`."
                )
            return named
        if not shutil.which("podman"):
            raise BrokenError("there is no `podman` command. Install Podman, or choose another --runtime.")
        if sys.platform == "linux":
            return _own_service(self.monitor)
        found = run_process(MACHINE_SOCKET, self.monitor).require("find Podman's virtual machine")
        return f"unix://{found.stdout.strip()}"

    def client(self) -> list[str]:
        return ["podman", "--url", self._address()]


class PodmanBackend(DockerBackend):
    engine_class = PodmanEngine

    @classmethod
    def is_configured(cls) -> bool:
        return bool(os.environ.get("CONTAINER_HOST") or shutil.which("podman"))
