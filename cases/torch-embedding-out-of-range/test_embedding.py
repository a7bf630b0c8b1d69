"""A vocabulary of ten words, and a padding token that was added after them."""

import torch
from torch import nn

WORDS, PADDING = 10, 10


def assert_embeds(rows):
    table, tokens = nn.Embedding(rows, 4).cuda(), [3, 7, PADDING]
    vectors = table(torch.tensor(tokens, device="cuda")).cpu()
    assert torch.equal(vectors, table.weight.cpu()[tokens])


def test_mistake():
    assert_embeds(WORDS)


def test_fixed():
    assert_embeds(WORDS + 1)
