"""A small CNN's training step on the CPU and on an emulated GPU, in turns and in one process.

Usage: python benchmarks/values/run.py PYTHON training_step.py
Use torch 2.9 or later. In older releases the adapter slows the CPU's step too, which flatters the ratio.
"""

import os
import statistics
import time
from pathlib import Path

import torch
from torch import nn

ROUNDS, WARM_UP = 30, 5


def block(channels_in, channels_out):
    convolution = nn.Conv2d(channels_in, channels_out, 3, padding=1)
    return [convolution, nn.BatchNorm2d(channels_out), nn.ReLU(), nn.MaxPool2d(2)]


def stepper(device, batch):
    torch.manual_seed(0)
    model = nn.Sequential(*block(3, 32), *block(32, 64), nn.Flatten(), nn.Linear(64 * 8 * 8, 10)).to(device)
    x, y = torch.randn(batch, 3, 32, 32).to(device), torch.randint(10, (batch,)).to(device)
    optimizer = torch.optim.Adam(model.parameters())

    def step():
        """Gives its wall time and its processor time, in milliseconds."""
        wall, processor = time.perf_counter(), time.process_time()
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        loss.item()
        return 1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - processor)

    return step


def main():
    print(f"torch {torch.__version__}, {torch.get_num_threads()} thread, medians of {ROUNDS} steps")
    for batch in (2, 32, 128):
        on_cpu, on_gpu = stepper("cpu", batch), stepper("cuda", batch)
        rounds = [(on_cpu(), on_gpu()) for _ in range(WARM_UP + ROUNDS)][WARM_UP:]
        for column, clock in enumerate(["wall", "processor"]):
            cpu, gpu = (statistics.median(each[side][column] for each in rounds) for side in (0, 1))
            print(f"batch {batch:3}, {clock:9}: CPU {cpu:6.1f} ms, emulated {gpu:6.1f} ms, x{gpu / cpu:.2f}")
    journal = Path(os.environ["REPRO_EMULATOR_JOURNAL"]).read_text()
    assert "skip\t" not in journal, "a kernel was skipped, so these times are too low"


if __name__ == "__main__":
    main()
