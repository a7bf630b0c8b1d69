"""Files that the first release wrote open whole. Never regenerate them: a later format gets a new folder.

These tests use the `repro` command alone. A later release may add keys, but never drop or change one.
"""

import json
import shutil

import pytest
import yaml

from support.cli import FIXTURES, LOCAL, x86_only


def stored(name):
    return json.loads((FIXTURES / name).read_text())


def cut_to(old, new):
    """`new` without the keys that `old` lacks, at any depth. It equals `old` if nothing was lost."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: cut_to(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [cut_to(*pair) for pair in zip(old, new, strict=True)]
    return new


def test_results_come_back_with_their_failures_values_and_causes(repro):
    old = stored("results-1/results.json")

    report = repro("report", FIXTURES / "results-1/results.json")

    assert (report.status, cut_to(old, report.data)) == (1, old)


def test_two_shards_merge_as_they_did(repro):
    old = stored("shards-1/merged.json")
    del old["id"]  # each merge makes its own
    in_shards = [result for n in (1, 2) for result in stored(f"shards-1/shard-{n}.json")["results"]]
    for merged, result in zip(old["results"], in_shards, strict=True):
        merged["values"] = result["values"]  # the first release's merge rounded whole numbers above 2**53

    report = repro("report", FIXTURES / "shards-1/shard-1.json", FIXTURES / "shards-1/shard-2.json")

    assert (report.status, cut_to(old, report.data)) == (1, old)


def test_one_shard_comes_back_and_the_other_is_missed(repro):
    old = stored("shards-1/shard-1.json")["results"]

    report = repro("report", FIXTURES / "shards-1/shard-1.json")

    assert cut_to(old, report.results) == old
    assert "2/2" in report.error


@pytest.fixture
def lock(repro):
    """Copies the project whose matrix has `project` and `force`, and whose lock has `via`."""
    shutil.copytree(FIXTURES / "lock-1", repro.folder, dirs_exist_ok=True)
    entry = yaml.safe_load((repro.folder / "matrix.lock").read_text())["environments"]["e"]
    return entry["locked"]["linux-x86_64"]


def versions(lock):
    return {name: str(package["version"]) for name, package in lock["packages"].items()}


@x86_only
def test_a_lock_with_a_project_and_a_forced_pin_is_still_in_force(repro, lock):
    (cell,) = repro("plan").data["cells"]

    old = {"python": lock["python"], "packages": versions(lock)}
    assert cut_to(old, cell["locked"]) == old


@x86_only
@pytest.mark.network
def test_that_lock_is_installed_as_it_is_and_not_rewritten(repro, lock):
    result = repro("run", *LOCAL).only

    assert result["verdict"] == "passed"
    assert result["packages"].items() >= versions(lock).items()
    assert (repro.folder / "matrix.lock").read_bytes() == (FIXTURES / "lock-1/matrix.lock").read_bytes()
