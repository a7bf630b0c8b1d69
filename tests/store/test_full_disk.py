import contextlib
import json
import os

import pytest

from support.cli import HOST, LOCAL
from support.faults import calls_in, one_package, paused, small_disk


def fill(folder):
    """To the last byte."""
    with open(folder / "filler", "wb", buffering=0) as file, contextlib.suppress(OSError):
        free = os.statvfs(folder)
        os.posix_fallocate(file.fileno(), 0, max(1, free.f_bavail * free.f_frsize - 2**20))
        file.seek(0, os.SEEK_END)
        while file.write(bytes(4096)):
            pass


def only_result(process):
    stdout, stderr = process.communicate()
    assert "Traceback" not in stderr
    (result,) = json.loads(stdout)["results"]
    return result


@pytest.mark.network
@pytest.mark.root
def test_no_build_starts_on_a_store_that_lacks_room(repro, index, novel, tmp_path):
    one_package(repro, index, novel)
    repro("lock", *LOCAL)
    with small_disk(tmp_path / "small", "16m") as disk:
        run = repro("run", *LOCAL, env={"REPRO_HOME": str(disk)})
        assert [*disk.glob("envs/*"), *disk.glob("tmp/*")] == []
    assert (run.status, run.only["verdict"]) == (3, "broken")
    assert "only 16 MiB of disk space is free" in run.only["reason"]


def test_no_build_starts_on_an_engine_that_lacks_room(repro, engine, index, novel):
    one_package(repro, index, novel)
    repro("lock")
    before = engine.images()
    volume = engine("volume", "inspect", "--format={{.Mountpoint}}", "repro-matrix-store").strip()
    engine.inside("mount", "-t", "tmpfs", "-o", "size=16m", "none", volume)
    try:
        run = repro("run")
    finally:
        engine.inside("umount", volume)
    assert (run.status, run.only["verdict"], engine.images()) == (3, "broken", before)
    assert "only 16 MiB of disk space is free" in run.only["reason"]


@pytest.mark.network
@pytest.mark.root
def test_a_disk_that_fills_during_a_build_breaks_it_and_keeps_nothing(repro, index, novel, own_home):
    one_package(repro, index, novel)
    repro("lock", *LOCAL)
    with small_disk(own_home / "local", "1100m") as cache:  # where uv unpacks
        with paused(repro, index, novel, "run", *LOCAL, "--json", "-") as (process, release):
            fill(cache)
            release()
            result = only_result(process)
        assert (process.returncode, result["verdict"]) == (3, "broken")
        assert "No space left" in result["reason"]

        (cache / "filler").unlink()
        assert repro("run", *LOCAL).only["verdict"] == "passed"


@pytest.mark.root
def test_a_disk_that_fills_during_a_check_is_no_verdict(repro, index, tmp_path):
    repro.write("matrix.yaml", "environments: {e: {}}")
    repro.write("cases/c/repro.py", calls_in(index) + "with open('out', 'w') as file: file.write('x')")
    with small_disk(tmp_path / "small", "16m") as disk:
        repro.env["TMPDIR"] = str(disk)
        with paused(repro, index, "started", "run", *HOST, "--json", "-") as (process, release):
            fill(disk)
            release()
            result = only_result(process)
    assert (process.returncode, result["verdict"]) == (3, "broken")
    assert "disk was full" in result["reason"]
