"""A second Docker engine, which tests may empty, fill and kill. Starting it needs root.

It has namespaces of its own. So it cannot touch the machine's bridge, its containers die with it, and it
has this machine's hostname while a folder can be hidden from it.
"""

import ctypes
import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from repro_matrix.backends.docker.engine import Engine
from repro_matrix.backends.docker.image_store import DockerImageStore
from repro_matrix.monitor import Monitor
from repro_matrix.store.store import Store
from support.engine import docker

UNSHARE = ("unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
START = 'ip link set lo up && mount -t tmpfs none /run && { "$@" & wait; }'


class PrivateEngine:
    def __init__(self):
        assert os.geteuid() == 0, "these tests start a Docker engine of their own, which needs root"
        self.folder = Path(tempfile.mkdtemp(prefix="engine-", dir="/tmp"))  # a socket's path must be short
        self.folder.chmod(0o755)
        self.socket = self.folder / "socket"
        self.env = {"DOCKER_HOST": f"unix://{self.socket}", "DOCKER_CONTEXT": ""}
        driver = docker("info", "--format", "{{.Driver}}").strip()
        self._driver = "overlay2" if driver == "overlayfs" else driver  # containerd's name for it
        self._process = None

    def __call__(self, *arguments, **options):
        return docker(*arguments, env=os.environ | self.env, **options)

    def start(self):
        if self._process:
            return
        (self.folder / "daemon.json").write_text("{}")
        flags = [f"--host=unix://{self.socket}", f"--data-root={self.folder}/data", "--bridge=none"]
        flags += [f"--config-file={self.folder}/daemon.json", f"--storage-driver={self._driver}"]
        with (self.folder / "log").open("w") as log:
            command = [*UNSHARE, "sh", "-c", START, "sh", "dockerd", *flags, "--iptables=false"]
            self._process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        for _ in range(600):
            assert self._process.poll() is None, (self.folder / "log").read_text()
            if not subprocess.run(
                ["docker", "info"], env=os.environ | self.env, capture_output=True
            ).returncode:
                return
            time.sleep(0.3)
        raise AssertionError((self.folder / "log").read_text())

    def kill(self):
        """The kernel ends the whole pid namespace with its first process."""
        if self._process:
            first = Path(f"/proc/{self._process.pid}/task/{self._process.pid}/children").read_text()
            for pid in first.split():
                os.kill(int(pid), 9)
            self._process.wait()
            self._process = None

    def close(self):
        self.kill()
        shutil.rmtree(self.folder)

    def load_base(self, home):
        """From the machine's engine, since this one has no network."""
        engine = Engine(Monitor())
        tag = DockerImageStore(engine, Store(home, Monitor())).base(None).tag
        engine.api.close()
        if not self("images", "--quiet", tag):
            with subprocess.Popen(["docker", "save", tag], stdout=subprocess.PIPE) as saving:
                self("load", stdin=saving.stdout)
        return tag

    def inside(self, *command):
        """Run a command among the engine's own mounts."""
        subprocess.run(["nsenter", f"--target={self._process.pid}", "--mount", *command], check=True)

    def reach(self, index):
        """Let its builders find a loopback index at the address that it has here."""

        def listen():
            with open(f"/proc/{self._process.pid}/ns/net") as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
            index.listen()

        with ThreadPoolExecutor(1) as thread:
            thread.submit(listen).result()

    def containers(self):
        return self("ps", "--all", "--format", "{{.Names}}").split()

    def images(self):
        return set(self("images", "--format", "{{.Repository}}:{{.Tag}}").split())

    def volumes(self):
        return set(self("volume", "ls", "--quiet").split())
