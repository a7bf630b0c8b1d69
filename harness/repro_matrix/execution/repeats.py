"""A surprise is run again, in a cold process, before it is believed."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from repro_matrix.execution.judge import Judged
from repro_matrix.results.accepted import asserted_numbers
from repro_matrix.results.check_result import standing_for
from repro_matrix.results.verdict import NOT_CONCLUSIVE, Verdict
from repro_matrix.spec.case import Case

Name = tuple[str, str]
Rerun = Callable[[Sequence[Case], Sequence[str] | None, bool], Sequence[Judged]]
"""Takes the cases, which checks (None for all that the run chose), and whether they may be forked."""
MAX_NAMED = 200
"""Past this many checks, their whole files are run."""
WARM_REPEATS = 2


def _name(result: Judged) -> Name:
    return result.seen.case, result.seen.check


class _Repeater:
    def __init__(self, cases: Sequence[Case], rerun: Rerun) -> None:
        self.cases = {case.id: case for case in cases}
        self._rerun = rerun

    def again(
        self, results: Sequence[Judged], times: int, *, warm: bool = False, together: bool = False
    ) -> dict[Name, list[Judged]]:
        """`together` runs them with the rest of their case."""
        repeats: dict[Name, list[Judged]] = {_name(result): [] for result in results}
        cases = [self.cases[case] for case in dict.fromkeys(case for case, _ in repeats)]
        checks = [check if len(repeats) <= MAX_NAMED else check.split("::")[0] for _, check in repeats]
        for _ in range(times if repeats else 0):
            found = self._rerun(cases, None if together else list(dict.fromkeys(checks)), warm)
            by_name = {_name(result): result for result in found}
            for (case, check), earlier in repeats.items():
                own = by_name.get((case, check))
                candidates = [own] if own else [result for result in found if result.seen.case == case]
                for result in standing_for(check, candidates, lambda each: each.seen.check)[:1]:
                    earlier.append(replace(result, seen=replace(result.seen, check=check)))
        return repeats


def _conclusive(results: Sequence[Judged]) -> list[Judged]:
    return [result for result in results if result.verdict not in NOT_CONCLUSIVE]


def _verdicts(results: Sequence[Judged]) -> set[Verdict]:
    return {result.verdict for result in _conclusive(results)}


def _noted(result: Judged, note: str) -> Judged:
    return replace(result, reason="; ".join(filter(None, [result.reason, note])))


def _numbers(result: Judged) -> list[float]:
    failures = (result.seen.failure, *result.seen.later_failures)
    return [number for failure in failures for number in asserted_numbers(failure)]


def _has_steady_numbers(runs: Sequence[Judged]) -> bool:
    first, *repeats = map(_numbers, runs)
    return bool(first and repeats) and all(numbers == first for numbers in repeats)


def _judged(first: Judged, repeats: Sequence[Judged]) -> Judged:
    runs = [first, *_conclusive(repeats)]
    surprises = sum(run.is_surprise for run in runs)
    if len(_verdicts(runs)) == 1:
        cold = next((run for run in runs if not run.seen.forked), first)
        steady = _has_steady_numbers(runs)
        return replace(first, seen=cold.seen, runs=len(runs), surprises=surprises, steady_numbers=steady)
    counts = ", ".join(f"{n} {verdict}" for verdict, n in Counter(run.verdict for run in runs).items())
    reason = f"not as expected in {surprises} of {len(runs)} runs ({counts})"
    return replace(first, verdict=Verdict.FLAKY, reason=reason, runs=len(runs), surprises=surprises)


def with_clean_endings(results: Sequence[Judged], cases: Sequence[Case], rerun: Rerun) -> list[Judged]:
    """Where tests share a process, run them again without those that are expected to end it.

    Such a crash keeps the others' shared fixtures and exit handlers from running, so it can hide a failure.
    """
    surprises: dict[Name, Judged] = {}
    for case in (case for case in cases if case.settings.isolation != "check"):
        tests = [r for r in results if r.seen.case == case.id and r.with_pytest and "::" in r.seen.check]
        survivors = [result.seen.check for result in tests if not _ended_its_process(result)]
        if 0 < len(survivors) < len(tests) and not any(result.is_surprise for result in tests):
            for again in rerun([case], survivors, False):
                if again.is_surprise:
                    noted = _noted(again, "this shows when the tests that end their process are left out")
                    surprises[_name(again)] = replace(noted, needs_company=True)
    return _replaced(results, surprises)


def _ended_its_process(result: Judged) -> bool:
    failures = (result.seen.failure, *result.seen.later_failures)
    return any(failure and failure.kind != "exception" for failure in failures)


def confirmed(results: Sequence[Judged], cases: Sequence[Case], times: int, rerun: Rerun) -> list[Judged]:
    """`times` is how often to repeat. A forked surprise is repeated at least once."""
    repeater = _Repeater(cases, rerun)
    doubtful = [result for result in results if result.seen.forked and result.verdict.exit_status == 3]
    results = _replaced(results, {n: cold[0] for n, cold in repeater.again(doubtful, 1).items() if cold})

    suspects = [r for r in results if r.verdict.exit_status == 1 and (times or r.seen.forked)]
    repeats = repeater.again(suspects, times or 1)
    settled = {}
    disputed = [r for r in suspects if _verdicts(repeats[_name(r)]) - {r.verdict}]

    # Where tests share a process, one that differs alone may be steady beside the others.
    sharing = [r for r in disputed if repeater.cases[r.seen.case].settings.isolation != "check"]
    for result, beside in zip(sharing, repeater.again(sharing, times, together=True).values(), strict=True):
        repeats[_name(result)] = beside
        if _verdicts(beside) == {result.verdict}:
            steady = replace(_judged(result, beside), needs_company=True)
            settled[_name(result)] = _noted(
                steady, "its result is different when it runs without the other tests"
            )

    # One that is steady when forked and steady when cold is not flaky. The cold result is the true one.
    forked = [r for r in disputed if r.seen.forked and len(_verdicts(repeats[_name(r)])) == 1]
    for result, warm in zip(forked, repeater.again(forked, WARM_REPEATS, warm=True).values(), strict=True):
        cold = _conclusive(repeats[_name(result)])[0]
        if [other.verdict for other in warm] == [result.verdict] * WARM_REPEATS:
            true = replace(result, seen=cold.seen, verdict=cold.verdict, reason=cold.reason)
            settled[_name(result)] = _noted(true, "its result is different when it is forked")
        repeats[_name(result)] += warm
    return _replaced(results, {_name(r): _judged(r, repeats[_name(r)]) for r in suspects} | settled)


def _replaced(results: Sequence[Judged], others: Mapping[Name, Judged]) -> list[Judged]:
    return [others.get(_name(result), result) for result in results]
