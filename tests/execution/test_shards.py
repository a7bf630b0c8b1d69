import json
import shutil
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro_matrix.errors import ConfigError
from repro_matrix.execution.inputs import plan_key
from repro_matrix.execution.shards import split
from repro_matrix.monitor import Monitor
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.spec.device import Device
from repro_matrix.spec.discovery import find_cases
from repro_matrix.spec.request import python_request
from repro_matrix.workflows.report import report
from support.cli import FIXTURES, HOST, LOCAL
from support.in_process import run_here
from support.offline import offline_variables

STEADY = ("cell", "case", "check", "verdict", "reason", "failure", "packages", "values", "rerun")


@given(st.lists(st.integers(1, 6), min_size=1, max_size=20), st.integers(1, 8))
def test_a_split_is_even_and_keeps_an_images_cells_together(sizes, count):
    environments = [Environment(f"e{n}", python_request(f"3.11.{n}", "")) for n in range(len(sizes))]
    cells = [
        Cell(e, Device(f"d{n}", "cpu"))
        for e, size in zip(environments, sizes, strict=True)
        for n in range(size)
    ]

    shards = split(cells, count)

    loads = [Counter(shards.values())[index] for index in range(1, count + 1)]
    assert sum(loads) == len(cells)
    assert max(loads) - min(loads) <= max(sizes)
    assert len({(cell.environment.id, shards[cell.id]) for cell in cells}) == len(sizes)


@pytest.fixture
def project(repro):
    """Two images. The value drifts in the one, from the first cell of the other."""
    repro.write("matrix.yaml", "environments: {a: {}, b: {as_of: now, devices: [cpu, cpu-x2]}}")
    repro.write("cases/c/case.yaml", "tolerances: {loss: {atol: 0.1}}")
    repro.write(
        "cases/c/test_a.py",
        """
        import os
        def test_loss(record_property): record_property("loss", int(os.environ["REPRO_DEVICE_COUNT"]))
        def test_fine(): pass
        """,
    )
    return repro


def run_shard(project, name, *flags):
    path = f"shards/{name.replace('/', '-')}.json"
    return project.plain("run", *HOST, "--shard", name, "--json", path, *flags)[0]


def test_merged_shards_equal_a_plain_run_and_a_missing_one_is_noticed(project):
    assert project("plan", "--shards", "5").data["shards"] == ["1/2", "2/2"]
    assert [run_shard(project, name) for name in ("2/3", "3/3")] == [0, 0]
    partial = project("report", "shards")
    assert (partial.status, partial.error.split(",")[0]) == (3, "shard 1/3 is missing")

    run_shard(project, "1/3")
    whole, again = project("report", "shards"), project("report", "shards")
    assert len(project("history").data["runs"]) == 1
    plain = project("run", *HOST)

    assert (whole.status, plain.status, len(plain.results)) == (1, 1, 6)
    assert [[r[k] for k in STEADY] for r in whole.results] == [[r[k] for k in STEADY] for r in plain.results]
    assert whole.data == again.data
    assert (len(whole.data["news"]["failures"]), len(plain.data["news"]["known"])) == (1, 1)

    project("report", "shards")
    assert project("report").data["id"] == plain.data["id"]
    assert project("run", *HOST, "--cell", "b/cpu-x2").data["news"]["recoveries"] == []


def test_a_merge_in_a_fresh_checkout_starts_the_history(project):
    run_shard(project, "1/1")
    shutil.rmtree(project.folder / ".repro")
    merged = project("report", "shards")
    assert [run["id"] for run in project("history").data["runs"]] == [merged.data["id"]]


def test_shards_of_different_runs_are_refused(project):
    run_shard(project, "2/2")
    project.write("cases/c/test_a.py", "def test_fine(): pass")
    run_shard(project, "1/2")
    run = project("report", "shards", "--junit", project.write("junit.xml", "an earlier, green one"))
    assert (run.status, "are not shards of one run" in run.error) == (2, True)
    assert "are not shards of one run" in (project.folder / "junit.xml").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "r.json:1: not valid JSON"),
        ('{"schema": 1, "cells": []}', "r.json: holds no results"),
        ('{"schema": 2, "results": []}', "Upgrade repro-matrix"),
        ('{"schema": 1, "results": [{"cell": 3}]}', "r.json: results.0.cell: "),
    ],
)
def test_a_file_that_is_no_results_is_named(repro, text, message):
    repro.write("r.json", text)
    run = repro("report", "r.json")
    assert (run.status, message in run.error) == (2, True)


def test_results_that_have_only_the_first_releases_fields_open(repro):
    result = {
        "cell": "e/cpu",
        "case": "c",
        "check": "repro.py",
        "verdict": "regressed",
        "reason": "it failed",
    }
    result |= {"runtime": "docker", "device": {"name": "cpu", "kind": "cpu", "count": 1, "emulated": False}}
    repro.write("r.json", json.dumps({"schema": 1, "results": [result]}))
    run = repro("report", "r.json")
    assert (run.status, run.only["verdict"], "REGRESSED" in run.text) == (1, "regressed", True)


def test_every_input_but_our_own_reports_is_in_the_plan(repro):
    def plan():
        return plan_key([], [], find_cases({repro.folder / "c": "here"}), ())

    repro.write("c/repro.py")
    plans = [plan()]
    for name in ("input.json", "input.xml", "input.html", "input.md"):
        repro.write(f"c/{name}", '{\n  "schema": 1,\n  "id": 1\n}\n')
        plans.append(plan())
    assert len(set(plans)) == 5

    reports = ("--json", "c/r.json", "--junit", "c/r.xml", "--html", "c/r.html", "--markdown", "c/r.md")
    status, *_ = repro.plain("report", FIXTURES / "results-1/results.json", *reports)
    assert (status, plan()) == (1, plans[-1])


def test_shards_that_had_different_locks_are_refused(repro, index, tmp_path):
    repro.env |= offline_variables(tmp_path / "channel", index)
    index.add("zzlib", "1.0", "2024-01-01")
    repro.write("matrix.yaml", "environments: {a: {packages: {zzlib: latest}}, b: {}}")
    repro.write("cases/c/repro.py")

    def merge():
        return report([repro.folder / "shards"], repro.folder, Monitor())

    for number in (1, 2):
        run_here(repro, runtime="local", shard=(number, 2))
    assert merge().exit_status == 0
    index.add("zzlib", "2.0", "2024-02-01")
    upgraded = repro("run", *LOCAL, "--shard", "1/2", "--upgrade")
    repro.write("shards/1.json", json.dumps(upgraded.data))
    with pytest.raises(ConfigError, match="the lock of a on linux"):
        merge()


def test_shards_whose_data_differs_only_in_content_are_refused(repro):
    repro.write("matrix.yaml", "environments: {e: {data: {d: data}}}")
    repro.write("cases/c/repro.py")
    for shard, content in (("1/2", "old"), ("2/2", "new")):
        repro.write("data/file", content)
        assert run_shard(repro, shard) == 0
    assert "the data 'd' of e differs" in repro("report", "shards").error
