"""Whether the values that a check recorded agree with those of another cell, or of another day."""

import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from repro_matrix.errors import shortened
from repro_matrix.results.check_result import CheckResult, Tolerance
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


def differences(result: CheckResult, reference: Mapping[str, Value]) -> Iterator[tuple[str, str]]:
    """By name, among the values that its case compares and both sides have."""
    for name, tolerance in result.tolerances.items():
        shared = name in reference and name in result.values
        if shared and (detail := difference(result.values[name], reference[name], tolerance)):
            yield name, detail


def is_comparable(result: CheckResult) -> bool:
    """Its check ran to the end, on a device that really computes."""
    finished = result.verdict in (Verdict.PASSED, Verdict.REGRESSED) and not result.failure
    return finished and not result.device.emulated


def across_cells(results: Sequence[CheckResult]) -> list[CheckResult]:
    """Each value is held to the first cell that recorded it. A check that leaves it has regressed."""
    first: dict[tuple[str, str], dict[str, CheckResult]] = {}
    for result in filter(is_comparable, (result for result in results if result.values)):
        for name in result.tolerances.keys() & result.values.keys():
            first.setdefault((result.case, result.check), {}).setdefault(name, result)
    return [
        _held_to(result, first[result.case, result.check])
        if (result.case, result.check) in first and result.verdict is Verdict.PASSED and is_comparable(result)
        else result
        for result in results
    ]


def _held_to(result: CheckResult, references: Mapping[str, CheckResult]) -> CheckResult:
    found = dict(differences(result, {name: other.values[name] for name, other in references.items()}))
    found |= {name: "was not recorded, as it was" for name in references if name not in result.values}
    if not found:
        return result
    said = [f"{name} {found[name]} in {references[name].cell}" for name in sorted(found)]
    cells = dict.fromkeys(references[name].cell for name in sorted(found))
    rerun = result.rerun + "".join(f" --cell {shlex.quote(cell)}" for cell in cells)
    reason = "drifted: " + "; ".join(shortened(said, 5))
    names = tuple(sorted(found))
    return replace(result, verdict=Verdict.REGRESSED, reason=reason, rerun=rerun, drifted_values=names)
