"""One more worker than there are GPUs."""

import torch

WORKER = torch.cuda.device_count()


def test_mistake():
    assert torch.ones(2, device="cuda:{}".format(WORKER)).is_cuda


def test_fixed():
    assert torch.ones(2, device="cuda:{}".format(WORKER % torch.cuda.device_count())).is_cuda
