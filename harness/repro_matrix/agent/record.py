"""A file that any process of a check adds lines to, and that the supervisor reads when the check ends."""

import os
from json import dumps, loads
from os import close, getpid, write
from os import open as open_descriptor  # by name, since a check may patch `os`
from typing import Any, Dict, List

Entry = Dict[str, Any]


def note(record: str, event: str, **fields: Any) -> None:
    """Add an entry in one write, so that those of several processes are not mixed."""
    try:
        descriptor = open_descriptor(record, os.O_WRONLY | os.O_APPEND)
        write(descriptor, dumps(dict(fields, event=event, pid=getpid())).encode() + b"\n")
        close(descriptor)
    except OSError:
        pass  # the check's own failure must not be replaced by ours


class Record:
    def __init__(self, path: str) -> None:
        self.path = path
        self._entries: Dict[str, List[Entry]] = {}
        self._read = 0
        self.is_damaged = False

    def update(self) -> None:
        """Read the whole lines that were added since the last time."""
        try:
            with open(self.path, "rb") as file:
                file.seek(self._read)
                for line in file:
                    if line.endswith(b"\n"):
                        self._read += len(line)
                        entry = loads(line)
                        self._entries.setdefault(entry["event"], []).append(entry)
        except (OSError, ValueError):
            self.is_damaged = True

    def of(self, event: str) -> List[Entry]:
        return self._entries.get(event, [])
