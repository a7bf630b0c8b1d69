"""A value network on one GPU, and its target on another."""

import torch


def value_and_target():
    return torch.ones(4, device="cuda:0"), torch.ones(4, device="cuda:1")


def test_mistake():
    value, target = value_and_target()
    assert (value - target).shape == (4,)


def test_fixed():
    value, target = value_and_target()
    assert (value - target.to(value.device)).device == value.device
