"""matrix.accepted.yaml: the failures that `repro accept` recorded, by cell, case and check."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Self

import yaml
from more_itertools import map_reduce
from pydantic import AfterValidator, Field, model_validator

from repro_matrix.results.accepted import AcceptedFailure
from repro_matrix.results.check_result import Key
from repro_matrix.results.observation import FailureKind
from repro_matrix.spec.case import Case
from repro_matrix.spec.document import Document, Items, Many, Model

Accepted = Mapping[Key, tuple[AcceptedFailure, ...]]
HEADING = "# Written by `repro accept`. Each check is expected to fail in just this way, in these cells.\n"
NAMED_BY = {"exception": "type", "warning": "type", "signal": "signal", "exit": "status"}
"""The key without which a failure of each kind would match nothing."""


class FailureModel(Model):
    kind: FailureKind
    type: str | None = None
    signal: str | None = None
    status: int | None = None
    assertion: str | None = None
    message: str | None = None
    numbers: Annotated[Many[float], AfterValidator(tuple)] | None = None

    @model_validator(mode="after")
    def _is_named(self) -> Self:
        key = NAMED_BY.get(self.kind)
        if key and getattr(self, key) is None:
            raise ValueError(f"a failure of the kind '{self.kind}' needs the key '{key}'. Add it.")
        return self


class EntryModel(Model):
    case: str
    check: str
    cells: Annotated[Many[str], Field(min_length=1)]
    fails: Annotated[Many[FailureModel], Field(min_length=1)]


class AcceptedModel(Model):
    version: str = "1"
    accepted: Items[EntryModel] = Field(default_factory=list)


def accepted_path(matrix: Path) -> Path:
    return matrix.with_suffix(".accepted.yaml")


def read_accepted(path: Path) -> Accepted:
    """Empty if there is no such file."""
    if not os.path.lexists(path):
        return {}
    document = Document.read(path)
    found: dict[Key, tuple[AcceptedFailure, ...]] = {}
    for number, entry in enumerate(document.validate(AcceptedModel).accepted):
        failures = tuple(AcceptedFailure(**dict(fails)) for fails in entry.fails)
        for cell in entry.cells:
            if found.setdefault((cell, entry.case, entry.check), failures) != failures:
                message = f"an earlier entry accepts another failure of this check in {cell}. Keep one."
                raise document.error(("accepted", number), message)
    return found


def with_accepted(cases: Sequence[Case], matrix: Path) -> list[Case]:
    """The cases, each expecting the failures that are accepted beside this matrix."""
    accepted = read_accepted(accepted_path(matrix))
    return [
        replace(
            case,
            accepted={(cell, check): fails for (cell, id, check), fails in accepted.items() if id == case.id},
        )
        for case in cases
    ]


def _failure_document(failure: AcceptedFailure) -> dict[str, object]:
    fields = asdict(failure)
    return {key: fields[key] for key in FailureModel.model_fields if fields[key] is not None}


def accepted_text(accepted: Accepted) -> str:
    """Sorted, so that a diff shows only what changed. Cells that fail alike share an entry."""
    cells = map_reduce(
        sorted(accepted, key=lambda key: (key[1], key[2], key[0])),
        lambda key: (key[1], key[2], accepted[key]),
        lambda key: key[0],
    )
    entries = [
        {"case": case, "check": check, "cells": names, "fails": list(map(_failure_document, failures))}
        for (case, check, failures), names in cells.items()
    ]
    document = {"version": 1, "accepted": entries}
    return HEADING + yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=math.inf)
