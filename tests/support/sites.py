"""Each place where the conformance suite runs: every back end in the table, and the newest Docker too."""

import os
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

import pytest

from repro_matrix.backends import BACKENDS
from repro_matrix.backends.choose import backend_class
from support.engine import docker
from support.engine_programs import from_conda_forge
from support.private_engine import NewestDocker, PrivateEngine, PrivatePodman, base_image

NEWEST_DOCKER = "docker-containerd"


@dataclass
class Site:
    runtime: str
    env: dict = field(default_factory=dict)
    engine: PrivateEngine | None = None
    """Set where the engine is the tests' own."""

    @property
    def features(self):
        return backend_class(self.runtime).features

    @property
    def flags(self):
        return (
            "--runtime",
            self.runtime,
            *(() if self.features.installs else ("--interpreter", sys.executable)),
        )

    def docker(self, *arguments):
        return docker(*arguments, env=os.environ | (self.engine.env if self.engine else {}))


def sites(*names):
    """Parameters for pytest. The tests of one site go to one worker, which starts its engine once."""
    return [pytest.param(name, marks=_marks(name)) for name in names or (*BACKENDS, NEWEST_DOCKER)]


def _marks(name):
    features = backend_class("docker" if name == NEWEST_DOCKER else name).features
    needs = ["docker"] * features.is_container + ["network"] * features.installs
    needs += ["root", "tool"] * (name in (NEWEST_DOCKER, "podman", "apptainer"))
    return [pytest.mark.xdist_group(name), *(getattr(pytest.mark, need) for need in needs)]


@contextmanager
def opened_site(name, home, folder):
    if name == "apptainer":
        yield Site(name, _apptainer(home, folder))
    elif name in (NEWEST_DOCKER, "podman"):
        with closing(PrivatePodman(home) if name == "podman" else NewestDocker()) as engine:
            engine.start()
            engine.connect(home)
            engine.load_base(home)
            if name == "podman":
                yield Site(name, engine.variables() | {"CONTAINER_HOST": engine.env["DOCKER_HOST"]}, engine)
            else:
                yield Site("docker", engine.env, engine)
    else:
        yield Site(name)


def _apptainer(home, folder):
    """Its base is the one that the machine's Docker has, as a folder."""
    container = docker("create", "--network=none", base_image(home)).strip()
    try:
        with subprocess.Popen(["docker", "export", container], stdout=subprocess.PIPE) as exporting:
            subprocess.run(["tar", "--extract", "--directory", folder], stdin=exporting.stdout, check=True)
    finally:
        docker("rm", container)
    folder.chmod(0o755)
    path = os.pathsep.join([os.environ["PATH"], str(from_conda_forge(home))])
    return {"PATH": path, "REPRO_APPTAINER_BASE": str(folder)}
