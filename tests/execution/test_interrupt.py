import signal
import threading

import pytest

from support.cli import DOCKER, LOCAL
from support.engine import containers_of, images_holding

RUNTIMES = pytest.mark.parametrize("runtime", [DOCKER, LOCAL], ids=["docker", "local"])


def interrupt(repro, runtime, index, filename):
    """Press Ctrl-C, twice, while the index is being asked for this file."""
    asked, release = threading.Event(), threading.Event()
    index.on_download = lambda name: name == filename and (asked.set(), release.wait(120))
    with repro.start("run", *runtime) as process:
        try:
            assert asked.wait(900)
            process.send_signal(signal.SIGINT)
            process.send_signal(signal.SIGINT)
            _, stderr = process.communicate(timeout=100)
        finally:
            release.set()
            process.kill()
    assert (process.returncode, containers_of(process)) == (130, [])
    assert "Traceback" not in stderr


@pytest.mark.docker
@RUNTIMES
def test_ctrl_c_during_a_build_leaves_nothing_half_made(repro, runtime, index, novel):
    index.add(novel, "1.0", "2023-03-01")
    repro.matrix(e=f"packages: {{{novel}: 1.0}}, index: ['{index.url}']")
    repro.write("cases/c/repro.py", f"import {novel}")
    repro("lock", *LOCAL)  # in another store, so that the build has to download
    home = repro.folder / "home"
    repro.env["REPRO_HOME"] = str(home)

    interrupt(repro, runtime, index, f"{novel}-1.0-py3-none-any.whl")

    assert images_holding(novel) == []
    assert [*home.glob("envs/*"), *home.glob("tmp/*")] == []
    assert repro("run", *runtime).only["verdict"] == "passed"
