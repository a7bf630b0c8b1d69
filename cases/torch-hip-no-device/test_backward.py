"""A backward pass that never touches a GPU."""

import pytest
import torch
from hip_guard import register_hip_guard


def backward_on_cpu():
    weights = torch.ones(2, requires_grad=True)
    (3 * weights).sum().backward()
    assert weights.grad.tolist() == [3, 3]


def test_as_reported(tmp_path):
    if not torch.version.hip:
        register_hip_guard(tmp_path)
    backward_on_cpu()


@pytest.mark.skipif(bool(torch.version.hip), reason="this is a ROCm build")
def test_fixed_by_a_cpu_build():
    backward_on_cpu()
