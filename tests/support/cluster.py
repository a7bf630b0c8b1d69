"""A real Ray cluster, in a network namespace with only loopback: by default Ray probes outside addresses.

Each node has its own name and store, and cannot see the driver's folder. It also has its own processes,
so ending the first of them ends the node and nothing else.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from support.engine import docker

ADDRESS = "127.0.0.2:6379"
AS_ROOT = [] if os.geteuid() == 0 else ["--user"]
SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "1000",
    "RAY_gcs_rpc_server_reconnect_timeout_s": "10",
}
AS_A_MACHINE = 'hostname "$1" && mount -t tmpfs none "$2" && shift 2 && exec "$@"'


class Cluster:
    def __init__(self, repro):
        self._repro = repro
        self._folder = Path(tempfile.mkdtemp(prefix="ray-"))  # short, as its sockets' paths must be
        self._nodes = {}
        self._names = []
        unshare = ["unshare", *AS_ROOT, *(["--map-root-user"] if AS_ROOT else []), "--net"]
        self._network = subprocess.Popen(
            [*unshare, "sh", "-c", "ip link set lo up && echo up && exec cat"],
            env={"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._network.stdout.readline() == b"up\n"
        self._enter = [
            "nsenter",
            f"--target={self._network.pid}",
            *AS_ROOT,
            "--preserve-credentials",
            "--net",
        ]
        own = {"RAY_TMPDIR": str(self._folder), "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": uuid.uuid4().hex}
        self._env = repro.env | SETTINGS | own

    def admit_driver(self):
        """From now on, `repro` runs in the cluster's network."""
        self._repro.program = [*self._enter, *self._repro.program]
        self._repro.env = self._env | {"RAY_ADDRESS": ADDRESS}

    def add(self, *options, env=None):
        """The first is the head. Returns its host name."""
        number = len(self._names)
        name = f"node{number}-{uuid.uuid4().hex[:8]}"
        head = ["--head", "--port=6379", "--include-dashboard=false"]
        start = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", "--disable-usage-stats"]
        start += [f"--address={ADDRESS}"] if number else head
        start += [f"--node-ip-address=127.0.0.{number + 2}", "--object-store-memory=80000000"]
        start += ["--num-cpus=1", "--num-gpus=0", *options]
        machine = [
            "unshare",
            "--uts",
            "--pid",
            "--mount-proc",
            "--kill-child",
            "sh",
            "-c",
            AS_A_MACHINE,
            "sh",
        ]
        own = {"REPRO_HOME": str(self._folder / name), "TMPDIR": str(self._folder), "PYTHONUNBUFFERED": "1"}
        log = self._folder / f"{name}.log"
        with log.open("w") as output:
            self._nodes[name] = subprocess.Popen(
                [*self._enter, *machine, name, self._repro.folder, *start],
                cwd=self._folder,
                env=self._env | own | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self._names.append(name)
        while "Ray runtime started" not in log.read_text():
            assert self._nodes[name].poll() is None, log.read_text()
            time.sleep(0.2)
        return name

    def kill(self, name):
        self._nodes[name].kill()
        self._nodes.pop(name).wait()

    def containers(self):
        """Those that the nodes made, and have not removed."""
        listing = docker("ps", "--all", "--format", '{{.ID}} {{.Label "repro-matrix.owner"}}')
        return [line.split()[0] for line in listing.splitlines() if any(n in line for n in self._names)]

    def close(self):
        for name in list(self._nodes):
            self.kill(name)
        self._network.communicate()
        for container in self.containers():
            docker("rm", "--force", container)
        shutil.rmtree(self._folder, ignore_errors=True)
