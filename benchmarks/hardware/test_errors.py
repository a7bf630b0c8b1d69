"""Mistakes. Each test fails, and the comparison holds the emulator's error to the hardware's."""

import os

import pytest
import torch
from torch.nn import functional

DEVICE = "cuda" if os.environ["REPRO_DEVICE_KIND"] == "cuda" else "cpu"


def ones(*shape):
    return torch.ones(*shape, device=DEVICE)


def indexes(*values):
    return torch.tensor(values, device=DEVICE)


MISTAKES = {
    "embedding_index": lambda: functional.embedding(indexes(4), ones(4, 2)),
    "gather_index": lambda: ones(4).gather(0, indexes(4)),
    "class_index": lambda: functional.cross_entropy(ones(1, 4), indexes(4)),
    "probability": lambda: functional.binary_cross_entropy(2 * ones(2), ones(2)),
    "shapes": lambda: ones(2, 3) @ ones(2, 3),
    "types": lambda: ones(2, 2) @ ones(2, 2).double(),
    "singular_matrix": lambda: torch.linalg.inv(ones(2, 2)),
    "two_devices": lambda: ones(2) + torch.ones(2),
    "integer_matmul": lambda: ones(2, 2).long() @ ones(2, 2).long(),
    "memory": lambda: torch.empty(2**48, device=DEVICE),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistake(name):
    MISTAKES[name]().cpu()
