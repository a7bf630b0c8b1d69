"""What the adapter needs to know about one of ATen's operators."""

import re
from typing import Any, Dict, List, Sequence, Tuple

import torch

from .values import tensors_in

NUMBERS = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}
RANDOM = re.compile(r"rand|dropout|rnn|attention")
"""Operators that may draw random numbers, although they take no generator."""


class Operator:
    def __init__(self, full_name: str) -> None:
        self.full_name = full_name
        self.name, _, self.overload = full_name.partition("::")[2].partition(".")
        self.call = getattr(getattr(torch.ops.aten, self.name), self.overload or "default")
        schema = self.call._schema
        places = {each.name: at for at, each in enumerate(schema.arguments)}
        # Old releases say only in the schema's text which arguments are written: `Tensor(a!) self`.
        written = re.findall(
            r"Tensor(?:\[\])?\([^()]*![^()]*\)[\[\]?]* (\w+)", str(schema).rpartition(" -> ")[0]
        )
        self._written = [(places[name], name) for name in written]
        self._tensor_places = [
            places[each.name] for each in schema.arguments if isinstance(each.type, torch.TensorType)
        ]
        self.is_random = "generator" in places or bool(RANDOM.search(self.name))
        allows = getattr(torch._C, "_should_allow_numbers_as_tensors", None)
        self._takes_numbers = bool(allows and allows(self.name))

    def __str__(self) -> str:
        return self.full_name

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.call(*(args if self._takes_numbers else self.with_tensors(args)), **kwargs)

    def written(self, args: Sequence[Any], kwargs: Dict[str, Any]) -> List[Any]:
        return tensors_in(*(args[at] if at < len(args) else kwargs.get(name) for at, name in self._written))

    def with_tensors(self, args: Tuple[Any, ...]) -> Tuple[Any, ...]:
        """A tensor that wraps a number reaches Python as that number, which torch may not take back."""
        places = [at for at in self._tensor_places if at < len(args) and type(args[at]) in NUMBERS]
        if not places:
            return args
        others = tensors_in(args)
        return tuple(_as_tensor(each, others) if at in places else each for at, each in enumerate(args))


def _as_tensor(number: Any, others: List[Any]) -> Any:
    """A tensor of no dimensions that gives the result the type that the number would."""
    dtype = torch.uint64 if type(number) is int and number >= 1 << 63 else NUMBERS[type(number)]
    exact = torch.scalar_tensor(number, dtype=dtype, device="cpu")
    others = [other for other in others if other.dtype != torch.bool] or others
    if not others or torch.result_type(others[-1], exact) == torch.result_type(others[-1], number):
        return exact
    return exact.to(torch.result_type(others[-1], number))
