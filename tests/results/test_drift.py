import math
import shlex

import pytest

from repro_matrix.results.check_result import CheckResult, DeviceSummary, Tolerance
from repro_matrix.results.drift import across_cells, difference
from repro_matrix.results.observation import Value
from repro_matrix.results.verdict import Verdict
from support.cli import HOST


@pytest.mark.parametrize(
    ("seen", "reference", "said"),
    [
        (Value((), (100.9,)), Value((), (100.0,)), ""),
        (Value((), (102.0,)), Value((), (100.0,)), "is 102.0, against 100.0"),
        (Value((), (math.nan,)), Value((), (math.nan,)), ""),
        (Value((), (1.0,)), Value((), (math.inf,)), "is 1.0, against inf"),
        (Value((2,), (1.0, 1.0)), Value((), (1.0,)), "has the shape [2], against []"),
        (
            Value((2, 2), (9.0, 1.0, math.nan, 1.0)),
            Value((2, 2), (1.0,) * 4),
            "differs in 2 of 4 numbers; at [1, 0] it is nan, against 1.0",
        ),
    ],
)
def test_a_difference_is_told_only_beyond_the_tolerance(seen, reference, said):
    assert difference(seen, reference, Tolerance(rtol=0.01)) == said


def test_emulated_cells_are_left_out_and_a_missing_value_is_not():
    def record(cell, number, emulated=False):
        values = {"x": Value((), (number,))} if number else {}
        device = DeviceSummary("d", "cuda", 1, emulated)
        tolerances = dict.fromkeys(values, Tolerance())
        return CheckResult(
            cell, "c", "t", Verdict.PASSED, "", "docker", device, values=values, tolerances=tolerances
        )

    records = [record("a", 7, emulated=True), record("b", 1), record("c", 1), record("d", None)]
    assert [r.verdict for r in across_cells(records)] == ["passed", "passed", "passed", "regressed"]


def test_values_are_compared_across_cells_and_with_the_last_run(repro):
    repro.write("matrix.yaml", "environments: {e: {devices: [cpu, cpu-x2]}}")
    repro.write("cases/c/case.yaml", "tolerances: {'w*': {rtol: 1e-3}}")
    repro.write(
        "cases/c/repro.py",
        """
        import json, os
        weights = [float("nan"), eval(os.environ["W"], {"n": int(os.environ["REPRO_DEVICE_COUNT"])})]
        json.dump({"weights": weights, "seconds": os.getpid()}, open(os.environ["REPRO_VALUES"], "w"))
        """,
    )
    first = repro("run", *HOST, env={"W": "1 + n / 1e4"})
    assert (first.status, first.results[0]["values"]["weights"]) == (
        0,
        {"shape": [2], "numbers": ["nan", 1.0001]},
    )
    assert "as no `tolerances` entry names them: seconds" in first.text

    everywhere = repro("run", *HOST, env={"W": "2"})
    assert (everywhere.status, len(everywhere.data["news"]["drifts"])) == (0, 2)
    assert "DRIFTED" in everywhere.text

    apart = repro("run", *HOST, env={"W": "n"}).results[1]
    assert (
        apart["reason"]
        == "drifted: weights differs in 1 of 2 numbers; at [1] it is 2.0, against 1.0 in e/cpu"
    )
    assert repro(*shlex.split(apart["rerun"])[1:], env={"W": "n"}).status == 1
