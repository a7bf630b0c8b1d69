"""Batch normalisation, and normalisation by the root mean square."""

from typing import Any

import torch

from .table import OPAQUE, aten, substitute, widened


@substitute
def native_batch_norm(
    x: Any, weight: Any, bias: Any, mean: Any, variance: Any, training: bool, *rest: float
) -> Any:
    """In evaluation, only CUDA gives back the statistics that it used."""
    results = aten.native_batch_norm(x, weight, bias, mean, variance, training, *rest)
    return results if training else (results[0], mean.clone(), (variance + rest[-1]).rsqrt())


@substitute
def _native_batch_norm_legit_no_training(
    x: Any, weight: Any, bias: Any, mean: Any, variance: Any, *rest: float
) -> Any:
    return native_batch_norm(x, weight, bias, mean, variance, False, *rest)


@substitute
def cudnn_batch_norm(*args: Any) -> Any:
    return (*aten.native_batch_norm(*args), OPAQUE)


@substitute
def cudnn_batch_norm_backward(x: Any, grad: Any, weight: Any, *rest: Any) -> Any:
    *statistics, epsilon, _ = rest
    return aten.native_batch_norm_backward(grad, x, weight, *statistics, True, epsilon, [True] * 3)


def _inverse_root_mean_square(x: Any, shape: Any, epsilon: float) -> Any:
    return (x.square().mean(list(range(-len(shape), 0)), keepdim=True) + epsilon).rsqrt()


@substitute
def _fused_rms_norm(x: Any, shape: Any, weight: Any, epsilon: Any) -> Any:
    x = widened(x)
    inverse = _inverse_root_mean_square(x, shape, torch.finfo(x.dtype).eps if epsilon is None else epsilon)
    return x * inverse * (1 if weight is None else weight), inverse


@substitute
def _fused_rms_norm_backward(grad: Any, x: Any, shape: Any, inverse: Any, weight: Any, wanted: Any) -> Any:
    normal = widened(x) * inverse
    scaled = widened(grad) * (1 if weight is None else weight)
    shared = (scaled * normal).mean(list(range(-len(shape), 0)), keepdim=True)
    return (scaled - normal * shared) * inverse, (grad * normal).reshape(-1, *shape).sum(0)
