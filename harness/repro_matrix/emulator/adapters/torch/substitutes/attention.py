"""The fused kernels of scaled_dot_product_attention. Each hands its dropout's seed to its backward."""

import math
from typing import Any

import torch

from ..draws import seeded
from ..emulator import UnknownError
from .table import OPAQUE, Seed, gradients, new_seed, substitute, widened


def _attend(
    query: Any, key: Any, value: Any, bias: Any, seed: Any, dropout: float, causal: bool, scale: Any
) -> Any:
    """Gives the output, and each row's log-sum-exp."""
    query, key, value = map(widened, [query, key, value])
    key, value = (each.repeat_interleave(query.shape[1] // each.shape[1], 1) for each in (key, value))
    scores = query @ key.mT * (query.shape[-1] ** -0.5 if scale is None else scale)
    if bias is not None:
        scores = scores + bias
    if causal:
        scores = scores.masked_fill(torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1), -math.inf)
    if scores.isneginf().all(-1).any():
        raise UnknownError("kernels and releases differ on a row that is wholly masked")
    weights = scores.softmax(-1)
    if dropout:
        with seeded(seed.flatten()[0].item()):
            weights = torch.dropout(weights, dropout, True)
    return weights @ value, scores.logsumexp(-1)


@substitute
def _scaled_dot_product_efficient_attention(
    query: Any,
    key: Any,
    value: Any,
    bias: Any,
    keep_sums: bool,
    dropout: float = 0,
    causal: bool = False,
    scale: Any = None,
) -> Any:
    seed = new_seed(dropout > 0)
    output, sums = _attend(query, key, value, bias, seed, dropout, causal, scale)
    padded = torch.nn.functional.pad(sums, (0, -sums.shape[-1] % 32), value=math.inf)
    return output, padded if keep_sums else OPAQUE, Seed(seed), OPAQUE


@substitute
def _scaled_dot_product_efficient_attention_backward(grad: Any, *rest: Any, scale: Any = None) -> Any:
    query, key, value, bias, _, _, seed, _, dropout, _, causal = (*rest, False)[:11]
    found = gradients(
        lambda q, k, v, b: _attend(q, k, v, b, seed, dropout, causal, scale),
        [query, key, value, bias],
        [grad],
    )
    return tuple(found)


def _require_square(query: Any, key: Any, causal: bool) -> None:
    if causal and query.shape[-2] != key.shape[-2]:
        raise UnknownError("releases differ on where a causal mask that is not square lies")


@substitute
def _scaled_dot_product_flash_attention(
    query: Any,
    key: Any,
    value: Any,
    dropout: float = 0,
    causal: bool = False,
    debug: bool = False,
    scale: Any = None,
) -> Any:
    _require_square(query, key, causal)
    if debug:
        raise UnknownError("its debugging mask is not computed")
    seed = new_seed(dropout > 0)
    output, sums = _attend(query, key, value, None, seed, dropout, causal, scale)
    return output, sums, OPAQUE, OPAQUE, OPAQUE, OPAQUE, Seed(seed), OPAQUE, OPAQUE


@substitute
def _scaled_dot_product_flash_attention_backward(grad: Any, *rest: Any, scale: Any = None) -> Any:
    query, key, value, *_, dropout, causal, seed, _ = rest
    found = gradients(
        lambda q, k, v: _attend(q, k, v, None, seed, dropout, causal, scale), [query, key, value], [grad]
    )
    return tuple(found)
