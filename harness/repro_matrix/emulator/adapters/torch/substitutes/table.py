"""The table of substitutes, and what several of them need."""

from typing import Any, Callable, Dict, List, NamedTuple, Sequence

import torch

from ..keys import Key

aten = torch.ops.aten
OPAQUE = object()
"""In place of a result that only the operator's own backward reads."""
SUBSTITUTES: Dict[str, Callable[..., Any]] = {}
AUTOGRAD, VIEW_TRACKING = Key("AutogradCPU"), Key("ADInplaceOrView")


class Seed(NamedTuple):
    """In place of a generator's state, whose shape differs between releases. It fills the whole result."""

    value: Any


def substitute(function: Callable[..., Any]) -> Callable[..., Any]:
    """Use this function for the operator of the same name."""
    SUBSTITUTES[function.__name__] = function
    return function


def widened(tensor: Any) -> Any:
    return tensor.float() if tensor is not None and tensor.element_size() < 4 else tensor


def new_seed(needed: bool) -> Any:
    return torch.randint(1 << 62, ()) if needed else torch.zeros((), dtype=torch.int64)


def gradients(forward: Callable[..., Any], inputs: Sequence[Any], grads: Sequence[Any]) -> List[Any]:
    """Run the forward again, under autograd. An input or a gradient that is absent is None."""
    own_saving = torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda tensor: tensor)
    autograd, view_tracking = AUTOGRAD.excluded(False), VIEW_TRACKING.excluded(False)
    with torch.inference_mode(False), torch.enable_grad(), own_saving, autograd, view_tracking:
        leaves = [None if each is None else widened(each).detach().requires_grad_() for each in inputs]
        present = [leaf for leaf in leaves if leaf is not None]
        total = sum((out * grad).sum() for out, grad in zip(forward(*leaves), grads) if grad is not None)
        found = dict(zip(map(id, present), torch.autograd.grad(total, present, allow_unused=True)))
    zero_if_unused = {id(leaf): torch.zeros_like(leaf) for leaf in present if found[id(leaf)] is None}
    return [zero_if_unused.get(id(leaf), found.get(id(leaf))) for leaf in leaves]
