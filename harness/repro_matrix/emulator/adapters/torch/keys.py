"""A thread's dispatch keys. Old releases do not offer these to Python, so libc10 is called directly."""

import ctypes
from typing import Any

_c10 = ctypes.PyDLL("libc10.so")


def _function(symbol: str, result: Any, *more: Any) -> Any:
    function = getattr(_c10, symbol)
    function.restype, function.argtypes = result, [ctypes.c_uint16, *more]
    return function


_name_of = _function("_ZN3c108toStringENS_11DispatchKeyE", ctypes.c_char_p)
_is_included = _function("_ZN3c104impl28tls_is_dispatch_key_includedENS_11DispatchKeyE", ctypes.c_bool)
_is_excluded = _function("_ZN3c104impl28tls_is_dispatch_key_excludedENS_11DispatchKeyE", ctypes.c_bool)
_set_included = _function(
    "_ZN3c104impl29tls_set_dispatch_key_includedENS_11DispatchKeyEb", None, ctypes.c_bool
)
_set_excluded = _function(
    "_ZN3c104impl29tls_set_dispatch_key_excludedENS_11DispatchKeyEb", None, ctypes.c_bool
)


class Key:
    def __init__(self, name: str) -> None:
        self.name = name
        self._number = next(number for number in range(256) if _name_of(number) == name.encode())

    def is_included(self) -> bool:
        return bool(_is_included(self._number))

    def include(self) -> None:
        _set_included(self._number, True)

    def excluded(self, wanted: bool = True) -> "_Exclusion":
        return _Exclusion(self._number, wanted)


class _Exclusion:
    """A context manager. It is entered for every operator, so `contextlib` would be too slow."""

    def __init__(self, number: int, wanted: bool) -> None:
        self._number, self._wanted = number, wanted

    def __enter__(self) -> None:
        self._before = _is_excluded(self._number)
        _set_excluded(self._number, self._wanted)

    def __exit__(self, *_: Any) -> None:
        _set_excluded(self._number, self._before)
