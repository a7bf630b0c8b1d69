"""Whether a check ends on an emulated GPU as it does on real hardware."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from repro_matrix.results.check_result import CheckResult, Tolerance, standing_for
from repro_matrix.results.drift import difference
from repro_matrix.results.likeness import headline, same_failure
from repro_matrix.results.observation import Failure
from repro_matrix.results.verdict import NOT_CONCLUSIVE, Verdict

ROUNDING = Tolerance(rtol=1e-3, atol=1e-5)
"""For a value that its case gives no tolerance. A CPU and a GPU add in different orders."""

Outcome = Literal["agrees", "disagrees", "not compared", "broken"]


@dataclass(frozen=True)
class Comparison:
    real_cell: str
    emulated_cell: str
    case: str
    check: str
    outcome: Outcome
    details: Sequence[str] = ()


def _ending(failure: Failure | None) -> str:
    return f"fails with {headline(str(failure))}" if failure else "passes"


def _end_alike(one: Failure | None, other: Failure | None) -> bool:
    if one and other:
        return one.type == other.type and same_failure(one, other)
    return one is other


def _value_differences(emulated: CheckResult, real: CheckResult) -> Iterator[str]:
    for name in sorted({*emulated.values, *real.values}):
        if name not in emulated.values or name not in real.values:
            yield f"{name} was recorded only on {(real if name in real.values else emulated).device.name}"
        elif said := difference(
            emulated.values[name], real.values[name], real.tolerances.get(name, ROUNDING)
        ):
            yield f"{name} {said} on {real.device.name}"


def _outcome(emulated: CheckResult, real: CheckResult, *, with_values: bool) -> tuple[Outcome, list[str]]:
    if unjudged := [result for result in (emulated, real) if result.verdict in NOT_CONCLUSIVE]:
        is_broken = any(result.verdict is Verdict.BROKEN for result in unjudged)
        reasons = [f"{result.verdict} on {result.device.name}: {result.reason}" for result in unjudged]
        return "broken" if is_broken else "not compared", reasons
    if not _end_alike(emulated.failure, real.failure):
        return "disagrees", [f"on {each.device.name} it {_ending(each.failure)}" for each in (emulated, real)]
    differences = list(_value_differences(emulated, real)) if with_values else []
    return "disagrees" if differences else "agrees", differences


def compare(
    results: Sequence[CheckResult], twins: Mapping[str, str], ignoring_values: Collection[str] = ()
) -> Iterator[Comparison]:
    """`twins` gives each real cell's emulated one. Cases in `ignoring_values` may record invented ones."""
    by_case: dict[tuple[str, str], list[CheckResult]] = {}
    for result in results:
        by_case.setdefault((result.cell, result.case), []).append(result)
    for real in (result for result in results if result.cell in twins):
        names = real.cell, twins[real.cell], real.case
        found = standing_for(real.check, by_case.get(names[1:], ()), lambda result: result.check)
        if not found:
            yield Comparison(*names, real.check, "not compared", ["it does not run on an emulated GPU"])
        for emulated in found:
            outcome, details = _outcome(emulated, real, with_values=real.case not in ignoring_values)
            yield Comparison(*names, max(real.check, emulated.check, key=len), outcome, details)


def exit_status(comparisons: Sequence[Comparison]) -> int:
    """To have compared nothing is no success."""
    outcomes = {comparison.outcome for comparison in comparisons}
    if "disagrees" in outcomes:
        return 1
    return 0 if "agrees" in outcomes and "broken" not in outcomes else 3
