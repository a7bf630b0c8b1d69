"""Observe these checks in this cell. Every command reaches an environment through `observe`."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field, replace

from repro_matrix.agent.names import covers, may_reach, selects
from repro_matrix.backends.job import Assignment, Event, Installed, observation_from, run_agent
from repro_matrix.backends.prepared import EnvironmentInfo, PreparedEnvironment
from repro_matrix.devices.discovery import Gpu
from repro_matrix.devices.setup import DeviceSetup
from repro_matrix.errors import BrokenError, ReproError, UnavailableError, crash_message
from repro_matrix.execution.artifacts import Received
from repro_matrix.execution.equipment import equipped
from repro_matrix.execution.processor import session_for
from repro_matrix.frameworks import missing_system_library
from repro_matrix.packages.small.functions import STOP_SIGNAL
from repro_matrix.results.emulation import OTHER_FILLS, may_stand
from repro_matrix.results.observation import Observation
from repro_matrix.session import Session
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.spec.outline import visible_checks
from repro_matrix.spec.selector import Facts

logger = logging.getLogger(__name__)
Admits = Callable[[Cell, str, Mapping[str, str]], bool]
Turn = AbstractContextManager[object]
AT_ONCE: Turn = nullcontext()


@dataclass
class CellObservation:
    """All that was seen in one cell."""

    cell: Cell
    facts: Facts
    info: EnvironmentInfo | None = None
    """Set once its environment is prepared."""
    installed: Installed | None = None
    gpus: Sequence[Gpu] = ()
    """The real ones that it was leased."""
    observations: list[Observation] = field(default_factory=list)
    error: ReproError | None = None
    """What stopped the cell, if anything did. Its remaining checks are observed as skipped or broken."""
    collected: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """By case, then by pytest file that was collected whole: its tests, selected or not."""
    due: dict[str, list[str]] = field(default_factory=dict)
    """By case: the collected tests that were selected."""
    finished: set[str] = field(default_factory=set)
    outside: dict[str, list[str]] = field(default_factory=dict)
    """By case: the modules that its checks loaded from elsewhere on the machine."""
    imported: set[str] = field(default_factory=set)
    """In a throwaway environment, the packages' files that its checks imported."""
    artifacts: dict[str, Received] = field(default_factory=dict)
    """By case: the files that its checks left, until they are written."""


def observe(
    session: Session,
    cell: Cell,
    cases: Sequence[Case],
    only: Sequence[str] = (),
    admits: Admits = lambda *_: True,
    *,
    warm: bool = False,
    turn: Turn = AT_ONCE,
) -> CellObservation:
    """Lock, build, verify and run. A failure of any step is part of the answer, and is never raised.

    `turn` is entered once the environment is built, and left when the checks have run.
    """
    environment = cell.environment
    observed = CellObservation(cell, session.facts(cell))
    if not any(case.applies(observed.facts) is not False for case in cases):
        return observed
    try:
        session.backend.require_device(cell.device)
        session = session_for(session, environment)
        python, packages = session.contents(environment)
        observed.facts = replace(session.facts(cell), python=python, packages=packages, partial=False)
        if _assign(cases, only, observed.facts) and admits(cell, python, packages):
            prepared = session.prepare(environment, cell.device)
            observed.info = prepared.described
            with turn, equipped(session, cell, prepared) as equipment:
                observed.facts, observed.gpus = (
                    replace(observed.facts, device=equipment.device),
                    equipment.gpus,
                )
                work = [replace(each, warm=warm) for each in _assign(cases, only, observed.facts)]
                if work and admits(replace(cell, device=equipment.device), python, packages):
                    _run(session, observed, prepared, equipment.setup, work)
    except ReproError as error:
        observed.error = error
    except OSError as error:
        observed.error = BrokenError(
            f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}"
        )
    except Exception as error:  # a bug of ours must not stop the other cells
        logger.debug("crashed in %s", cell.id, exc_info=True)
        observed.error = BrokenError(crash_message(error))
    if observed.error:
        observed.observations += list(unobserved(observed, cases, only, observed.error))
    return observed


def _assign(cases: Sequence[Case], only: Sequence[str], facts: Facts) -> list[Assignment]:
    return [Assignment(case, only, case.omitted(facts)) for case in cases if case.applies(facts) is not False]


def _run(
    session: Session,
    observed: CellObservation,
    prepared: PreparedEnvironment,
    setup: DeviceSetup,
    work: Sequence[Assignment],
) -> None:
    environment = session.checked_out(observed.cell.environment)
    with session.monitor.running(observed.cell.id):
        with closing(run_agent(prepared, environment, setup, work)) as events:
            for event in events:
                try:
                    take_event(session, observed, event)
                except (KeyError, TypeError, AttributeError) as error:  # a bundle's image can say anything
                    raise BrokenError(f"the agent's report is garbled: {error!r}") from error
        if len(observed.finished) < len(work):
            raise BrokenError("the agent stopped before it had run every check")
        observed.observations = _with_reruns(observed.observations, prepared, environment, setup, work)


