"""One executor owns a model's variables; a second borrows them, as PARL does to sync a target network."""

import os

import numpy as np
from paddle import fluid

DEVICES = int(os.environ.get("REPRO_DEVICE_COUNT") or os.environ.get("CPU_NUM", "1"))
ON_GPU = os.environ.get("REPRO_DEVICE_KIND") == "cuda"


def borrow(owner_devices, owner_runs_first=True):
    places = fluid.cuda_places() if ON_GPU else fluid.cpu_places()
    program, startup = fluid.Program(), fluid.Program()
    with fluid.program_guard(program, startup):
        output = fluid.layers.fc(fluid.layers.data("x", shape=[4], dtype="float32"), 1)
        mean = fluid.layers.reduce_mean(output)
    executor = fluid.Executor(places[0])
    executor.run(startup)
    feed = {"x": np.ones((4 * DEVICES, 4), "float32")}

    owner = fluid.CompiledProgram(program).with_data_parallel(places=places[:owner_devices])
    if owner_runs_first:
        executor.run(owner, feed=feed, fetch_list=[mean.name])
    borrower = fluid.CompiledProgram(program.clone()).with_data_parallel(share_vars_from=owner, places=places)
    (means,) = executor.run(borrower, feed=feed, fetch_list=[mean.name])
    assert means.size == DEVICES, "one mean should come back from each device"


def test_as_reported():
    borrow(owner_devices=1)


def test_owner_has_not_run():
    borrow(owner_devices=DEVICES, owner_runs_first=False)


def test_fixed():
    borrow(owner_devices=DEVICES)
