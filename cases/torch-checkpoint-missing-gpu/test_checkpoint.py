"""Weights from a larger machine."""

import pytest
import torch


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    path = str(tmp_path / "weights.pt")
    with monkeypatch.context() as patch:
        patch.setattr(
            torch.serialization, "location_tag", lambda _: "cuda:{}".format(torch.cuda.device_count())
        )
        torch.save(torch.tensor([1.0, 2.0]), path)
    return path


def test_mistake(checkpoint):
    assert torch.load(checkpoint).tolist() == [1, 2]


def test_fixed(checkpoint):
    weights = torch.load(checkpoint, map_location="cuda:0")
    assert weights.is_cuda
    assert weights.tolist() == [1, 2]
