"""For tox_cell.py, a pytest plugin that keeps the chosen tests, gives each a deadline, and counts them."""

import faulthandler
import json
import os

import pytest
from check_names import covers, selects

with open(os.environ["TOX_JOB"]) as file:
    JOB = json.load(file)
STDERR = os.dup(2)  # before pytest captures it
OTHERS = {os.path.join(JOB["folder"], name) for name in set(JOB["tests"]) - set(JOB["files"])}
finished, ran = [], []

if int(pytest.__version__.split(".")[0]) >= 7:

    def pytest_ignore_collect(collection_path):
        return ignores(str(collection_path))
else:

    def pytest_ignore_collect(path):
        return ignores(str(path))


def ignores(path):
    return path in OTHERS or path in map(os.path.abspath, JOB["apart"]) or None


def is_chosen(check):
    # The first rule that covers a check decides.
    kept = next((keep for glob, keep in JOB["rules"] if covers(glob, check)), True)
    return kept and any(selects(glob, check) for glob in JOB["only"])


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config, args):
    if early_config.pluginmanager.hasplugin("xdist"):
        args.extend(["-n", "0"])  # or it would start workers again after one had vanished
    yield


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if is_chosen(item.nodeid)]


def pytest_collectstart():
    faulthandler.dump_traceback_later(JOB["timeout"], exit=True, file=STDERR)


def pytest_runtest_logstart():
    pytest_collectstart()


def pytest_runtest_logreport(report):
    if report.when == "teardown":
        finished.append(report.nodeid)
    elif report.when == "call" and (not report.skipped or hasattr(report, "wasxfail")):
        ran.append(report.nodeid)


@pytest.hookimpl(tryfirst=True)
def pytest_sessionfinish(session):
    faulthandler.cancel_dump_traceback_later()
    with open(JOB["tally"], "w") as file:
        json.dump({"ran": len(ran), "unfinished": len(finished) < session.testscollected}, file)
