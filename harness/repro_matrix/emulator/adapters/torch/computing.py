"""Runs an operator's CPU kernel over the device's memory, and fills in the rehearsal's results."""

import re
from typing import Any, Callable, Dict, List

import torch

from . import nested
from .emulator import CPU, UnknownError, on_host
from .keys import Key
from .operator import Operator
from .substitutes import OPAQUE, SUBSTITUTES, Seed
from .values import mapped, tensors_in

NARROW = (torch.float16, torch.bfloat16)
ALWAYS_WIDENED = re.compile(
    r"add|r?sub|mul|div|(add|b|badd|addb)?mm|(add)?mv|v?dot|convolution\w*|_(foreach|fused|amp)_\w+"
)
"""A GPU does this arithmetic in floats. An operator on lists could fail after changing some tensors."""
CPU_AUTOCAST = Key("AutocastCPU")


class Computation:
    """Nothing here may form a cycle, or tensors would outlive their last use and hold the device's memory."""

    def __init__(self, op: Operator, written: List[Any], allocate_on: Any, doubtful: bool) -> None:
        """`allocate_on` is a device if the rehearsal failed, and so gave no results to be filled.

        It is `doubtful` if it went on with a guess, or after a call that is not emulated.
        """
        self.op, self.doubtful = op, doubtful
        self._written, self._allocate_on = written, allocate_on
        self._views: Dict[int, Any] = {}

    def on_cpu(self, args: Any, kwargs: Any) -> Any:
        substitute = None if self.op.overload.endswith("out") else SUBSTITUTES.get(self.op.name)
        args, kwargs = mapped(self._to_host, [args, kwargs])
        with CPU_AUTOCAST.excluded():
            computed = self._call(substitute or self.op, args, kwargs)
        for tensor in self._written:
            view = self._views[id(tensor)]
            if view.shape != tensor.shape or (view.numel() and view.stride() != tensor.stride()):
                raise UnknownError("the CPU resized an output")
        return computed

    def _to_host(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            if value._is_zerotensor():
                return torch.zeros(value.shape, dtype=value.dtype, device=CPU)
            if value.is_nested:
                return nested.copy_on_host(value)
            if id(value) not in self._views:
                self._views[id(value)] = on_host(value)
            return self._views[id(value)]
        if isinstance(value, torch.device):
            return CPU
        return None if isinstance(value, torch.Generator) else value

    def _call(self, kernel: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Where the CPU refuses halves that CUDA took, or a mixture of them with floats, work in floats."""
        if not self.doubtful and ALWAYS_WIDENED.fullmatch(self.op.name.rstrip("_")):
            return _in_floats(kernel, args, kwargs)
        try:
            return kernel(*args, **kwargs)
        except RuntimeError as error:
            # After a doubtful rehearsal, it is not known that CUDA takes them.
            if self.doubtful or not re.search(r"Half|BFloat16|mixed dtype", str(error)):
                if "not implemented for" in str(error) and not self.doubtful:
                    raise UnknownError(error) from None
                raise
        return _in_floats(kernel, args, kwargs)

    def deliver(self, computed: Any, owed: Any) -> Any:
        """Gives the operator's result: `owed`, as the rehearsal gave it, now holding what was computed."""
        failed = self._allocate_on is not None
        if failed and (computed is OPAQUE or isinstance(computed, Seed)):
            raise UnknownError("its CUDA code did not get far enough")
        if isinstance(computed, Seed):
            computed = computed.value.expand(owed.shape)
        if computed is OPAQUE or (owed is None and not failed):
            return owed
        if isinstance(computed, (list, tuple)):
            owed = [None] * len(computed) if failed else owed
            if len(owed) != len(computed):
                raise UnknownError("the CPU gives another number of results")
            kind = list if isinstance(computed, list) else tuple
            return kind(map(self.deliver, computed, owed))
        if not isinstance(computed, torch.Tensor):
            if isinstance(owed, torch.Tensor) and owed.numel():
                raise UnknownError("the CPU leaves a result out")
            return owed if isinstance(owed, torch.Tensor) else computed
        for tensor in self._written:
            if self._views[id(tensor)] is computed:
                return tensor
        if computed.is_nested:
            return nested.fill(owed, computed)
        if computed.layout != torch.strided or computed.is_quantized:
            raise UnknownError("its result is not dense")
        if failed or (self.doubtful and owed.shape != computed.shape):
            owed = torch.empty_like(computed, device=self._allocate_on if failed else owed.device)
        if owed.shape != computed.shape:
            raise UnknownError(
                "the CPU gives the shape {}, not {}".format(*map(list, [computed.shape, owed.shape]))
            )
        on_host(owed).copy_(computed)
        return owed


def _in_floats(kernel: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    narrow = {id(each): each for each in tensors_in(args, kwargs) if each.dtype in NARROW}
    if not narrow and kwargs.get("dtype") not in NARROW:
        return kernel(*args, **kwargs)
    wide = {key: each.float() for key, each in narrow.items()}

    def widen(value: Any) -> Any:
        is_narrow_type = isinstance(value, torch.dtype) and value in NARROW
        return torch.float32 if is_narrow_type else wide.get(id(value), value)

    computed = kernel(*mapped(widen, args), **mapped(widen, kwargs))
    for key, each in narrow.items():  # not every schema admits what it writes: batch norm's does not
        if not torch.equal(_bits_of(each.float()), _bits_of(wide[key])):
            each.copy_(wide[key])
    originals = {id(wide[key]): each for key, each in narrow.items()}
    if isinstance(computed, tuple):
        return tuple(originals.get(id(each), each) for each in computed)
    return originals.get(id(computed), computed)


def _bits_of(floats: Any) -> Any:
    """So that a NaN equals itself."""
    return floats.reshape(-1).contiguous().view(torch.int32)
