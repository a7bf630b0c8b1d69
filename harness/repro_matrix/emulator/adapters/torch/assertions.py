"""Assertions inside CUDA kernels. The CPU's kernel raises an error for the same fault."""

import os
import re
import sys

import torch

from . import emulator
from .operator import Operator

# Operators whose CUDA kernels assert, and what the CPU says then.
ASSERTING = (
    (
        r"embedding|index|index_(select|put|add|copy|fill|reduce)|_index_put_impl|gather|take|put"
        r"|scatter(_add|_reduce)?|nll_loss(2d)?_forward",
        r"out of (range|bounds|DATA bounds)",
    ),
    (r"_embedding_bag(_forward_only)?", r"out of (range|bounds)|valid range"),
    (r"binary_cross_entropy", r"between 0 and 1"),
    (r"multinomial", r"probability tensor contains|invalid multinomial distribution"),
    (r"_assert_async", r""),
)


def is_assertion(op: Operator, error: Exception) -> bool:
    name = op.name.rstrip("_")
    return any(re.fullmatch(names, name) and re.search(text, str(error)) for names, text in ASSERTING)


def fail(op: Operator, error: Exception) -> None:
    """The next synchronisation reports it. A GPU, too, first prints where it happened."""
    print("emulated GPU: an assertion failed in {}: {}".format(op, error), file=sys.stderr)
    emulator.fail_assertion()
    if os.environ.get("CUDA_LAUNCH_BLOCKING") == "1":
        torch.cuda.synchronize()
