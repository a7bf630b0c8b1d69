"""Named numbers and arrays that a check records, by `record_property` or in the file named by VARIABLE."""

import contextlib
import json
import os
from typing import Any, Dict, List, Tuple

VARIABLE = "REPRO_VALUES"
LIMIT = 100000
"""Numbers in one check."""
FILE_LIMIT = 16 << 20
DEPTH_LIMIT = 32

Values = Dict[str, Dict[str, Any]]


class UnusableError(ValueError):
    """Its message completes a sentence that starts with the value's name."""


class NoNumberError(UnusableError):
    pass


def _too_large() -> UnusableError:
    return UnusableError("takes the check past its limit of {:,} numbers".format(LIMIT))


def _plain(array: Any) -> Any:
    size = 1
    for extent in getattr(array, "shape", ()):
        size *= max(1, int(extent))
    if size > LIMIT:  # before it becomes a list, which might not fit in memory
        raise _too_large()
    array = array if hasattr(array, "tolist") else array.numpy()
    return array.tolist() if hasattr(array, "tolist") else array


def _flatten(thing: Any, numbers: List[float], depth: int = 0) -> List[int]:
    """Adds its numbers to `numbers`, and returns its shape."""
    array = hasattr(thing, "tolist") or hasattr(thing, "numpy")
    if array:
        thing = _plain(thing)
    if isinstance(thing, (int, float)):
        if isinstance(thing, int) and thing.bit_length() > 1023:
            raise UnusableError("holds an integer that is too large for a float")
        numbers.append(int(thing) if isinstance(thing, int) else float(thing))
        if len(numbers) > LIMIT:
            raise _too_large()
        return []
    if not isinstance(thing, (list, tuple)):
        kind = UnusableError if array or numbers or isinstance(thing, complex) else NoNumberError
        raise kind("holds a {}, which is not a real number".format(type(thing).__name__))
    if depth >= DEPTH_LIMIT:
        raise UnusableError("is nested too deeply")
    rows = [_flatten(row, numbers, depth + 1) for row in thing]
    if any(row != rows[0] for row in rows):
        raise UnusableError("is ragged")
    return [len(rows), *(rows[0] if rows else [])]


def _size(value: Dict[str, Any]) -> int:
    return max(1, len(value["numbers"]))


class Recorded:
    def __init__(self, values: Values) -> None:
        self.values = dict(values)
        self._size = sum(map(_size, values.values()))

    def add(self, name: str, thing: Any) -> None:
        numbers: List[float] = []
        value = {"shape": _flatten(thing, numbers), "numbers": numbers}
        size = self._size + _size(value) - (_size(self.values[name]) if name in self.values else 0)
        if size > LIMIT:
            raise _too_large()
        self.values[name], self._size = value, size


class Properties(List[Tuple[str, Any]]):
    """A test's `user_properties`. Each is read as it is recorded, since the test may go on to change it."""

    def __init__(self, earlier: List[Tuple[str, Any]]) -> None:
        super().__init__()
        self.recorded = Recorded({})
        self.notes: List[str] = []
        self.extend(earlier)

    def extend(self, entries: Any) -> None:
        for entry in entries:
            self.append(entry)

    def append(self, entry: Tuple[str, Any]) -> None:
        super().append(entry)
        if not (isinstance(entry, (tuple, list)) and len(entry) == 2):
            return
        name, said = str(entry[0]), ""
        try:
            again = name in self.recorded.values
            self.recorded.add(name, entry[1])
            said = "was recorded more than once, and the last one counts" if again else ""
        except NoNumberError:
            pass
        except UnusableError as error:
            said = "{}, so it was left out".format(error)
        except Exception as error:  # noqa: BLE001 (a stranger's tolist can raise anything)
            said = "could not be read ({}), so it was left out".format(type(error).__name__)
        note = "the property '{}' {}".format(name[:80], said)
        if said and note not in self.notes and len(self.notes) < 5:
            self.notes.append(note)


def _read(path: str, recorded: Recorded) -> str:
    """Returns what is wrong with the file, if anything is."""
    if not os.path.isfile(path):
        return "is not a file"
    try:
        if os.path.getsize(path) > FILE_LIMIT:
            return "is larger than {} MiB".format(FILE_LIMIT >> 20)
        with open(path, "rb") as file:
            written = json.loads(file.read())
    except (OSError, ValueError, RecursionError) as error:
        return "cannot be read as JSON: {}".format(error)
    if not isinstance(written, dict):
        return "must hold a JSON object of names and numbers"
    for name, thing in written.items():
        try:
            recorded.add(name, thing)
        except UnusableError as error:
            return "has '{}', which {}".format(name[:80], error)
    return ""


def with_file(outcome: Dict[str, Any], path: str) -> Dict[str, Any]:
    """The outcome, with what its check wrote to `path`. The file is removed, ready for the next check."""
    notes = [*outcome.get("notes", ()), *outcome.get("value_notes", ())]
    outcome = dict(outcome, notes=notes)
    if not os.path.lexists(path):
        return outcome
    recorded = Recorded(outcome.get("values", {}))
    wrong = _read(path, recorded)
    with contextlib.suppress(OSError):
        os.remove(path)
    if not wrong:
        return dict(outcome, values=recorded.values)
    wrong = "the file in ${} {}".format(VARIABLE, wrong)
    if outcome.get("failure") or outcome.get("problem"):  # it may have died while writing
        return dict(outcome, notes=[*notes, wrong])
    return dict(outcome, problem=wrong, skipped=None)
