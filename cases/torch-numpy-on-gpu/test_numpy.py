"""An action goes from the policy's device to an environment that takes arrays."""

import pytest
import torch

pytest.importorskip("numpy")


@pytest.fixture
def action():
    return torch.tensor([0.5, -0.5]).cuda()


def test_mistake(action):
    assert action.numpy().tolist() == [0.5, -0.5]


def test_fixed(action):
    assert action.cpu().numpy().tolist() == [0.5, -0.5]
