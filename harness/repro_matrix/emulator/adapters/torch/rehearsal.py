"""One CUDA operator: its CUDA code is rehearsed, and the CPU computes what that left undone."""

from contextlib import ExitStack
from typing import Any, Callable, Dict, Tuple

import torch

from . import assertions, emulator
from .computing import Computation
from .draws import Draw
from .emulator import COPIED, GUESSED, LAUNCHED, REFUSED, UnknownError
from .operator import Operator
from .values import tensors_in


def run(op: Operator, on_cuda: Callable[[], Any], args: Tuple[Any, ...], kwargs: Dict[str, Any]) -> Any:
    """`on_cuda` calls the real operator. Outside a rehearsal, the emulator journals whatever that skips."""
    written = op.written(args, kwargs)
    if op.name != "copy_" and not all(tensor.is_cuda for tensor in written):
        return on_cuda()  # a rehearsal would change a host tensor, and the CPU would change it again
    addresses = _addresses(written)
    draw = Draw(_device_of(args, kwargs), [*args, *kwargs.values()]) if op.is_random else None
    if not emulator.begin_rehearsal():
        return on_cuda()
    result, failed = None, False
    try:
        try:
            result = on_cuda()
        finally:
            met = emulator.end_rehearsal()
    except Exception:
        if not met & (GUESSED | REFUSED):  # or the error may be the emulator's doing
            if met & (COPIED | LAUNCHED) and written:
                emulator.give_up("{}, which failed halfway".format(op))
            raise
        failed = True

    try:
        if any(old and old != new for old, new in zip(addresses, _addresses(written))):
            raise UnknownError("it moved an output to a larger storage")
        if met & (LAUNCHED | REFUSED):
            doubtful = bool(met & (GUESSED | REFUSED))
            computation = Computation(op, written, _device_of(args, kwargs) if failed else None, doubtful)
            return _compute(computation, draw, args, kwargs, result)
        if not met & (COPIED | GUESSED):
            return result
    except (UnknownError, NotImplementedError) as why:
        emulator.give_up("{}, since {}".format(op, _explained(why)))
        if not met & (GUESSED | REFUSED):
            return result
    del result  # or both would take the device's memory
    return on_cuda()


def _compute(computation: Computation, draw: Any, args: Any, kwargs: Any, rehearsed: Any) -> Any:
    if not emulator.has_room():
        raise UnknownError("more than 4 GiB of the GPUs' memory is in use")
    emulator.record("computed", "")
    try:
        with draw.on_cpu() if draw else ExitStack():
            return computation.deliver(computation.on_cpu(args, kwargs), rehearsed)
    except (UnknownError, NotImplementedError):
        raise
    except Exception as error:  # noqa: BLE001
        if computation.doubtful or not assertions.is_assertion(computation.op, error):
            # A GPU might fail here too, or not. So even a check that reads nothing back cannot pass.
            emulator.record("gap", "{}, where the CPU says: {}".format(computation.op, error))
            raise UnknownError("the CPU refuses it") from None
        fault = error.with_traceback(None)  # a traceback would keep tensors alive
    assertions.fail(computation.op, fault)
    return rehearsed


def _addresses(tensors: Any) -> Any:
    return [emulator.storage_of(tensor).data_ptr() for tensor in tensors]


def _device_of(args: Any, kwargs: Dict[str, Any]) -> Any:
    devices = [kwargs.get("device"), *(tensor.device for tensor in tensors_in(args, kwargs))]
    return next((each for each in devices if getattr(each, "type", None) == "cuda"), torch.device("cuda"))


def _explained(why: Exception) -> str:
    return "the CPU has no kernel for it" if isinstance(why, NotImplementedError) else str(why)
