"""Whether the values that a check recorded agree with those of another cell, or of another day."""

import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from repro_matrix.results.check_result import Record, Tolerance
from repro_matrix.results.observation import Value
from repro_matrix.results.verdict import Verdict


def _close(seen: float, reference: float, tolerance: Tolerance) -> bool:
    if not (math.isfinite(seen) and math.isfinite(reference)):
        return seen == reference or (math.isnan(seen) and math.isnan(reference))
    return abs(seen - reference) <= tolerance.atol + tolerance.rtol * abs(reference)


def _index(position: int, shape: Sequence[int]) -> str:
    steps = [position // math.prod(shape[axis + 1 :]) % size for axis, size in enumerate(shape)]
    return f"[{', '.join(map(str, steps))}]"


def difference(seen: Value, reference: Value, tolerance: Tolerance) -> str:
    """Empty if there is none beyond the tolerance."""
    if (seen.shape, len(seen.numbers)) != (reference.shape, len(reference.numbers)):
        return f"has the shape {list(seen.shape)}, against {list(reference.shape)}"
    pairs = list(zip(seen.numbers, reference.numbers, strict=True))
    gaps = {n: abs(a - b) for n, (a, b) in enumerate(pairs) if not _close(a, b, tolerance)}
    if not gaps:
        return ""
    worst = max(gaps, key=lambda position: math.inf if math.isnan(gaps[position]) else gaps[position])
    values = "{!r}, against {!r}".format(*map(float, pairs[worst]))
    if not seen.shape:
        return f"is {values}"
    return f"differs in {len(gaps)} of {len(pairs)} numbers; at {_index(worst, seen.shape)} it is {values}"


def differences(record: Record, reference: Mapping[str, Value]) -> Iterator[tuple[str, str]]:
    """By name, among the values that its case compares and both sides have."""
    for name, tolerance in record.tolerances.items():
        shared = name in reference and name in record.values
        if shared and (detail := difference(record.values[name], reference[name], tolerance)):
            yield name, detail


def is_comparable(record: Record) -> bool:
    """Its check ran to the end, on a device that really computes."""
    finished = record.verdict in (Verdict.PASSED, Verdict.REGRESSED) and not record.failure
    return finished and not record.device.emulated


def across_cells(records: Sequence[Record]) -> list[Record]:
    """Each value is held to the first cell that recorded it. A check that leaves it has regressed."""
    first: dict[tuple[str, str], dict[str, Record]] = {}
    for record in filter(is_comparable, records):
        for name in record.tolerances.keys() & record.values.keys():
            first.setdefault((record.case, record.check), {}).setdefault(name, record)
    return [
        _held_to(record, first[record.case, record.check])
        if (record.case, record.check) in first and record.verdict is Verdict.PASSED and is_comparable(record)
        else record
        for record in records
    ]


def _held_to(record: Record, references: Mapping[str, Record]) -> Record:
    found = dict(differences(record, {name: other.values[name] for name, other in references.items()}))
    found |= {name: "was not recorded, as it was" for name in references if name not in record.values}
    if not found:
        return record
    said = [f"{name} {found[name]} in {references[name].cell}" for name in sorted(found)]
    cells = dict.fromkeys(references[name].cell for name in sorted(found))
    rerun = record.rerun + "".join(f" --cell {shlex.quote(cell)}" for cell in cells)
    reason = "drifted: " + "; ".join(said[:5]) + f"; and {len(said) - 5} more" * (len(said) > 5)
    return replace(record, verdict=Verdict.REGRESSED, reason=reason, rerun=rerun)
