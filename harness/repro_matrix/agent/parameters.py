"""Tells a test's parameters apart in a way that holds in every process.

pytest numbers the parameters that it cannot name, as in `test_a[shape0]`. A set has another order in each
process, so that number alone may stand for another value each time that the file is collected.
"""

import zlib
from itertools import islice
from types import FunctionType
from typing import Any, Callable

MAX_DEPTH = 4
MAX_ITEMS = 20


def _describe(value: Any, depth: int = MAX_DEPTH) -> str:
    """It calls no `__repr__` of the user's, which may hold an address or read from a GPU."""
    kind = type(value)
    if kind in (str, bytes):
        return repr(value[:200])
    if kind in (float, complex, bool):
        return repr(value)
    if kind is int:
        return hex(value)
    if kind is FunctionType:
        return "{}:{}".format(value.__qualname__, value.__code__.co_firstlineno)
    if issubclass(kind, type):
        return str(value.__qualname__)
    if not depth:
        return kind.__name__
    if kind in (set, frozenset):
        return str(sorted(_describe(each, depth - 1) for each in value))
    if kind is dict:
        value = list(islice(value.values(), MAX_ITEMS))
    if issubclass(type(value), (tuple, list)):
        return "({})".format(",".join(_describe(each, depth - 1) for each in islice(value, MAX_ITEMS)))
    try:
        return kind.__name__ + _describe(object.__getattribute__(value, "__dict__"), depth)
    except AttributeError:
        return kind.__name__


def identity(item: Any) -> str:
    """The test's name, with a checksum of its parameters' values in place of their ids."""
    values = getattr(getattr(item, "callspec", None), "params", {})
    described = _describe(values).encode("utf-8", "backslashreplace")
    return "{} {}".format(item.nodeid.split("[")[0], zlib.crc32(described))


def with_sets_sorted(parametrize: Callable[..., None]) -> Callable[..., None]:
    def sort_and_parametrize(argnames: Any, argvalues: Any, *others: Any, **options: Any) -> None:
        if isinstance(argvalues, (set, frozenset)):
            argvalues = sorted(argvalues, key=_describe)
        parametrize(argnames, argvalues, *others, **options)

    return sort_and_parametrize
