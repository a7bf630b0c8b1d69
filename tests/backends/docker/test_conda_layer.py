import pytest

from repro_matrix.backends.docker.conda_layer import anonymise, is_bare_python
from repro_matrix.monitor import Monitor
from repro_matrix.packages.conda import Conda
from repro_matrix.store.store import Store
from repro_matrix.system.machine import host_platform
from support.cli import PYTHON


@pytest.fixture
def prefix(home, tmp_path):
    conda = Conda(Store(home, Monitor()), host_platform())
    conda.install(conda.solve([f"python {PYTHON}.*"]), tmp_path / "prefix")
    return tmp_path / "prefix"


@pytest.mark.network
def test_records_lose_the_mirror_and_the_store_and_tell_a_bare_python(prefix, home):
    needs = anonymise(prefix)
    for record in (prefix / "conda-meta").glob("*.json"):
        assert "://" not in record.read_text()
        assert str(home) not in record.read_text()
    assert is_bare_python(needs)
    assert not is_bare_python(needs | {"another": ["python"]})
