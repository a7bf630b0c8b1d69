"""A pytest plugin that keeps the tests that match CHECKS_ONLY and not CHECKS_OMIT."""

import json
import os

from check_names import covers, selects


def pytest_collection_modifyitems(items):
    only, omit = json.loads(os.environ["CHECKS_ONLY"]), json.loads(os.environ["CHECKS_OMIT"])
    items[:] = [
        item
        for item in items
        if any(selects(glob, item.nodeid) for glob in only)
        and not any(covers(glob, item.nodeid) for glob in omit)
    ]
