"""Here `repro` never reaches the machine's engine, and its only index is the loopback one."""

import shutil
import uuid

import pytest

from support.cli import Project
from support.faults import DATE
from support.private_engine import PrivateEngine


@pytest.fixture(scope="session")
def own_home(tmp_path_factory):
    """Not the other tests' store, which must lose nothing."""
    folder = tmp_path_factory.mktemp("store")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def repro(tmp_path, own_home, index):
    for seed in ("pip", "setuptools"):
        index.add(seed, "1.0", DATE.replace("2023", "2020"))
    project = Project(tmp_path / "a projéct", own_home)
    project.folder.mkdir()
    project.env |= {"UV_DEFAULT_INDEX": index.url, "DOCKER_HOST": f"unix://{tmp_path}/none"}
    return project


@pytest.fixture
def novel():
    return f"pkg{uuid.uuid4().hex[:10]}"


@pytest.fixture(scope="session")
def private_engine():
    engine = PrivateEngine()
    yield engine
    engine.close()


@pytest.fixture
def engine(private_engine, repro, index, home):
    private_engine.start()
    private_engine.base = private_engine.load_base(home)
    private_engine.reach(index)
    repro.env |= private_engine.env
    return private_engine


@pytest.fixture(params=[pytest.param("docker", marks=[pytest.mark.docker, pytest.mark.root]), "local"])
def runtime(request):
    if request.param == "docker":
        request.getfixturevalue("engine")
    return ("--runtime", request.param)
