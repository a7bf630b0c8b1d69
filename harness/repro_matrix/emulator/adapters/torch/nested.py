"""The nested tensors that `nn.TransformerEncoder` makes of a padded batch when it is not training."""

from typing import Any

import torch

from .emulator import UnknownError, on_host

MAKES_ONE = "aten::_nested_from_padded"
TAKE_ONE = {"aten::_transformer_encoder_layer_fwd", "aten::to_padded_tensor"}
"""None of them writes to its arguments, so a copy serves as well as a view."""


def copy_on_host(tensor: Any) -> Any:
    if not hasattr(torch, "_nested_tensor_from_tensor_list"):
        raise UnknownError("this torch is too old for nested tensors to be computed")
    return torch._nested_tensor_from_tensor_list([on_host(part) for part in tensor.unbind()])


def fill(owed: Any, computed: Any) -> Any:
    """Part by part, since the two may be laid out differently."""
    if owed is None or not owed.is_nested:
        raise UnknownError("its CUDA code gave no nested tensor")
    targets, sources = owed.unbind(), computed.unbind()
    if [part.shape for part in targets] != [part.shape for part in sources]:
        raise UnknownError("the CPU gives a nested tensor of other shapes")
    for target, source in zip(targets, sources):
        on_host(target).copy_(source)
    return owed
