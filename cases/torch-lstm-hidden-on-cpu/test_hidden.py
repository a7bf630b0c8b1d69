"""One training step of a recurrent policy."""

import torch
from torch import nn


def step(hidden_device):
    lstm = nn.LSTM(input_size=3, hidden_size=5, num_layers=2).cuda()
    hidden = torch.zeros(2, 1, 5, device=hidden_device)
    output, _ = lstm(torch.ones(4, 1, 3).cuda(), (hidden, hidden))
    output.sum().backward()
    assert output.shape == (4, 1, 5)
    assert all(weight.grad.shape == weight.shape for weight in lstm.parameters())


def test_mistake():
    step("cpu")


def test_fixed():
    step("cuda")
