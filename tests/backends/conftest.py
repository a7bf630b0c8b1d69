from contextlib import ExitStack
from functools import cache

import pytest

from support.sites import opened_site


@pytest.fixture(scope="session")
def open_site(home, tmp_path_factory):
    """Gives a site by its name. Its engine is started once, for all the tests that use it."""
    with ExitStack() as opened:
        yield cache(
            lambda name: opened.enter_context(opened_site(name, home, tmp_path_factory.mktemp("base")))
        )
