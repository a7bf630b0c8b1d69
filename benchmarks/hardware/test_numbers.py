"""Numbers, forward and backward. Inputs are drawn on the CPU, since a GPU's generator gives other ones."""

import os

import pytest
import torch
from torch import nn
from torch.nn import functional

DEVICE = "cuda" if os.environ["REPRO_DEVICE_KIND"] == "cuda" else "cpu"
torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False

OPERATORS = {
    "arithmetic": lambda x: (x * 2 + 1).tanh() / 3,
    "matmul": lambda x: x @ x.t(),
    "softmax": lambda x: x.log_softmax(1),
    "sort": lambda x: x.sort(1)[0],
    "cumsum": lambda x: x.cumsum(0),
    "mask": lambda x: x[x > 0],
    "lgamma": lambda x: (x.abs() + 1).lgamma(),
    "solve": lambda x: torch.linalg.solve(x + 8 * torch.eye(8, device=DEVICE), x),
    "singular_values": lambda x: torch.linalg.svdvals(x),
    "fft": lambda x: torch.fft.rfft(x).abs(),
    "interpolate": lambda x: functional.interpolate(x[None, None], scale_factor=2, mode="bicubic"),
    "cross_entropy": lambda x: functional.cross_entropy(x, torch.arange(8, device=DEVICE)),
}
MODELS = {
    "cnn": lambda: nn.Sequential(nn.Conv1d(8, 4, 3), nn.BatchNorm1d(4), nn.ReLU(), nn.MaxPool1d(2)),
    "lstm": lambda: nn.LSTM(8, 4, 2),
    "gru": lambda: nn.GRU(8, 4, bidirectional=True),
    "transformer": lambda: nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0),
}


def drawn(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0)).to(DEVICE)


@pytest.mark.parametrize("name", OPERATORS)
def test_operator(name, record_property):
    x = drawn(8, 8).requires_grad_()
    result = OPERATORS[name](x)
    result.square().sum().backward()
    record_property("result", result.tolist())
    record_property("gradient", x.grad.tolist())


@pytest.mark.parametrize("name", MODELS)
def test_training(name, record_property):
    torch.manual_seed(0)
    model, losses = MODELS[name]().to(DEVICE), []
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for _ in range(3):
        optimizer.zero_grad()
        output = model(drawn(4, 8, 8))
        loss = ((output[0] if isinstance(output, tuple) else output) - 1).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    record_property("losses", losses)


def test_autocast(record_property):
    with torch.autocast(DEVICE):
        result = drawn(8, 8) @ drawn(8, 8)
    record_property("half_result", result.float().tolist())
    record_property("bytes_each", result.element_size())
