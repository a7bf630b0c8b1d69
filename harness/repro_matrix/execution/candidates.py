"""Keeps the agent running in one cell, and has it run other texts in the place of a case's script."""

import json
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from packaging.utils import canonicalize_name

from repro_matrix.backends.job import Assignment, Event, observation_from, run_agent
from repro_matrix.errors import BrokenError
from repro_matrix.execution.equipment import equipped
from repro_matrix.execution.observe import CellObservation, take_event
from repro_matrix.results.observation import Observation
from repro_matrix.session import Session
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Cell


@dataclass(frozen=True)
class Ran:
    seen: Observation
    watched: Mapping[str, Mapping[str, Any]]
    """What `agent/watch.py` says of the expressions that the text marks."""
    modules: Sequence[str]
    """Those that it tried to import, in order, less the case's own."""


class Candidates:
    def __init__(
        self, session: Session, cell: Cell, case: Case, events: Iterator[Event], orders: deque[bytes]
    ) -> None:
        self._session, self._events, self._orders = session, events, orders
        self._observed = CellObservation(cell, session.facts(cell))
        self._own = {part.removesuffix(".py") for name in case.files for part in name.split("/")}
        self.timeout = case.settings.timeout or cell.environment.limits.timeout
        self.skips_shutdown = False
        """Whether a candidate ends with its last line. With a framework, shutting down takes far longer."""
        folders = self._next("ready")["providers"]
        self.providers: Mapping[str, Sequence[str]] = {
            canonicalize_name(folder.partition("-")[0]): modules for folder, modules in folders.items()
        }
        """By installed package: its top-level modules."""
        self.installed = self._observed.installed.packages if self._observed.installed else {}

    def _next(self, kind: str) -> Event:
        for event in self._events:
            if event["event"] == kind:
                return event
            take_event(self._session, self._observed, event)
        raise BrokenError("the agent stopped before it had run every candidate")

    def run(self, source: str, timeout: float, preload: Sequence[str], *, literals: bool = False) -> Ran:
        """It is forked from a process that has imported `preload`. With none, it starts in a new Python.

        What an emulated GPU made up is not held against it. A probe must confirm the one that is kept.
        """
        self._session.monitor.checkpoint()
        order = {"source": source, "timeout": timeout, "preload": list(preload), "literals": literals}
        order["skips_shutdown"] = self.skips_shutdown
        self._orders.append(json.dumps(order).encode() + b"\n")
        event = self._next("observation")
        outcome = event["outcome"]
        seen = replace(observation_from(event["case"], event["check"], outcome), emulation=None)
        modules = [name for name in outcome.get("modules", ()) if name.partition(".")[0] not in self._own]
        return Ran(seen, outcome.get("watched", {}), list(dict.fromkeys(modules)))


@contextmanager
def open_candidates(session: Session, cell: Cell, case: Case) -> Iterator[Candidates]:
    """The case must have one script."""
    prepared = session.prepare(cell.environment, cell.device)
    environment = session.checked_out(cell.environment)
    orders: deque[bytes] = deque()
    with (
        equipped(session, cell, prepared) as equipment,
        closing(run_agent(prepared, environment, equipment.setup, [Assignment(case)], orders)) as events,
    ):
        yield Candidates(session, cell, case, events, orders)