def _with_reruns(
    seen: Sequence[Observation],
    prepared: PreparedEnvironment,
    environment: Environment,
    setup: DeviceSetup,
    work: Sequence[Assignment],
) -> list[Observation]:
    """Rerun checks whose values were not a GPU's, with other values, to see if those mattered."""
    again, reruns = [], dict[tuple[str, str], list[Observation]]()
    for assignment in work:
        case = assignment.case
        checks = [o.check for o in seen if o.case == case.id and may_stand(o, case.ignores_values)]
        reruns |= {(case.id, check): [] for check in checks}
        if checks:  # tests that share a process need each other
            again.append(
                replace(assignment, only=checks) if case.settings.isolation == "check" else assignment
            )
    for fill in OTHER_FILLS if again else ():
        with closing(run_agent(prepared, environment, setup.filled_with(fill), again)) as events:
            for event in events:
                if event["event"] == "observation":
                    other = observation_from(event["case"], event["check"], event["outcome"])
                    reruns.get((other.case, other.check), []).append(other)
    return [replace(o, reruns=tuple(reruns.get((o.case, o.check), ()))) for o in seen]


def _unless_left_out(seen: Observation, installed: Installed | None) -> Observation:
    """A check that a placeholder ended says nothing of the packages under test."""
    if installed and installed.left_out and seen.failure and seen.failure.signal == STOP_SIGNAL.name:
        problem = "the check called one of NVIDIA's libraries, which were left out. Its log says which to add"
        return replace(seen, problem=problem)
    return seen


def take_event(session: Session, observed: CellObservation, event: Event) -> None:
    match event["event"]:
        case "facts":
            observed.installed = Installed.from_event(event)
            session.verify(observed.cell.environment, observed.installed, observed.cell.device)
        case "probed":
            if failure := observation_from("", "", event["outcome"]).failure:
                unverified = f"the device {observed.cell.device.name} could not be verified: {failure}"
                raise BrokenError(missing_system_library(failure.message) or unverified)
        case "collected":
            files = {
                file: [c for c in event["checks"] if c.split("::")[0] == file] for file in event["files"]
            }
            observed.collected.setdefault(event["case"], {}).update(files)
            observed.due.setdefault(event["case"], []).extend(event["due"])
        case "observation":
            seen = observation_from(event["case"], event["check"], event["outcome"])
            observed.observations.append(_unless_left_out(seen, observed.installed))
            observed.imported.update(event["outcome"].get("imported", ()))
            session.monitor.checked(observed.cell.id, len(observed.observations), event.get("left", 0))
            if event["case"] in observed.artifacts:
                observed.artifacts[event["case"]].credit(observed.observations[-1].check)
        case "artifact":
            observed.artifacts.setdefault(event["case"], Received()).add(event)
        case "artifact_lost":
            observed.artifacts.setdefault(event["case"], Received()).lost.append(
                (event["name"], event["why"])
            )
        case "cold":
            session.monitor.note(
                f"{event['file']} is imported anew for each test in {observed.cell.id}: {event['why']}."
            )
        case "finished":
            observed.finished.add(event["case"])
            observed.outside[event["case"]] = event.get("outside", [])


def unobserved(
    observed: CellObservation, cases: Sequence[Case], only: Sequence[str], error: ReproError
) -> Iterator[Observation]:
    """One observation for each check that the error kept from running."""
    # With no lock, only the packages named are known. If no case wants those, one may want a dependency.
    work = _assign(cases, only, replace(observed.facts, partial=False)) or _assign(
        cases, only, observed.facts
    )
    seen = {(observation.case, observation.check) for observation in observed.observations}
    for assignment in (a for a in work if a.case.id not in observed.finished):
        case = assignment.case
        reached = {*observed.collected.get(case.id, ()), *(check for name, check in seen if name == case.id)}
        unreached = [check for check in _likely_checks(assignment) if check.split("::")[0] not in reached]
        for check in (*observed.due.get(case.id, ()), *unreached):
            if (case.id, check) not in seen:
                if isinstance(error, UnavailableError):
                    yield Observation(case.id, check, skipped=str(error))
                else:
                    yield Observation(case.id, check, problem=str(error), cell_failed=True)


def _likely_checks(assignment: Assignment) -> list[str]:
    case, only = assignment.case, assignment.only or ["*"]
    checks = [
        check for check in visible_checks(case) if any(selects(glob.split("[")[0], check) for glob in only)
    ]
    checks = checks or [file for file in case.tests if any(may_reach(glob, file) for glob in only)]
    return [check for check in checks if not any(covers(glob, check) for glob in assignment.omit)]
