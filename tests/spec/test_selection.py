import pytest

from repro_matrix.errors import ConfigError
from repro_matrix.spec.adhoc import Adhoc
from repro_matrix.spec.matrix import read_matrix
from repro_matrix.spec.selection import Filters, select_cells

MATRIX = """
environments:
  a: {packages: {torch: [1.12.1, "1.12.*", latest]}, devices: [cpu, cuda]}
  hip: {conda: {pytorch: ["1.7.1 cpu*", "1.13.0 cpu*"]}, devices: [rocm-none]}
  rare: {default: false, packages: {torch: 1.7.1+rocm3.8}}
exclude:
  - {packages: {torch: "<2"}, device: cuda}
  - {python: "3.6"}
profiles:
  old: {packages: {torch: "<1.8"}}
  rare: [{environment: rare}]
  arm: {environment: hip, platform: linux-aarch64}
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "matrix.yaml").write_text(MATRIX)
    return tmp_path / "matrix.yaml"


def ids(path, platform="linux-x86_64", **filters):
    return [cell.id for cell in select_cells(read_matrix(path), Filters(**filters), platform).cells]


@pytest.mark.parametrize(
    ("filters", "wanted"),
    [
        ({"cells": ["*/cuda"]}, ["a/torch-latest/cuda"]),
        ({"cells": ["a/torch-1.12.*/cpu"]}, ["a/torch-1.12.*/cpu"]),
        ({"cells": ["*/cpu"]}, ["a/torch-1.12.1/cpu", "a/torch-1.12.*/cpu", "a/torch-latest/cpu"]),
        ({"cells": ["rare"]}, ["rare/cpu"]),
        ({"profiles": ["old"]}, ["hip/pytorch-1.7.1-cpu*/rocm-none"]),
        ({"profiles": ["old", "rare"], "cells": ["*/cpu"]}, ["rare/cpu"]),
    ],
)
def test_filters(path, filters, wanted):
    assert ids(path, **filters) == wanted


def test_a_non_default_environment_stays_out_unless_named(path):
    assert {cell.split("/")[0] for cell in ids(path)} == {"a", "hip"}


def test_a_profile_can_differ_by_platform(path):
    assert len(ids(path, "linux-aarch64", profiles=["arm"])) == 2
    with pytest.raises(ConfigError, match="matches no cell"):
        ids(path, profiles=["arm"])


def test_what_the_text_leaves_open_is_decided_after_locking(path):
    selection = select_cells(read_matrix(path), Filters(), "linux-x86_64")
    assert [selection.admits(selection.cells[0], python, {}) for python in ("3.6.15", "3.7.12")] == [
        False,
        True,
    ]


def test_flags_over_an_environment_rename_its_cells(path):
    cells = Adhoc(["Torch==1.12.1", "six"], environment="hip", file=path).matrix().cells
    assert [cell.id for cell in cells] == ["hip/pytorch-1.12.1-cpu*/rocm-none"]
    assert [request.name for request in cells[0].environment.packages] == ["six"]
