"""The budget, and `repro gc`. These come last, as they empty the store and the engine."""

import json
import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro_matrix.monitor import Monitor
from repro_matrix.store.policy import Item, Rules, decide
from repro_matrix.store.store import Store
from repro_matrix.system.owners import me
from support.cli import DOCKER, HOST, LOCAL
from support.faults import DATE, calls_in, one_package, paused

MIB = 2**20


def removed(outcome):
    assert outcome.status == 0
    return {item["name"] for item in outcome.data["items"] if item["action"] == "remove"}


def built(repro, name, *arguments, env=None):
    (environment,) = repro("build", "--cell", f"{name}/*", *arguments, env=env).data["environments"]
    assert environment["status"] == "built"
    return environment["image"]


def packages(repro, index, novel, names):
    for name in names:
        index.add(novel + name, "1.0", DATE, code="#" * 4 * MIB)
    repro.matrix(**{name: f"packages: {{{novel}{name}: 1.0}}" for name in names})


@given(
    st.lists(st.tuples(st.integers(0, 9), st.none() | st.integers(1, 20), st.booleans(), st.booleans())),
    st.integers(0, 40),
)
def test_the_budget_takes_the_oldest_and_only_what_it_must_and_may(rows, budget):
    items = [Item("image", str(n), *row[:3], lambda: True, row[3]) for n, row in enumerate(rows)]
    fates = decide(items, Rules(budget))
    gone = [fate.item for fate in fates if fate.goes]
    counted = [fate.item for fate in fates if not fate.goes and fate.item.used]
    spared = [item for item in counted if item.size and not item.in_use]
    assert all(item.used and not item.in_use for item in gone)
    assert sum(item.size for item in counted) <= budget or not spared
    assert not gone or sum(item.size for item in counted) + max(item.size for item in gone) > budget
    assert all(old.used <= new.used for old in gone for new in spared if not old.downloads)


def test_a_run_past_the_budget_evicts_older_environments_and_keeps_its_own(repro, engine, index, novel):
    packages(repro, index, novel, "ab")
    repro.write("cases/c/repro.py", "")
    old = repro("run", "--cell", "a/*").only["image"].partition(":")[2]

    new = repro("run", "--cell", "b/*", env={"REPRO_BUDGET": "1MiB"}).only["image"].partition(":")[2]

    kept = [item["name"] for item in repro("gc", "--dry-run").data["items"] if item["kind"] == "environment"]
    assert [f"repro-matrix-store/environments/{name}" in kept for name in (old, new)] == [False, True]
    again = repro("run")
    assert [result["verdict"] for result in again.results] == ["passed", "passed"]
    assert ("build a ..." in again.text, "build b ..." in again.text) == (True, False)


def test_a_build_past_the_budget_evicts_our_image_and_not_another_stores(repro, engine, index, novel):
    packages(repro, index, novel, "ab")
    a = built(repro, "a")
    theirs = "repro-matrix/env:of-another-store"
    python = next(image for image in engine.images() if "/python:" in image)
    engine("create", "--name=source", python)
    engine("commit", "source", theirs)
    engine("rm", "source")

    b = built(repro, "b", env={"REPRO_BUDGET": "1MiB"})

    assert [image in engine.images() for image in (a, b, theirs)] == [False, True, True]
    sizes = {item["name"]: item["bytes"] for item in repro("gc", "--dry-run").data["items"]}
    assert 4 * MIB < sizes[b] < 5 * MIB  # what it shares with others is not counted again
    engine("rmi", theirs)


@pytest.mark.network
def test_the_least_recently_used_local_environment_goes_first_and_a_live_one_never(
    repro, index, novel, own_home
):
    def environments():
        return {path.stem[-1] for path in own_home.glob(f"envs/*/lib/python3.11/site-packages/{novel}?.py")}

    packages(repro, index, novel, "ab")
    for name in "aba":
        built(repro, name, *LOCAL)
    items = [i for i in repro("gc", "--dry-run", *LOCAL).data["items"] if i["kind"] != "run"]
    last = max(n for n, item in enumerate(items) if item["kind"] == "environment")
    room = sum(item["bytes"] for item in items[last:]) + 3 * MIB
    assert environments() == {"a", "b"}

    repro("gc", *LOCAL, env={"REPRO_BUDGET": f"{room // 1024}KiB"})

    assert environments() == {"a"}

    repro.write("cases/c/repro.py", calls_in(index) + "import email.mime.text")
    with paused(repro, index, "started", "run", *LOCAL, "--cell", "a/*") as (process, release):
        assert repro("gc", "--all", *LOCAL).status == 0
        release()
        process.communicate()
    assert (process.returncode, environments()) == (0, {"a"})


