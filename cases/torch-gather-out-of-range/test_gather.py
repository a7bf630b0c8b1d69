"""The values of four actions in each of two states, and the action that was taken in each."""

import torch


def values_of_actions_taken(dimension):
    values = torch.tensor([[0.0, 1.0, 2.0, 3.0], [4.0, 5.0, 6.0, 7.0]], device="cuda")
    taken = torch.tensor([[3], [1]], device="cuda")
    return values.gather(dimension, taken).tolist()


def test_mistake():
    assert values_of_actions_taken(0) == [[3], [5]]


def test_fixed():
    assert values_of_actions_taken(1) == [[3], [5]]
