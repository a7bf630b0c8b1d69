"""Reruns checks that read values from skipped kernels, with other values, to see whether those mattered."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace

from repro_matrix.backends.job import Assignment, Event, observation_from
from repro_matrix.results.emulation import OTHER_FILLS, may_stand
from repro_matrix.results.observation import Observation

Rerun = Callable[[int, Sequence[Assignment]], Generator[Event, None, None]]


def with_reruns(seen: Sequence[Observation], work: Sequence[Assignment], rerun: Rerun) -> list[Observation]:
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
        with closing(rerun(fill, again)) as events:
            for event in events:
                if event["event"] == "observation":
                    other = observation_from(event["case"], event["check"], event["outcome"])
                    reruns.get((other.case, other.check), []).append(other)
    return [replace(o, reruns=tuple(reruns.get((o.case, o.check), ()))) for o in seen]
