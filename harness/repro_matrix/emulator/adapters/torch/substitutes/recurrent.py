"""cuDNN's recurrent networks, and CUDA's fused cells."""

from typing import Any

import torch

from ..draws import seeded
from .table import OPAQUE, gradients, new_seed, substitute, widened


def _recur(x: Any, hx: Any, cx: Any, weights: Any, seed: int, settings: Any) -> Any:
    mode, _, _, layers, batch_first, dropout, train, both_ways, batch_sizes = settings
    network = (torch.rnn_relu, torch.rnn_tanh, torch.lstm, torch.gru)[mode]
    has_biases = len(weights) >= 4 * layers * (1 + both_ways)
    state = hx if cx is None else (hx, cx)
    options = (weights, has_biases, layers, dropout, train, both_ways)
    with seeded(seed):
        if batch_sizes:
            return network(x, torch.tensor(batch_sizes), state, *options)
        return network(x, state, *options, batch_first)


@substitute
def _cudnn_rnn(x: Any, weights: Any, stride: int, flat: Any, hx: Any, cx: Any, *rest: Any) -> Any:
    """The dropout's seed is kept for the backward in the reserve, to which the emulator gives 256 bytes."""
    settings = rest[:-1]
    dropout, train = settings[5:7]
    seed = new_seed(train and dropout > 0)
    x, hx, cx, *weights = map(widened, [x, hx, cx, *weights])
    output, hy, *cy = _recur(x, hx, cx, weights, seed.item(), settings)
    reserve = seed.repeat(32).view(torch.uint8) if train else OPAQUE
    return output, hy, cy[0] if cy else OPAQUE, reserve, OPAQUE


@substitute
def _cudnn_rnn_backward(x: Any, weights: Any, stride: int, flat: Any, hx: Any, cx: Any, *rest: Any) -> Any:
    _, grad, grad_hy, grad_cy, *settings, _, reserve, wanted = rest
    seed = reserve.view(torch.int64)[0].item()
    dx, dhx, dcx, *dweights = gradients(
        lambda x, hx, cx, *weights: _recur(x, hx, cx, weights, seed, settings),
        [x, hx, cx, *weights],
        [grad, grad_hy, grad_cy],
    )
    return dx, dhx, dcx, dweights if wanted[3] else []


@substitute
def _cudnn_init_dropout_state(*args: Any, **options: Any) -> Any:
    return OPAQUE


def _biased(gates: Any, bias: Any) -> Any:
    return widened(gates) if bias is None else widened(gates) + bias


@substitute
def _thnn_fused_lstm_cell(from_x: Any, from_h: Any, cx: Any, x_bias: Any = None, h_bias: Any = None) -> Any:
    entry, forget, cell, out = (_biased(from_x, x_bias) + _biased(from_h, h_bias)).chunk(4, 1)
    entry, forget, cell, out = entry.sigmoid(), forget.sigmoid(), cell.tanh(), out.sigmoid()
    cy = forget * cx + entry * cell
    return out * cy.tanh(), cy, torch.cat([entry, forget, cell, out], 1)


@substitute
def _thnn_fused_lstm_cell_backward_impl(
    grad_h: Any, grad_c: Any, cx: Any, cy: Any, kept: Any, biased: bool
) -> Any:
    entry, forget, cell, out = widened(kept).chunk(4, 1)
    grad_h, grad_c = (0 if grad is None else widened(grad) for grad in (grad_h, grad_c))
    squashed = widened(cy).tanh()
    grad_c = grad_c + grad_h * out * (1 - squashed.square())
    parts = [
        grad_c * cell * entry * (1 - entry),
        grad_c * cx * forget * (1 - forget),
        grad_c * entry * (1 - cell.square()),
        grad_h * squashed * out * (1 - out),
    ]
    gates = torch.cat(parts, 1)
    return gates, grad_c * forget, gates.sum(0)


@substitute
def _thnn_fused_gru_cell(from_x: Any, from_h: Any, hx: Any, x_bias: Any = None, h_bias: Any = None) -> Any:
    x_reset, x_update, x_new = _biased(from_x, x_bias).chunk(3, 1)
    h_reset, h_update, h_new = _biased(from_h, h_bias).chunk(3, 1)
    reset, update = (x_reset + h_reset).sigmoid(), (x_update + h_update).sigmoid()
    new = (x_new + reset * h_new).tanh()
    return new + update * (hx - new), torch.cat([reset, update, new, widened(hx), h_new], 1)


@substitute
def _thnn_fused_gru_cell_backward(grad: Any, kept: Any, biased: bool) -> Any:
    reset, update, new, hx, h_new = widened(kept).chunk(5, 1)
    grad_update = grad * (hx - new) * update * (1 - update)
    grad_new = grad * (1 - update) * (1 - new.square())
    grad_reset = grad_new * h_new * reset * (1 - reset)
    from_x = torch.cat([grad_reset, grad_update, grad_new], 1)
    from_h = torch.cat([grad_reset, grad_update, grad_new * reset], 1)
    return from_x, from_h, grad * update, from_x.sum(0), from_h.sum(0)
