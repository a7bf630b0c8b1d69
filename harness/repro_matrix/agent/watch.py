"""Notes what a candidate of `repro shrink` imports, and the values of the expressions that it marks."""

import atexit
import builtins
import re
import sys
import zlib
from json import dumps
from typing import Any, Dict, Optional

from .record import note

WATCH = "__repro_watch__"
LONGEST_LITERAL = 60
MAX_ITEMS = 8
ARRAYS = {("numpy", "ndarray"), ("torch", "Tensor")}


def _literal(value: Any, depth: int = 2) -> Optional[str]:
    """Source for a constant, or for a short list of them."""
    kind = type(value)
    if kind is str:
        return dumps(value[:LONGEST_LITERAL], ensure_ascii=True)
    if value is None or kind in (bool, int) or (kind is float and value - value == 0):
        return repr(value)
    if not (depth and kind in (list, tuple) and len(value) < LONGEST_LITERAL):
        return None
    items = [_literal(item, depth - 1) for item in value]
    if None in items:
        return None
    inside = ", ".join(map(str, items))
    return "[{}]".format(inside) if kind is list else "({})".format(inside + ("," if len(items) == 1 else ""))


def _for_writing(value: Any, depth: int = 1) -> Dict[str, Any]:
    library = type(value).__module__
    if (library, type(value).__name__) in ARRAYS:
        array = {"library": library, "shape": list(value.shape), "dtype": str(value.dtype)}
        device, has_gradient = str(getattr(value, "device", "cpu")), getattr(value, "requires_grad", False)
        return {"array": dict(array, device=device, requires_grad=has_gradient)}
    if library != "builtins":
        return {"class": type(value).__name__}
    text = _literal(value)
    if text and len(text) <= LONGEST_LITERAL:
        return {"literal": text}
    is_batch = depth and type(value) in (list, tuple) and len(value) <= MAX_ITEMS
    return {"items": [_for_writing(item, depth - 1) for item in value]} if is_batch else {}


def _for_comparing(value: Any) -> Dict[str, Any]:
    """A random value has another digest in each run, and the same kind."""
    kind = [type(value).__name__, getattr(value, "shape", ""), getattr(value, "dtype", "")]
    text = re.sub(r"0x[0-9a-f]+|/\S*|, grad_fn=<\w+>", "", repr(value))
    return {"kind": " ".join(map(str, kind)), "digest": str(zlib.crc32(text.encode("utf-8", "replace")))}


class Watch:
    """It is also an import hook, which finds nothing."""

    def __init__(self, record: str, literals: bool) -> None:
        self._record = record
        self._describe = _for_writing if literals else _for_comparing
        self._last: Dict[str, Any] = {}

    def start(self) -> None:
        setattr(builtins, WATCH, self._see)
        sys.meta_path.insert(0, self)
        atexit.register(self.note_last)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        note(self._record, "imported", name=name)

    def _see(self, key: str, value: Any) -> Any:
        if key not in self._last:  # at once, since the process may crash
            self._note(key, value)
        self._last[key] = value
        return value

    def _note(self, key: str, value: Any) -> None:
        try:
            description = self._describe(value)
        except Exception:  # noqa: BLE001 (a value's own methods can raise anything)
            description = {}
        note(self._record, "value", key=key, description=description)

    def note_last(self) -> None:
        for key, value in list(self._last.items()):
            self._note(key, value)
