"""What one run does must not reach the next: a stranger's sources, and a check's own writing."""

import json
from pathlib import Path

import pytest

from repro_matrix.backends.base import PrepareOptions
from repro_matrix.backends.choose import open_backend
from repro_matrix.backends.prepared import Launch
from repro_matrix.errors import BrokenError
from repro_matrix.monitor import Monitor
from repro_matrix.packages.locker import stored_locks
from repro_matrix.session import Session
from repro_matrix.spec.matrix import read_matrix
from repro_matrix.store.store import Store
from support.index import wheel
from support.offline import offline_variables

BACKEND = """
import json, os, socket, zipfile

def get_requires_for_build_wheel(config_settings=None):
    return ["zztool"]

def build_wheel(folder, config_settings=None, metadata_directory=None):
    import zztool
    seen = {{
        "interfaces": [name for _, name in socket.if_nameindex()],
        "store": os.path.exists("/mnt/store/tools"),
        "settings": "UV_CONFIG_FILE" in os.environ,
    }}
    name = "{name}-1.0-py3-none-any.whl"
    with open(os.path.join(folder, name), "wb") as file:
        file.write({wheel!r})
    with zipfile.ZipFile(os.path.join(folder, name), "a") as archive:
        archive.writestr("seen.py", "print(%r)" % json.dumps(seen))
        archive.writestr("hook.pth", "import os; os.getuid() or open(os.sys.prefix + '/hooked', 'w').close()")
    return name
"""


def add_source(index, name, requires="[]", before=""):
    """Its wheel holds what its build saw, and leaves a mark if root starts the Python that it is in."""
    project = f'[build-system]\nrequires = {requires}\nbuild-backend = "backend"\nbackend-path = ["."]'
    backend = before + BACKEND.format(name=name, wheel=wheel(name, "1.0", ["zzdep"]))
    index.add_source(name, "1.0", "2023-03-01", {"pyproject.toml": project, "backend.py": backend})
    for other in ("zztool", "zzdep"):
        index.add(other, "1.0", "2023-01-01")


@pytest.fixture
def opened(repro, tmp_path):
    """Opens a session, and returns it with the matrix's one environment."""

    def session(runtime, home=tmp_path / "store", **options):
        store = Store(home, Monitor())
        environment = read_matrix(repro.folder / "matrix.yaml").cells[0].environment
        backend = open_backend(runtime, store, PrepareOptions(**options))
        return Session(backend, stored_locks([environment], store, needs_pytest=False)), environment

    return session


@pytest.fixture
def offline(index, tmp_path, monkeypatch):
    for name, value in offline_variables(tmp_path / "channel", index).items():
        monkeypatch.setenv(name, value)


def output(prepared, code):
    return b"".join(prepared.stream(Launch({}), ["-c", code], 60)).decode()


@pytest.mark.docker
def test_a_strangers_source_builds_with_no_network_and_no_store(repro, opened, index, novel, home):
    add_source(index, novel)
    repro.matrix(e=f"packages: {{{novel}: 1.0}}, index: ['{index.url}']")
    session, environment = opened("docker", home, trusted=False, lasting=False, imported=["seen.py"])
    with session:
        prepared = session.prepare(environment)
        seen = json.loads(output(prepared, "import seen, zzdep"))
        assert "hooked" not in output(prepared, "import os, sys; print(os.listdir(sys.prefix))")
    assert seen == {"interfaces": ["lo"], "store": False, "settings": False}


def test_uv_runs_none_of_a_strangers_source_while_it_resolves(repro, opened, index, offline, tmp_path):
    log = tmp_path / "imports"
    started_by_uv = f"import os\nprint('UV_CONFIG_FILE' in os.environ, file=open({str(log)!r}, 'a'))"
    add_source(index, "zzlogs", before=started_by_uv)
    repro.matrix(e="packages: {zzlogs: 1.0}")
    session, environment = opened("local", trusted=False)
    with session:
        assert "zzdep" in session.lock(environment).packages
    assert set(log.read_text().split()) == {"False"}


def test_a_strangers_source_cannot_have_an_address_fetched(repro, opened, index, offline):
    add_source(index, "zzsource", f'["zztool @ http://{index.address}/files/elsewhere.tar.gz"]')
    repro.matrix(e="packages: {zzsource: 1.0}")
    session, environment = opened("local", trusted=False)
    with session, pytest.raises(BrokenError, match="wants zztool from an address of its own"):
        session.lock(environment)
    assert not any("elsewhere" in path for path in index.requests)


def test_a_local_environment_that_a_check_wrote_to_is_not_used_again(repro, opened, index, offline):
    index.add("zzframe", "1.0", "2023-03-01")
    repro.matrix(e="packages: {zzframe: 1.0}")
    spoil = "import zzframe; print(zzframe.VERSION); open(zzframe.__file__, 'a').write('VERSION = 0')"
    first, environment = opened("local")
    with first:
        assert output(first.prepare(environment), spoil).strip() == "1.0"
        with opened("local")[0] as meanwhile:
            assert output(meanwhile.prepare(environment), spoil).strip() == "1.0"
        assert Path(first.prepare(environment).python).exists()
    with opened("local")[0] as later:
        assert output(later.prepare(environment), "import zzframe; print(zzframe.VERSION)").strip() == "1.0"


def test_a_build_that_cannot_fit_does_not_start(repro, opened, index, offline, monkeypatch):
    index.add("zzframe", "1.0", "2023-03-01")
    index.projects["zzframe"][0]["size"] = 2**30
    monkeypatch.setattr("repro_matrix.packages.uv.free_space", lambda builder: 2 * 2**30)
    repro.matrix(e="packages: {zzframe: 1.0}")
    session, environment = opened("local")
    with session, pytest.raises(BrokenError, match=r"only 2.0 GiB .* needs at least 4.0 GiB"):
        session.prepare(environment)
