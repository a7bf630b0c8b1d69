"""A model that joins several representations of an observation, one of them a CNN."""

import os

import torch
from torch import nn


class Joined(nn.Module):
    def __init__(self, container):
        super().__init__()
        self.cnn_parts = container([nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Flatten())])
        self.head = nn.Linear(4 * 5 * 5, 2)

    def forward(self, grid):
        return self.head(torch.cat([part(grid) for part in self.cnn_parts], dim=-1))


def assert_registered(model):
    registered = {id(parameter) for parameter in model.parameters()}
    missing = [p for part in model.cnn_parts for p in part.parameters() if id(p) not in registered]
    assert not missing, "{} of the CNN's parameters are not registered".format(len(missing))


def assert_runs_on_the_best_device(model):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if os.environ.get("REPRO_DEVICE_KIND") == "cuda" and os.environ["REPRO_DEVICE_COUNT"] != "0":
        assert device == "cuda", "this cell has a GPU, but torch cannot use it"
    assert model.to(device)(torch.zeros(1, 3, 7, 7, device=device)).shape == (1, 2)


def test_as_reported():
    assert_runs_on_the_best_device(Joined(list))


def test_cnn_is_registered():
    assert_registered(Joined(list))


def test_fixed():
    model = Joined(nn.ModuleList)
    assert_registered(model)
    assert_runs_on_the_best_device(model)
