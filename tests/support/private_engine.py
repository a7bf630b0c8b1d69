"""A second engine, which tests may empty, fill and kill. Starting it needs root.

It has namespaces of its own. So it cannot touch the machine's bridge, its containers die with it, and it
has this machine's hostname while a folder can be hidden from it.
"""

import ctypes
import json
import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from repro_matrix.backends.docker.engine import Engine
from repro_matrix.backends.docker.image_store import DockerImageStore
from repro_matrix.monitor import Monitor
from repro_matrix.store.store import Store
from support.engine import docker
from support.engine_programs import from_conda_forge, newest_docker

UNSHARE = ("unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
START = 'ip link set lo up && mount -t tmpfs none /run && { "$@" & wait; }'


def base_image(home):
    """The default base on the machine's engine, which is made if need be."""
    with closing(Engine(Monitor())) as engine:
        return DockerImageStore(engine, Store(home, Monitor())).base(None).tag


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
        self._router = None

    def __call__(self, *arguments, **options):
        return docker(*arguments, env=os.environ | self.env, **options)

    def _daemon(self, settings=None):
        (self.folder / "daemon.json").write_text(json.dumps(settings or {"storage-driver": self._driver}))
        flags = [f"--host=unix://{self.socket}", f"--data-root={self.folder}/data", "--bridge=none"]
        return ["dockerd", *flags, f"--config-file={self.folder}/daemon.json", "--iptables=false"]

    def start(self):
        if self._process:
            return
        with (self.folder / "log").open("w") as log:
            command = [*UNSHARE, "sh", "-c", START, "sh", *self._daemon()]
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
        if self._router:
            self._router.kill()
            self._router.wait()
            self._router = None
        if self._process and self._process.poll() is None:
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
        tag = base_image(home)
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

    def connect(self, home):
        """Let its builders reach the package indexes, through a program and with no change to any route."""
        ready, tell = os.pipe()
        flags = ["--configure", "--mtu=65520", "--disable-host-loopback", f"--ready-fd={tell}"]
        command = [from_conda_forge(home) / "slirp4netns", *flags, str(self._process.pid), "tap0"]
        self._router = subprocess.Popen(command, pass_fds=[tell], stdout=subprocess.DEVNULL)
        os.close(tell)
        with open(ready, "rb") as answer:
            assert answer.read(1), "slirp4netns did not start"

    def containers(self):
        return self("ps", "--all", "--format", "{{.Names}}").split()

    def images(self):
        return set(self("images", "--format", "{{.Repository}}:{{.Tag}}").split())

    def volumes(self):
        return set(self("volume", "ls", "--quiet").split())


def _path(*folders):
    return os.pathsep.join([*map(str, folders), os.environ["PATH"]])


class NewestDocker(PrivateEngine):
    """With the containerd image store, as a fresh installation has."""

    def _daemon(self):
        settings = {"features": {"containerd-snapshotter": True}}
        return ["env", f"PATH={_path(*newest_docker())}", *super()._daemon(settings)]


class PrivatePodman(PrivateEngine):
    def __init__(self, home):
        super().__init__()
        self.programs = from_conda_forge(home)

    def variables(self):
        """Those under which `podman` keeps everything in this engine's folder. conda-forge's has no init."""
        folder = self.folder
        (folder / "storage.conf").write_text(
            f'[storage]\ndriver = "overlay"\ngraphroot = "{folder}/data"\nrunroot = "{folder}/run"\n'
        )
        (folder / "containers.conf").write_text(
            f'[containers]\ninit_path = "{shutil.which("docker-init")}"\ndefault_ulimits = []\n'
            f'[engine]\ntmp_dir = "{folder}/tmp"\nlock_type = "file"\nevents_logger = "none"\n'
            'cgroup_manager = "cgroupfs"\n'
            f'[network]\nnetwork_config_dir = "{folder}/networks"\n'
        )
        shutil.copytree(
            self.programs.parent / "etc/containers", folder / ".config/containers", dirs_exist_ok=True
        )
        return {
            "HOME": str(folder),
            "ftp_proxy": "never-used",  # which no check may see
            "PATH": _path(self.programs),
            "CONTAINERS_STORAGE_CONF": f"{folder}/storage.conf",
            "CONTAINERS_CONF_OVERRIDE": f"{folder}/containers.conf",
        }

    def _daemon(self):
        variables = [f"{name}={value}" for name, value in self.variables().items()]
        return ["env", *variables, "podman", "system", "service", "--time=0", f"unix://{self.socket}"]
