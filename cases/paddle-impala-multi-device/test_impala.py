"""A few data-parallel training steps, with gradients clipped by their global norm."""

import os

import numpy as np
from paddle import fluid

# Read first: parl.compile, for one, overwrites CPU_NUM.
DEVICES = int(os.environ.get("REPRO_DEVICE_COUNT") or os.environ.get("CPU_NUM", "1"))
ON_GPU = os.environ.get("REPRO_DEVICE_KIND") == "cuda"


def train(reduce_strategy):
    program, startup = fluid.Program(), fluid.Program()
    with fluid.program_guard(program, startup):
        observation = fluid.layers.data("observation", shape=[4], dtype="float32")
        value = fluid.layers.fc(fluid.layers.fc(observation, 8), 1)
        loss = fluid.layers.reduce_mean(fluid.layers.square(value))
        fluid.clip.set_gradient_clip(fluid.clip.GradientClipByGlobalNorm(40.0))
        fluid.optimizer.Adam(1e-3).minimize(loss)
    executor = fluid.Executor(fluid.CUDAPlace(0) if ON_GPU else fluid.CPUPlace())
    executor.run(startup)

    strategy = fluid.BuildStrategy()
    strategy.reduce_strategy = reduce_strategy
    parallel = fluid.CompiledProgram(program).with_data_parallel(loss_name=loss.name, build_strategy=strategy)
    feed = {"observation": np.ones((4 * DEVICES, 4), "float32")}
    for _ in range(3):
        (losses,) = executor.run(parallel, feed=feed, fetch_list=[loss.name])
        assert losses.size == DEVICES, "one loss should come back from each device"


def test_as_reported():
    train(fluid.BuildStrategy.ReduceStrategy.Reduce)


def test_fixed():
    train(fluid.BuildStrategy.ReduceStrategy.AllReduce)
