"""torch's own samples for each operator, forward and backward, on an emulated GPU and on the CPU.

Usage: python benchmarks/values/run.py PYTHON opinfo.py [OPTION]... [OPERATOR]...
PYTHON also needs expecttest and numpy. Prints each operator that is not equal, then the counts.
"""

import argparse
import collections
import json
import os
import re
import runpy
import signal
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import torch
from torch.utils._pytree import tree_flatten, tree_map

JOURNAL = os.environ["REPRO_EMULATOR_JOURNAL"]
AGENT = Path(__file__).parents[2] / "harness/repro_matrix/agent/emulation.py"
read_journal = runpy.run_path(str(AGENT))["read_journal"]
MOST_SECONDS = 180
UNINITIALISED = re.compile(r"(new_)?empty")
# An operator takes the first of these that any of its samples has.
OUTCOMES = ("WRONG", "inconclusive", "refused by CUDA code", "random", "equal", "no sample")


def leaves_of(value):
    return tree_flatten(value)[0]


def moved(value, device):
    """A copy with the same strides, offset and surrounding storage."""
    if not isinstance(value, torch.Tensor):
        return device if isinstance(value, (str, torch.device)) and str(value) == "cpu" else value
    if value.layout != torch.strided:
        return value.detach().to(device)
    storage = torch.empty(0, dtype=value.dtype).set_(value.storage()).to(device, copy=True)
    copy = storage.as_strided(value.shape, value.stride(), value.storage_offset())
    return copy.requires_grad_(value.requires_grad)


def evaluate(op, sample, device):
    first, args, kwargs = tree_map(
        lambda value: moved(value, device), (sample.input, sample.args, sample.kwargs)
    )
    if op.name == "tensor_split" and torch.is_tensor(args[0]):
        args = (args[0].cpu(), *args[1:])  # torch wants these on the CPU
    results = leaves_of(op(first, *args, **kwargs))
    outputs = [each for each in results if torch.is_tensor(each) and each.requires_grad]
    inputs = [
        each for each in leaves_of((first, args, kwargs)) if torch.is_tensor(each) and each.requires_grad
    ]
    if outputs and inputs:
        weights = [torch.arange(each.numel()).cos().reshape(each.shape).to(each) for each in outputs]
        results += torch.autograd.grad(outputs, inputs, weights, allow_unused=True)
    return [each.detach().cpu() if torch.is_tensor(each) else each for each in results]


def doubt():
    events = read_journal(JOURNAL)
    return next(iter(events["gap"] + (events["read"] and events["skip"] + events["read"])), None)


def compare(found, expected, shapes_only, tolerance):
    assert len(found) == len(expected), "another number of results"
    for ours, theirs in zip(found, expected):  # noqa: B905, since torch 1.12 runs on Python 3.7
        if torch.is_tensor(ours) and shapes_only:
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), "another shape or type"
        elif torch.is_tensor(ours) or isinstance(ours, (float, complex)):
            torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance, equal_nan=True)
        else:
            assert ours == theirs, f"{ours} is not {theirs}"


def judge_sample(op, sample, dtype):
    try:
        expected = evaluate(op, sample, "cpu")
    except Exception as error:  # noqa: BLE001
        return "no sample", repr(error)
    try:
        found = evaluate(op, sample, "cuda")
    except Exception as error:  # noqa: BLE001
        return ("inconclusive", doubt()) if doubt() else ("refused by CUDA code", repr(error))
    if doubt():
        return "inconclusive", doubt()
    is_random = bool(read_journal(JOURNAL)["drawn"])
    tolerance = 2e-2 if dtype in (torch.half, torch.bfloat16) else 1e-4
    try:
        compare(found, expected, is_random or UNINITIALISED.match(op.name), tolerance)
    except (AssertionError, TypeError) as error:
        return "WRONG", str(error)
    return "random" if is_random else "equal", ""


def judge_operator(op, dtype, most_samples):
    torch.manual_seed(0)
    backward = op.supports_autograd and (dtype.is_floating_point or dtype.is_complex)
    with mock.patch("torch.cuda.is_available", bool):  # or some are drawn on the GPU
        samples = list(op.sample_inputs("cpu", dtype, requires_grad=backward))
    spread = samples[:: max(1, len(samples) // most_samples)][:most_samples]
    outcomes = [judge_sample(op, sample, dtype) for sample in spread] or [("no sample", "")]
    return min(outcomes, key=lambda outcome: OUTCOMES.index(outcome[0]))


def in_a_child(function, *arguments):
    """Doubt lasts as long as a process, so each operator has its own."""
    Path(JOURNAL).write_text("")
    with tempfile.TemporaryFile("w+") as answer:
        child = os.fork()
        if not child:
            try:
                signal.alarm(MOST_SECONDS)
                json.dump(function(*arguments), answer)
                answer.flush()
            except Exception as error:  # noqa: BLE001
                print(repr(error), flush=True)
            finally:
                os._exit(0)
        status = os.waitpid(child, 0)[1]
        answer.seek(0)
        text = answer.read()
    if text:
        return json.loads(text)
    return ("inconclusive", doubt()) if doubt() else ("WRONG", f"it ended with the status {status}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="OPERATOR")
    parser.add_argument("--samples", type=int, default=3, help="the most for an operator (default: 3)")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth operator")
    parser.add_argument("--dtype", default="float32")
    options = parser.parse_args()
    dtype = getattr(torch, options.dtype)
    warnings.simplefilter("ignore")
    with mock.patch("torch.cuda.is_available", bool):  # a process that has started CUDA cannot be forked
        from torch.testing._internal.common_methods_invocations import op_db

    counts = collections.Counter()
    for op in op_db[:: options.every]:
        name = ".".join(filter(None, [op.name, op.variant_test_name]))
        suited = op.supports_dtype(dtype, "cpu") and op.supports_dtype(dtype, "cuda")
        if suited and (not options.names or name in options.names):
            outcome, detail = in_a_child(judge_operator, op, dtype, options.samples)
            counts[outcome] += 1
            if outcome != "equal":
                print(f"{outcome:12} {name}: {' '.join(detail.split())[:200]}", flush=True)
    total = sum(counts.values()) - counts["no sample"]
    print(f"torch {torch.__version__}, {options.dtype}: {total} operators")
    for outcome in OUTCOMES[:-1]:
        print(f"{outcome:20} {counts[outcome]:4} {counts[outcome] / max(total, 1):6.1%}")
    return bool(counts["WRONG"])


if __name__ == "__main__":
    sys.exit(main())
