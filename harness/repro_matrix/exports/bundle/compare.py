"""What a replay saw, against what its bundle recorded. Pure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from repro_matrix.execution.observe import CellObservation
from repro_matrix.exports.bundle.manifest import Machine, SavedResult
from repro_matrix.exports.bundle.record import RecordedCell, found_in
from repro_matrix.exports.bundle.restore import Given
from repro_matrix.results.check_result import CheckResult, standing_for
from repro_matrix.results.emulation import judge_emulated
from repro_matrix.results.likeness import headline, same_failure
from repro_matrix.results.observation import Failure, Observation
from repro_matrix.results.signature import Signature
from repro_matrix.results.verdict import NOT_CONCLUSIVE, Verdict
from repro_matrix.spec.case import Case

Finding = Literal["reproduced", "different", "not-reproduced", "incomplete"]
STATUSES: Mapping[Finding, int] = {"different": 1, "not-reproduced": 1, "incomplete": 3, "reproduced": 0}
"""The first that any check has is the replay's."""


@dataclass(frozen=True)
class Match:
    """One check, there and here."""

    cell: str
    case: str
    check: str
    finding: Finding
    recorded: str | None
    replayed: str | None
    doubt: str = ""
    """Why it is incomplete."""


@dataclass(frozen=True)
class Difference:
    kind: Literal["outcome", "package", "system", "device", "setting", "machine"]
    cell: str | None
    name: str
    recorded: str | None
    replayed: str | None
    case: str | None = None


def overall(matches: Sequence[Match]) -> Finding:
    found = {match.finding for match in matches}
    return next((finding for finding in STATUSES if finding in found), "incomplete")


def _told(failure: Failure | None) -> str:
    return str(replace(failure, message=headline(failure.message)[:400])) if failure else "passed"


def _doubt(recorded: Failure | None, result: CheckResult, seen: Observation, case: Case) -> str:
    """On an emulator, the recorded failure is the expected one, whatever the case expects."""
    if not seen.emulation or result.verdict in (Verdict.SKIPPED, Verdict.BROKEN):
        return result.reason if result.verdict in NOT_CONCLUSIVE else ""
    if recorded and seen.failure and same_failure(recorded, seen.failure):
        expected = [Signature(seen.failure.kind)]
    else:
        expected = [Signature(recorded.kind, recorded.type, recorded.message)] if recorded else []
    verdict, reason = judge_emulated(seen, expected, case.ignores_values)
    return reason if verdict is Verdict.INCONCLUSIVE else ""


def _finding(recorded: Failure | None, seen: Failure | None) -> Finding:
    if seen is None:
        return "not-reproduced" if recorded else "reproduced"
    return "reproduced" if recorded and same_failure(recorded, seen) else "different"


def _withheld(given: Given) -> str:
    used = given.environment.used
    if used.data:
        return f"it was recorded with the data {', '.join(used.data)}, which a bundle does not carry"
    if used.network and not given.cell.environment.network:
        return "it was recorded with a network. If you trust it, pass --network"
    return ""


def _drift(saved: SavedResult, result: CheckResult, unknown: Match, is_whole: bool) -> Match:
    """For a check that ran to the end both times, and whose values left another cell's at least once."""
    was = saved.verdict is Verdict.REGRESSED
    match = replace(
        unknown,
        recorded="drifted" if was else "passed",
        replayed=result.reason if result.drifted else "passed",
    )
    if result.drifted:
        return replace(match, finding="reproduced" if was else "different")
    if is_whole:
        return replace(match, finding="not-reproduced")
    return replace(match, doubt="its values are compared with another cell's, and not every cell ran here")


def match(given: Given, saved: SavedResult, here: RecordedCell, case: Case, is_whole: bool) -> Match:
    """`here` is that case in that cell. `is_whole` says whether every cell of the bundle ran here."""
    recorded = Failure(**dict(saved.failure)) if saved.failure else None
    unknown = Match(given.cell.id, saved.case, saved.check, "incomplete", _told(recorded), None)
    answers = standing_for(saved.check, here.results, lambda result: result.check)
    result = min(answers, key=lambda r: (r.failure is None, r.verdict in NOT_CONCLUSIVE), default=None)
    if result is None:
        return replace(unknown, doubt="it did not run here: it was not collected, or its `needs` are not met")
    seen = next(o for o in here.observed.observations if (o.case, o.check) == result.key[1:])
    if doubt := _doubt(recorded, result, seen, case):
        verdict = result.verdict if result.verdict in NOT_CONCLUSIVE else Verdict.INCONCLUSIVE
        return replace(unknown, replayed=str(verdict), doubt=doubt)
    if not (recorded or result.failure) and (result.drifted or saved.verdict is Verdict.REGRESSED):
        found = _drift(saved, result, unknown, is_whole)
    else:
        found = replace(unknown, finding=_finding(recorded, result.failure), replayed=_told(result.failure))
    if found.finding != "reproduced" and (withheld := _withheld(given)):
        return replace(found, finding="incomplete", doubt=withheld)
    return found


def _changes(
    recorded: Mapping[str, object], replayed: Mapping[str, object]
) -> Iterator[tuple[str, str | None, str | None]]:
    for name in {**recorded, **replayed}:
        there, here = (None if side.get(name) is None else str(side[name]) for side in (recorded, replayed))
        if there != here:
            yield name, there, here


def outcome_differences(matches: Sequence[Match]) -> Iterator[Difference]:
    for each in matches:
        if each.finding != "reproduced":
            yield Difference("outcome", each.cell, each.check, each.recorded, each.replayed, each.case)


def _gpus(emulated: bool, names: Sequence[str]) -> dict[str, str | None]:
    return {"gpus": "emulated" if emulated else ", ".join(names) or None}


def cell_differences(given: Given, observed: CellObservation) -> Iterator[Difference]:
    here = found_in(observed)
    if here is None:
        return
    cell, there, used = given.cell, given.environment.found, given.environment.used
    packages = ({"python": found.python, **found.packages} for found in (there, here))
    yield from (Difference("package", cell.id, *change) for change in _changes(*packages))
    systems = ({"base": found.base, **found.apt} for found in (there, here))
    yield from (Difference("system", cell.id, *change) for change in _changes(*systems))
    recorded = _gpus(given.saved.device.emulated, [gpu.name for gpu in given.saved.gpus])
    replayed = _gpus(cell.device.emulated, [gpu.name for gpu in observed.gpus])
    yield from (Difference("device", cell.id, *change) for change in _changes(recorded, replayed))
    had = {"network": "on" if used.network else "off", "data": ", ".join(used.data) or None}
    has = {"network": "on" if cell.environment.network else "off"}
    yield from (Difference("setting", cell.id, *change) for change in _changes(had, has))


def machine_differences(recorded: Machine, replayed: Machine) -> Iterator[Difference]:
    return (Difference("machine", None, *change) for change in _changes(dict(recorded), dict(replayed)))
