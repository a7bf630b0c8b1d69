import pytest

from support.offline import offline_variables


@pytest.fixture
def offline(repro, index, tmp_path, monkeypatch):
    """The project, with a store, an index and a Python of its own."""
    variables = offline_variables(tmp_path / "conda", index)
    for name, value in (variables | {"REPRO_HOME": tmp_path / "store", "no_proxy": "127.0.0.1"}).items():
        monkeypatch.setenv(name, str(value))
    return repro
