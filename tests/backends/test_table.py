"""A back end needs no edit outside the table that names them all."""

import pytest

from repro_matrix.backends.base import PrepareOptions
from repro_matrix.backends.choose import open_backend
from repro_matrix.errors import ConfigError
from repro_matrix.monitor import Monitor
from repro_matrix.store.store import Store
from support.fake_backend import REPRO_WITH_FAKE
from support.offline import offline_variables


def test_an_unknown_name_is_an_error(repro, tmp_path):
    with pytest.raises(ConfigError, match="Did you mean 'local'"):
        open_backend("locl", Store(tmp_path, Monitor()), PrepareOptions())
    refused = repro("run", "--runtime", "lxc")
    assert (refused.status, "no runtime named 'lxc'" in refused.error) == (2, True)


def test_a_back_end_that_is_only_in_the_table_runs_a_matrix_and_a_bisect(repro, index, tmp_path):
    repro.program = REPRO_WITH_FAKE
    repro.env |= offline_variables(tmp_path / "channel", index) | {"REPRO_HOME": str(tmp_path / "home")}
    for number, code in enumerate(["", "", "raise KeyError('gone')"], 1):
        index.add("zzlib", f"{number}.0", f"2023-0{number}-01", code=code)
    repro.write("matrix.yaml", "environments: {e: {packages: {zzlib: [1.0, 3.0]}}}")
    repro.write("cases/c/repro.py", "import zzlib")

    run = repro("run", "--runtime", "fake", "--repeat", "1")
    found = repro(
        "bisect", "cases/c", "--package", "zzlib", "--good", "1.0", "--bad", "3.0", "--runtime", "fake"
    )

    assert [(r["runtime"], r["verdict"]) for r in run.results] == [("fake", "passed"), ("fake", "regressed")]
    (boundary,) = found.data["boundaries"]
    assert (found.status, boundary["before"], boundary["after"], boundary["culprit"]) == (
        0,
        "2.0",
        "3.0",
        "zzlib",
    )
