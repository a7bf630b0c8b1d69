import os
import shutil
import uuid
from contextlib import closing

import pytest
from hypothesis import settings

from support.cli import Project
from support.engine import docker, images_holding
from support.index import LocalIndex
from support.needs import NEEDS, ClosedNetwork, implied_needs, needs_of

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


def pytest_configure(config):
    for name, meaning in NEEDS.items():
        config.addinivalue_line("markers", f"{name}: needs {meaning}")
    config.addinivalue_line("markers", "marked: has any need. It is added for you, for use with -m")


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        for name in implied_needs(item):
            item.add_marker(name)
        if needs_of(item):
            item.add_marker("marked")


@pytest.fixture(scope="session")
def closed_network():
    with closing(ClosedNetwork()) as network:
        yield network


@pytest.fixture(autouse=True)
def _no_plugins_in_child_pytests(monkeypatch):
    """Loading this venv's plugins takes a third of the time of each check that runs on this Python."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


@pytest.fixture(autouse=True)
def _offline_unless_marked(request, monkeypatch, closed_network, tmp_path_factory):
    """Hides the engine and the network from an unmarked test, and fails it if it asks for the network.

    `--runtime auto` then sees an engine that does not answer, on every machine alike.
    """
    if needs_of(request.node):
        yield
        return
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path_factory.getbasetemp()}/no-docker-mark")
    monkeypatch.delenv("DOCKER_CONTEXT", raising=False)
    for name, value in closed_network.variables.items():
        monkeypatch.setenv(name, value)
    closed_network.requests.clear()
    yield
    if closed_network.requests:
        pytest.fail(f"This test needs @pytest.mark.network: it asked for {closed_network.requests[0]}")


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """One store for all workers, as several runs on one machine would share it."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base) / "home"


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session):
    """The store holds gigabytes, and pytest would keep three of them."""
    if not hasattr(session.config, "workerinput"):
        shutil.rmtree(session.config._tmp_path_factory.getbasetemp() / "home", ignore_errors=True)


@pytest.fixture
def repro(tmp_path, home):
    folder = tmp_path / "a projéct"  # every test has a space and an accent in its path
    folder.mkdir()
    return Project(folder, home)


@pytest.fixture
def index():
    served = LocalIndex()
    yield served
    served.close()


@pytest.fixture
def novel(request):
    """The name of a package that no image holds yet. Images that come to hold it are removed."""
    name = f"pkg{uuid.uuid4().hex[:10]}"
    yield name
    if "docker" in needs_of(request.node):
        for image in images_holding(name):
            docker("rmi", "--force", image)
