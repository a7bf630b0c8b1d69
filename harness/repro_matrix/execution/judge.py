"""Observations judged into results."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from repro_matrix.agent.names import covers, may_reach, selects
from repro_matrix.errors import ConfigError
from repro_matrix.execution.observe import CellObservation
from repro_matrix.results.emulation import judge_emulated
from repro_matrix.results.matchers import ExpectedFailure
from repro_matrix.results.observation import Observation
from repro_matrix.results.verdict import Verdict, judge
from repro_matrix.spec.case import Case, CheckModel
from repro_matrix.spec.discovery import unmatched_entry
from repro_matrix.spec.selection import unmatched_check
from repro_matrix.spec.selector import any_matches


@dataclass(frozen=True)
class Judged:
    """A verdict while it may still be repeated. Outside this package, a result is a `CheckResult`."""

    observed: CellObservation
    seen: Observation
    verdict: Verdict
    reason: str
    with_pytest: bool = False
    runs: int = 1
    surprises: int = 0
    """How many of its runs were one, where it was repeated."""
    needs_company: bool = False
    """It ends so only beside the other tests of its case."""
    steady_numbers: bool = False

    @property
    def is_surprise(self) -> bool:
        return self.verdict.exit_status != 0

    @property
    def packages(self) -> Mapping[str, str]:
        found = self.observed.installed
        if found is None:
            return {}
        tooling = found.tooling if self.with_pytest else {}
        return dict(sorted({**tooling, **found.versions(self.observed.cell.environment)}.items()))


def judge_cell(observed: CellObservation, cases: Sequence[Case]) -> list[Judged]:
    by_id = {case.id: case for case in cases}
    observations = [*observed.observations, *_imported_again(observed, cases)]
    return [_judge(seen, by_id[seen.case], observed) for seen in observations]


def _imported_again(observed: CellObservation, cases: Sequence[Case]) -> Iterator[Observation]:
    """A pass for each file whose failure to import is accepted, and whose tests have now been collected."""
    for case in cases:
        due = {check.partition("::")[0] for check in observed.due.get(case.id, ())}
        answered = {seen.check for seen in observed.observations if seen.case == case.id}
        for cell, check in case.accepted:
            if cell == observed.cell.id and check in due and check not in answered:
                yield Observation(case.id, check)


def _judge(seen: Observation, case: Case, observed: CellObservation) -> Judged:
    accepted = case.accepted.get((observed.cell.id, seen.check), ())
    expected = [*case.expected(seen.check, observed.facts), *accepted]
    verdict, reason = (
        judge_emulated(seen, expected, case.ignores_values) if seen.emulation else judge(seen, expected)
    )
    failures = [failure for failure in (seen.failure, *seen.later_failures) if failure]
    absent = [each for each in accepted if not any(map(each.matches, failures))]
    if verdict is Verdict.REPRODUCED and absent:
        verdict, reason = Verdict.CHANGED, f"it still fails, but {absent[0]} is gone"
    elif verdict is Verdict.CHANGED and seen.later_failures:
        # Reports and the history show one failure, which must be the one that was not expected.
        seen = replace(seen, failure=ExpectedFailure(expected).first_other(seen))
    return Judged(observed, seen, verdict, reason, with_pytest=_uses_pytest(case, seen.check))


def _uses_pytest(case: Case, check: str) -> bool:
    if check in case.settings.commands:
        return case.commands[check].needs_pytest
    return check not in case.scripts


def _checks_of(observed_cells: Sequence[CellObservation], case: str) -> list[str]:
    collected = [
        check for v in observed_cells for checks in v.collected.get(case, {}).values() for check in checks
    ]
    return list(
        dict.fromkeys(
            [*collected, *(o.check for v in observed_cells for o in v.observations if o.case == case)]
        )
    )


def _mattered(entry: CheckModel, observed: CellObservation) -> bool:
    """A test may exist only for some versions, so its entry is judged only where it had something to say."""
    expected = not entry.expect or any(any_matches(e.when, observed.facts) for e in entry.expect)
    return bool(any_matches(entry.needs, observed.facts)) and expected


def _nothing_selected(
    observed_cells: Sequence[CellObservation], cases: Sequence[Case]
) -> Iterator[ConfigError]:
    """Scripts and commands take no arguments, and their passing must not hide that no test was chosen."""
    programs = {(case.id, name) for case in cases for name in case.programs}
    seen = [each for observed in observed_cells for each in observed.observations]
    if any(observed.finished for observed in observed_cells) and all(
        (s.case, s.check) in programs for s in seen
    ):
        typed = shlex.join(cases[0].pytest_arguments)
        yield ConfigError(f"pytest's arguments select no test: {typed}. Write a path as a check's id has it.")


def unmatched_names(
    observed_cells: Sequence[CellObservation], cases: Sequence[Case], only: Sequence[str]
) -> Iterator[ConfigError]:
    """The `checks` entries and `--check` globs that pytest's own collection shows to name nothing."""
    if any(case.pytest_arguments for case in cases):  # pytest has not shown all its tests
        yield from _nothing_selected(observed_cells, cases)
        return
    known = {case.id: _checks_of(observed_cells, case.id) for case in cases}
    for case in cases:
        for glob, entry in case.settings.checks.items():
            files = {file for file in case.tests if may_reach(glob, file)}
            judged = any(
                files <= set(v.collected.get(case.id, ())) and _mattered(entry, v) for v in observed_cells
            )
            if (
                judged
                and files
                and not any(covers(glob, check) for check in (*known[case.id], *case.programs, *files))
            ):
                yield unmatched_entry(case, glob, known[case.id])
    everything = [check for checks in known.values() for check in checks]
    for glob in only:
        # A cell that did not run, or a file that did not import, may hide the check.
        hidden = any(
            v.error or ("::" not in o.check and may_reach(glob, o.check) and o.check in case.tests)
            for case in cases
            for v in observed_cells
            for o in v.observations
            if o.case == case.id
        )
        if everything and not hidden and not any(selects(glob, check) for check in everything):
            yield unmatched_check(glob, everything)
