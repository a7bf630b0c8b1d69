import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from repro_matrix.system.owners import Owner, me
from support.cli import DOCKER, HOST
from support.faults import calls_in, one_package, paused, processes_with

SLEEPER = (
    "import subprocess\nsubprocess.Popen(['sh', '-c', 'sleep 600; : {}'], env={{}}, start_new_session=True)\n"
)


def test_after_kill_9_at_each_stage_the_next_run_works_and_clears_up(
    repro, runtime, index, novel, own_home, tmp_path, private_engine
):
    (temporary := tmp_path / "tmp").mkdir()
    repro.env["TMPDIR"] = str(temporary)
    sleeper = f"sleeper-{novel}"
    one_package(repro, index, novel, then=SLEEPER.format(sleeper) + calls_in(index), more="network: true")
    earlier = set()

    def leftovers():
        found = {*own_home.glob("tmp/*"), *temporary.glob("repro-*"), *processes_with(sleeper)}
        if runtime == DOCKER:
            found |= {*private_engine.containers(), *private_engine.volumes() - {"repro-matrix-store"}}
        return found

    for stage, waits_for in [("resolve", novel), ("build", novel), ("run", "started")]:
        with paused(repro, index, waits_for, "run", *runtime) as (process, _):
            process.kill()
            steps = [
                line.split()[0]
                for line in process.communicate()[1].splitlines()
                if "e/cpu" in line or " e " in line
            ]
            assert steps[-1] == stage
            assert leftovers()
            assert not earlier & leftovers()
            earlier = leftovers()
            if stage == "resolve":  # or the next run would stop here too
                assert repro("lock", *runtime).status == 0
            if stage == "run":
                assert processes_with(sleeper)
                last = repro("run", *runtime)

    assert last.only["verdict"] == "passed"
    assert "killed run" in last.text
    assert leftovers() == set()


def test_what_a_live_owner_or_another_host_has_is_left_alone(repro, engine, own_home):
    ended = subprocess.check_output(
        [sys.executable, "-c", "from repro_matrix.system.owners import me; print(me())"], text=True
    )
    ended = Owner.named_in(ended)
    kept = [me(), replace(ended, boot="0" * 10), replace(ended, namespace="0" * 6)]
    engine("volume", "create", "repro-matrix-store")
    probes = engine.folder / "data/volumes/repro-matrix-store/_data/probes"
    holding = ("--label=repro-matrix.owner=x", "--volume=repro-matrix-store:/held", engine.base, "true")
    for owner in [*kept, ended]:
        (probes / f"{owner}-x").mkdir(parents=True)
        (own_home / f"tmp/{owner}-x").mkdir(parents=True)
        engine("create", f"--name=repro-{owner}-x", *holding)

    status = repro("gc", *DOCKER).status

    containers, folders = engine.containers(), list(own_home.glob("tmp/*"))
    engine("rm", *containers)
    for folder in folders:
        folder.rmdir()
    assert status == 0
    assert set(containers) == {f"repro-{owner}-x" for owner in kept}
    assert {folder.name for folder in folders} == set(os.listdir(probes)) == {f"{owner}-x" for owner in kept}


@pytest.mark.parametrize(
    ("change", "earlier_boot", "ended"),
    [
        ({}, True, False),
        ({"started": "none"}, False, True),  # its pid has been reused
        ({"boot": "0" * 10}, True, True),
        ({"boot": "0" * 10}, False, False),
    ],
)
def test_an_owner_is_more_than_its_pid(change, earlier_boot, ended):
    assert Owner.named_in(f"repro-{me()}-x").pid == os.getpid()
    assert replace(me(), **change).has_ended(lambda boot: earlier_boot) is ended


def test_a_run_beside_a_live_one_leaves_its_processes(repro, index):
    repro.write("matrix.yaml", "environments: {e: {}}")
    repro.write("cases/c/repro.py", calls_in(index))
    with paused(repro, index, "started", "run", *HOST, "--json", "-") as (process, release):
        assert repro("run", *HOST).status == 0
        release()
        assert [r["verdict"] for r in json.loads(process.communicate()[0])["results"]] == ["passed"]


def test_an_engine_that_dies_breaks_the_check_and_its_containers_go_later(repro, engine, index, novel):
    one_package(repro, index, novel, then=calls_in(index), more="network: true")
    with paused(repro, index, "started", "run", "--json", "-") as (process, _):
        engine.kill()
        stdout, stderr = process.communicate()
    (result,) = json.loads(stdout)["results"]
    assert (process.returncode, result["verdict"], result["failure"]) == (3, "broken", None)
    assert "lost the Docker engine" in result["reason"]
    assert "Traceback" not in stderr

    engine.start()
    engine.reach(index)
    assert engine.containers()
    assert repro("run").only["verdict"] == "passed"
    assert engine.containers() == []
