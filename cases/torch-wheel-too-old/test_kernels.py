"""torch.cuda.is_available() is true for any GPU, even one that the wheel cannot use."""

import torch


def has_kernels():
    major, minor = torch.cuda.get_device_capability()
    return any("sm_{}{}".format(major, older) in torch.cuda.get_arch_list() for older in range(minor + 1))


def double_on(device):
    assert (2 * torch.ones(2, device=device)).shape == (2,)


def test_mistake():
    double_on("cuda" if torch.cuda.is_available() else "cpu")


def test_fixed():
    double_on("cuda" if has_kernels() else "cpu")
