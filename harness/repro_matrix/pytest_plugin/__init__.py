"""`pytest --repro-matrix FILE`. Every pytest beside us loads this, so it imports nothing until asked."""

import sys

import pytest

from repro_matrix.backends import BACKENDS


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("repro-matrix").addoption
    add("--repro-matrix", metavar="FILE", help="Run this matrix's checks in their cells, and no other test.")
    add("--repro-profile", metavar="NAME", action="append", default=[], help="Only this profile's cells.")
    add("--repro-cell", metavar="GLOB", action="append", default=[], help="Only these cells.")
    runtimes = ("auto", *BACKENDS)
    add("--repro-runtime", choices=runtimes, default="auto", help="As --runtime in `repro run`.")
    add("--repro-interpreter", metavar="PATH", help="The Python for the host runtime.")


def _is_asked_for(matrix: str | None) -> bool:
    """Never inside a check, which under the host runtime may inherit the option in PYTEST_ADDOPTS."""
    return matrix is not None and "_repro_agent" not in sys.modules


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """The user's conftest.py and warning filters are for their tests, and none of those runs here."""
    given = early_config.known_args_namespace
    if _is_asked_for(given.repro_matrix):
        given.noconftest = True
        given.pythonwarnings = ["default", "ignore::ResourceWarning"]


def pytest_configure(config: pytest.Config) -> None:
    if _is_asked_for(config.getoption("repro_matrix")):
        from repro_matrix.pytest_plugin.session import MatrixSession

        config.pluginmanager.register(MatrixSession(config))
