import os
import shutil
import uuid

import pytest
from hypothesis import settings

from support.cli import Project
from support.engine import docker, images_holding
from support.index import LocalIndex

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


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
def novel():
    """The name of a package that no image holds yet. Images that come to hold it are removed."""
    name = f"pkg{uuid.uuid4().hex[:10]}"
    yield name
    for image in images_holding(name):
        docker("rmi", "--force", image)