def test_gc_takes_nothing_that_is_in_use_or_not_ours(repro, engine, index, novel, own_home, tmp_path):
    index.add(f"{novel}idle", "1.0", DATE)
    one_package(repro, index, novel)
    first = built(repro, "e")
    replayed = f"repro-matrix/bundle:{me()}-0"  # as a live replay's image is named
    engine("create", "--name=source", engine.base, "true")
    engine("commit", "--change=LABEL repro-matrix.kind=bundle", "source", replayed)
    engine("rm", "source")
    # While its second environment is resolved, the run has no container of the first.
    repro.matrix(e=f"packages: {{{novel}: 1.0}}", later=f"packages: {{{novel}idle: 1.0}}")
    repro.write("cases/c/repro.py")
    engine("create", "--name=users", engine.base, "true")
    engine("commit", "--change=LABEL repro-matrix.kind=environment", "users", "users:own")
    engine("volume", "create", "users")
    foreign = [own_home / "envs/notes", own_home / "tmp/notes"]
    for folder in foreign:
        folder.mkdir(parents=True)
    elsewhere = {"REPRO_HOME": str(tmp_path / "another store")}

    with paused(repro, index, f"{novel}idle", "run", "-j1", "--json", "-") as (process, release):
        assert not removed(repro("gc", "--all", env=elsewhere)) & {first, "repro-matrix-store"}
        release()
        assert [r["verdict"] for r in json.loads(process.communicate()[0])["results"]] == ["passed"] * 2

    before = engine.images()
    assert first in before
    assert removed(repro("gc")) == set()
    planned = repro("gc", "--all", "--dry-run")
    assert engine.images() == before
    assert removed(repro("gc", "--all")) == removed(planned) >= {first, "repro-matrix-store"}
    assert engine.images() == {engine.base, "users:own", replayed}
    assert (engine.containers(), engine.volumes()) == (["users"], {"users"})
    assert not (own_home / "conda/packages").exists()
    for folder in foreign:
        folder.rmdir()
    engine("rm", "users")
    engine("rmi", "users:own", replayed)
    engine("volume", "rm", "users")


def test_old_runs_and_stale_entries_go_but_never_a_live_run_or_the_history(repro, index, tmp_path):
    store = Store(tmp_path / "home", Monitor())
    repro.env["REPRO_HOME"] = str(store.root)
    stale, fresh = (repro.write(store.root / f"projects/{digit * 16}/file").parent for digit in "01")
    os.utime(stale, (time.time() - 31 * 86400,) * 2)
    repro.write("matrix.yaml", "environments: {e: {}}")
    repro.write("cases/c/repro.py", calls_in(index))
    runs = repro.folder / ".repro/runs"
    with paused(repro, index, "started", "run", *HOST):
        (live,) = runs.iterdir()
        history = repro.write(".repro/history.sqlite")
        later = [repro.write(runs / f"29990101-0000{n:02}-x/results.json").parent for n in range(22)]
        assert repro("gc", *LOCAL).status == 0
        assert (set(runs.iterdir()), stale.exists(), fresh.exists()) == ({live, *later[2:]}, False, True)
        assert repro("gc", "--all", *LOCAL).status == 0
        assert (set(runs.iterdir()), history.exists(), fresh.exists()) == ({live, later[-1]}, True, False)


def test_with_a_silent_engine_gc_still_frees_the_store(repro, tmp_path):
    entry = repro.write(tmp_path / f"home/projects/{'0' * 16}/file")
    outcome = repro("gc", "--all", *DOCKER, env={"REPRO_HOME": str(tmp_path / "home")})
    assert (outcome.status, entry.exists()) == (3, False)
    assert "does not answer" in outcome.error


def test_a_budget_that_is_no_size_is_refused(repro):
    outcome = repro("gc", *LOCAL, env={"REPRO_BUDGET": "lots"})
    assert (outcome.status, outcome.error[:33]) == (2, "REPRO_BUDGET: 'lots' is not a siz")


def test_gc_refuses_a_matrix_that_is_not_there(repro):
    outcome = repro("gc", "--all", "-f", "mistyped.yaml", *LOCAL)
    assert outcome.status == 2
    assert "mistyped.yaml: is not a file" in outcome.error


def test_gc_takes_the_folder_of_a_matrix_as_run_does(repro, tmp_path):
    repro.write("inner/matrix.yaml", "environments: {e: {}}")
    inner, outer = (
        [repro.write(f"{folder}/.repro/runs/29990101-00000{n}-x/results.json") for n in range(2)]
        for folder in ("inner", ".")
    )
    assert repro("gc", "--all", "-f", "inner", *LOCAL, env={"REPRO_HOME": str(tmp_path / "home")}).status == 0
    assert [path.exists() for path in (*inner, *outer)] == [False, True, True, True]
