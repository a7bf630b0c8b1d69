"""The model is on the GPU before the loader's worker is forked."""

import torch
from torch import nn
from torch.utils.data import DataLoader


def step(collate):
    model = nn.Linear(3, 2).cuda()
    rows = [torch.ones(3)] * 4
    (batch,) = DataLoader(rows, 4, collate_fn=collate, num_workers=1, multiprocessing_context="fork")
    assert model(batch.cuda()).shape == (4, 2)


def test_mistake():
    step(lambda rows: torch.stack(rows).cuda())


def test_fixed():
    step(torch.stack)
