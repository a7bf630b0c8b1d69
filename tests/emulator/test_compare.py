"""`repro compare`. No real GPU is at hand, so the emulator passes for one."""

from dataclasses import replace

import pytest

from repro_matrix.results.agreement import compare, exit_status
from repro_matrix.results.check_result import Tolerance
from repro_matrix.results.observation import Failure, Value
from support.cli import HOST, x86_only
from support.cuda import TINY_FRAMEWORK, driver_variables
from support.runs import record

ERROR = Failure("exception", "CUDA error: device-side assert triggered", "RuntimeError")


def loss(number, **more):
    return {"values": {"loss": Value((), (number,))}, **more}


@pytest.mark.parametrize(
    ("emulated", "real", "outcome", "status"),
    [
        ({}, {}, "agrees", 0),
        ({"failure": ERROR}, {"failure": ERROR}, "agrees", 0),
        ({}, {"failure": ERROR}, "disagrees", 1),
        ({"failure": replace(ERROR, type="IndexError")}, {"failure": ERROR}, "disagrees", 1),
        ({"failure": replace(ERROR, message="out of memory")}, {"failure": ERROR}, "disagrees", 1),
        (loss(1.0001), loss(1.0), "agrees", 0),
        (loss(1.0001), loss(1.0, tolerances={"loss": Tolerance()}), "disagrees", 1),
        (loss(float("nan")), loss(1.0), "disagrees", 1),
        ({}, loss(1.0), "disagrees", 1),
        ({"verdict": "inconclusive"}, {}, "not compared", 3),
        ({"case": "another"}, {}, "not compared", 3),
    ],
)
def test_outcomes(emulated, real, outcome, status):
    results = [
        replace(record("t", "passed", cell), **facts) for cell, facts in (("e", emulated), ("r", real))
    ]
    found = list(compare(results, {"r": "e"}))
    assert ([each.outcome for each in found], exit_status(found)) == ([outcome], status)


def test_it_refuses_a_device_that_is_not_real_hardware(repro):
    repro.write("bug.py")
    refused = repro("compare", "bug.py", "--device", "emulated", *HOST)
    assert (refused.status, "Name real NVIDIA GPUs" in refused.error) == (2, True)
    absent = repro("compare", "bug.py", "--device", "cuda-x64", *HOST)
    assert (absent.status, "nothing can be compared here" in absent.error) == (3, True)


@x86_only
@pytest.mark.network  # the emulator's compiler is downloaded
def test_it_prints_each_disagreement_with_a_gpu_like_the_real_one(repro, home):
    repro.write("c/tiny.py", TINY_FRAMEWORK)
    repro.write(
        "c/test_a.py",
        """
        import os, tiny
        IS_TWIN = "emulated" in os.environ["REPRO_DEVICE"]
        def test_same_memory(): tiny.allocate(2**31)
        def test_number(record_property): record_property("n", 1 + IS_TWIN)
        def test_ending(): assert IS_TWIN
        def test_invented(): tiny.computed()
        """,
    )
    settings = driver_variables(home, count=1)
    run = repro("compare", "c", *HOST, env=settings)
    outcomes = [(each["real_cell"], each["outcome"]) for each in run.data["comparisons"]]
    assert outcomes == [("try/cuda", each) for each in ("agrees", "disagrees", "disagrees", "not compared")]
    assert (run.status, "agrees on 1 of 3" in run.text) == (1, True)
    assert "n is 2.0, against 1.0 on cuda" in run.text
