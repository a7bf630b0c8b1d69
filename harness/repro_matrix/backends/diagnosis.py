"""One line of `repro doctor`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from repro_matrix.errors import ReproError

Status = Literal["ok", "warning", "problem"]


@dataclass(frozen=True)
class Diagnosis:
    name: str
    status: Status
    detail: str


def diagnosis(name: str, probe: Callable[[], str], otherwise: Status = "problem") -> Diagnosis:
    """Call `probe`. What it returns is the detail, and an error that it raises is the trouble."""
    try:
        return Diagnosis(name, "ok", probe())
    except ReproError as error:
        return Diagnosis(name, otherwise, str(error))
