"""What a script or a command printed and warned of, set against what its case says about that."""

import os
import tempfile
from typing import Any, Dict, List, Set, Tuple

from . import startup, warned
from .capture import Capture
from .record import Record
from .texts import Scanner

Event = Dict[str, Any]
NO_RULES: Event = {"prints": [], "never_prints": [], "warnings": []}


class Printed:
    """A check must print on standard output. What it must never print counts on standard error too."""

    def __init__(self, rules: Event, scratch: str) -> None:
        self.rules = rules
        self.folder = tempfile.mkdtemp(prefix="watch-", dir=scratch)
        self.record = Record(os.path.join(self.folder, "record"))
        open(self.record.path, "x").close()
        self._output = Capture()
        self._wanted = Scanner(rules["prints"], whole_words=True)
        self._unwanted = Scanner(rules["never_prints"], whole_words=False)
        self._unwanted_errors = Scanner(rules["never_prints"], whole_words=False)

    def add_output(self, data: bytes) -> None:
        self._output.add(data)
        self._wanted.add(data)
        self._unwanted.add(data)

    def add_errors(self, data: bytes) -> None:
        self._unwanted_errors.add(data)

    def watch_pythons(self, env: Dict[str, str], **settings: Any) -> None:
        """Have every Python that is started with these variables write to the record."""
        rules = self.rules["warnings"]
        startup.watch_pythons(self.folder, env, dict(settings, record=self.record.path, warnings=rules))
        filters = warned.filters_for(rules)
        if filters:  # first, so that the user's own filters win
            startup.prepend(env, "PYTHONWARNINGS", ",".join(filters), ",")

    def _warnings(self) -> List[Event]:
        """Each once, although several processes gave it."""
        seen: Set[Tuple[str, str]] = set()
        found = []
        for entry in self.record.of("warned"):
            if (entry["category"], entry["message"]) not in seen:
                seen.add((entry["category"], entry["message"]))
                found.append(entry)
        return found

    def add_to(self, outcome: Event) -> None:
        """Call it when the check has ended, and its own failure, if any, is in the outcome."""
        self.record.update()
        for scanner in (self._wanted, self._unwanted, self._unwanted_errors):
            scanner.add(b"", is_last=True)
        missing = [text for text in self.rules["prints"] if text not in self._wanted.found]
        stopped_early = outcome.get("failure") or outcome.get("skipped") is not None
        outcome.update(
            printed=self._output.text(),
            printed_is_cut=self._output.is_cut,
            warnings=self._warnings(),
            missing=[] if stopped_early else missing,
            unwanted={**self._unwanted_errors.found, **self._unwanted.found},
        )
        if self.record.is_damaged and not outcome.get("failure"):
            outcome["problem"] = "the check removed or overwrote the file in which it is watched"
