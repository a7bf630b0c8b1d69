"""Three classes, which a data set numbers from 1 to 3."""

import math

import torch
from torch.nn import functional

LABELS = torch.tensor([1, 3, 2])


def assert_loss_of_a_blind_guess(labels):
    loss = functional.cross_entropy(torch.zeros(3, 3, device="cuda"), labels.cuda())
    assert math.isclose(loss.item(), math.log(3), rel_tol=1e-5)


def test_mistake():
    assert_loss_of_a_blind_guess(LABELS)


def test_fixed():
    assert_loss_of_a_blind_guess(LABELS - 1)
