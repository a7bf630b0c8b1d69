"""DataParallel copies parameters and buffers to each GPU, and nothing else."""

import torch
from torch import nn


class Scaled(nn.Module):
    def __init__(self, as_buffer):
        super().__init__()
        self.linear = nn.Linear(3, 2)
        if as_buffer:
            self.register_buffer("scale", torch.ones(2))
        else:
            self.scale = torch.ones(2).cuda()

    def forward(self, observation):
        return self.linear(observation) * self.scale


def step(model):
    rows = 2 * torch.cuda.device_count()
    output = nn.DataParallel(model.cuda())(torch.ones(rows, 3).cuda())
    output.sum().backward()
    assert output.shape == (rows, 2)


def test_mistake():
    step(Scaled(as_buffer=False))


def test_fixed():
    step(Scaled(as_buffer=True))
