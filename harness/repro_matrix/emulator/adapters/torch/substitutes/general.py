"""Conversions, activations and mixed precision."""

from typing import Any

import torch

from ..emulator import UnknownError
from .table import OPAQUE, aten, substitute

LARGEST_IN_BAG = 2


def _require_fit(x: Any, dtype: Any) -> None:
    is_integer = dtype and not (dtype.is_floating_point or dtype.is_complex or dtype == torch.bool)
    if is_integer and isinstance(x, torch.Tensor) and x.is_floating_point():
        limits, whole = torch.iinfo(dtype), x.double().trunc()
        if not ((whole >= float(limits.min)) & (whole < float(limits.max + 1))).all():
            raise UnknownError("processors differ on a float that its integer type cannot hold")


@substitute
def _to_copy(x: Any, **options: Any) -> Any:
    _require_fit(x, options.get("dtype"))
    return x.to(options.get("dtype") or x.dtype)


@substitute
def copy_(target: Any, source: Any, non_blocking: bool = False) -> Any:
    _require_fit(source, target.dtype)
    return target.copy_(source)


@substitute
def _softmax(x: Any, dim: int, half_to_float: bool) -> Any:
    return aten._softmax(x.float() if half_to_float else x, dim, False)


@substitute
def _log_softmax(x: Any, dim: int, half_to_float: bool) -> Any:
    return aten._log_softmax(x.float() if half_to_float else x, dim, False)


@substitute
def _softmax_backward_data(grad: Any, output: Any, dim: int, input_dtype: Any) -> Any:
    return torch._softmax_backward_data(grad, output, dim, grad.dtype)


@substitute
def _log_softmax_backward_data(grad: Any, output: Any, dim: int, input_dtype: Any) -> Any:
    return torch._log_softmax_backward_data(grad, output, dim, grad.dtype)


@substitute
def log_sigmoid_forward(x: Any) -> Any:
    return aten.log_sigmoid_forward(x)[0], OPAQUE


@substitute
def log_sigmoid_backward(grad: Any, x: Any, buffer: Any) -> Any:
    return aten.log_sigmoid_backward(grad, x, aten.log_sigmoid_forward(x)[1])


@substitute
def _unique(x: Any, in_order: bool = True, return_inverse: bool = False) -> Any:
    """CUDA always sorts."""
    return aten._unique(x, True, return_inverse)


@substitute
def _unique2(x: Any, in_order: bool = True, return_inverse: bool = False, return_counts: bool = False) -> Any:
    return aten._unique2(x, True, return_inverse, return_counts)


@substitute
def _amp_foreach_non_finite_check_and_unscale_(grads: Any, found: Any, inverse_scale: Any) -> None:
    for grad in grads:
        if not grad.isfinite().all():
            found.fill_(1)
        grad.mul_(inverse_scale.item())


@substitute
def _amp_update_scale_(
    scale: Any, streak: Any, found: Any, growth: float, backoff: float, interval: int
) -> Any:
    streak.add_(1)
    if found.item():
        scale.mul_(backoff)
        streak.zero_()
    elif streak.item() == interval:
        if (scale * growth).isfinite().all():
            scale.mul_(growth)
        streak.zero_()
    return scale


@substitute
def cudnn_grid_sampler(x: Any, grid: Any) -> Any:
    return aten.grid_sampler_2d(x, grid, 0, 0, True)


@substitute
def cudnn_grid_sampler_backward(x: Any, grid: Any, grad: Any) -> Any:
    return aten.grid_sampler_2d_backward(grad, x, grid, 0, 0, True, [True, True])


@substitute
def _embedding_bag(weight: Any, indices: Any, offsets: Any, *options: Any) -> Any:
    """The CPU leaves out the bookkeeping that its own backward can do without. CUDA's always has it."""
    output, _, _, largest = aten._embedding_bag(weight, indices, offsets, *options)
    defaults = (False, 0, False, None, False, -1)
    _, mode, _, _, _, padding = options + defaults[len(options) :]
    bags = torch.searchsorted(offsets.long().contiguous(), torch.arange(len(indices)), right=True) - 1
    sizes = torch.bincount(bags[indices != padding], minlength=len(offsets))
    return output, bags, sizes, largest if mode == LARGEST_IN_BAG else OPAQUE


@substitute
def _embedding_bag_forward_only(*args: Any) -> Any:
    return _embedding_bag(*args)


@substitute
def _cudnn_ctc_loss(log_probs: Any, targets: Any, *rest: Any) -> Any:
    """cuDNN gives the gradient along with the loss."""
    *lengths, blank, _, zero_infinity = rest
    given = (log_probs, targets, *([int(length) for length in each] for each in lengths))
    loss, alpha = aten._ctc_loss(*given, blank, zero_infinity)
    if loss.isinf().any():
        raise UnknownError("releases of cuDNN differ on a target that cannot be aligned")
    return loss, aten._ctc_loss_backward(torch.ones_like(loss), *given, loss, alpha, blank, zero_infinity)
