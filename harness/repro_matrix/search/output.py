"""`repro bisect --output`: a release is bad if it prints what the bad end prints, and good if it does not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from repro_matrix.agent.names import selects
from repro_matrix.errors import ConfigError, listed
from repro_matrix.results.matchers import NoFailure
from repro_matrix.results.observation import Failure, Observation
from repro_matrix.results.same_output import OtherOutput, SameOutput, names_version
from repro_matrix.search.bisector import Axis, Bisector
from repro_matrix.search.criterion import TOO_LONG, Criterion, brief
from repro_matrix.search.ends import Refusal
from repro_matrix.search.probes import Prober, Trial
from repro_matrix.search.releases import ReleaseAxis
from repro_matrix.search.steps import Outcome, scan_order
from repro_matrix.spec.case import Case
from repro_matrix.system.threads import in_parallel

RUNS = 3
"""Each release runs so often at least, to tell what it prints from what changes from run to run."""
SEED = "Seed its random numbers, and print no times."


@dataclass(frozen=True)
class OutputSearch:
    bisector: Bisector[Any]
    refusal: Refusal | None = None
    loose_lines: Sequence[int] = ()
    """The lines of the bad output in which something is not compared."""
    good: int | None = None
    """The position of the good end, if one was given."""
    is_version_printed: bool = False
    """Whether each end prints its own version."""


def printing_case(cases: Sequence[Case], checks: Sequence[str]) -> Case:
    """The case with only the one script or command whose output is compared."""
    found = [
        (case, check)
        for case in cases
        for check in case.programs
        if any(selects(glob, check) for glob in checks or ["*"])
    ]
    if not found:
        raise ConfigError("--output compares what a script or a command prints, and these checks are tests.")
    if len(found) > 1:
        names = listed([check for _, check in found], 5)
        raise ConfigError(f"--output compares what one check prints. Choose among {names} with --check.")
    case, check = found[0]
    update = {
        "commands": {name: text for name, text in case.settings.commands.items() if name == check},
        "env": {
            "PYTHONHASHSEED": "0",
            **case.settings.env,
        },  # or a set would print in another order each time
    }
    scripts = tuple(script for script in case.scripts if script == check)
    return replace(case, scripts=scripts, tests=(), settings=case.settings.model_copy(update=update))


def seen_in(trial: Trial) -> list[Observation]:
    """The check's observation in each run."""
    return [run[0] for run in trial.probe.runs]


def changed_before(found: OutputSearch, trial: Trial) -> bool:
    """Whether a release that is not bad prints something else than the good end does."""
    if found.good is None or found.bisector.known[found.good] is not Outcome.GOOD:
        return False
    end, version = found.bisector.trials[found.good], _version(found.bisector, found.good)
    same = _learnt(end, version, is_version_printed=found.is_version_printed)
    return same is not None and not any(map(same.matches, seen_in(trial)))


def _version(bisector: Bisector[Any], position: int) -> str:
    """The release there, or the version that the commit there gives itself."""
    axis, trial = bisector.axis, bisector.trials[position]
    if isinstance(axis, ReleaseAxis) or not trial.probe.lock:
        return str(axis.label(position))
    return trial.probe.lock.versions(trial.environment).get(axis.name, trial.probe.project_version)


def _learnt(trial: Trial, version: str, *, is_version_printed: bool) -> SameOutput | None:
    """A version such as 1.2 looks like any number, so it is passed over only if `is_version_printed`."""
    lock = trial.probe.lock
    assert lock
    versions = {each for each in lock.versions(trial.environment).values() if each.count(".") > 1}
    if is_version_printed or version.count(".") > 1:
        versions.add(version)
    return SameOutput.of([seen.printed for seen in seen_in(trial)], versions, lock.python)


def _unusable(trial: Trial, ran_to_its_end: Criterion, end: str) -> Refusal | None:
    """Why an end has no output to compare, if it has none. `end` starts the sentence."""
    if trial.probe.mistaken:
        raise ConfigError(trial.probe.trouble)
    if failure := next((seen.failure for seen in seen_in(trial) if seen.failure), None):
        advice = "--output compares runs that end with status 0. To search for the failure, leave it out."
        return Refusal(f"{end} fails: {brief(failure)}\n{advice}")
    judgement = ran_to_its_end.judge(trial.probe)
    if judgement.outcome is not Outcome.GOOD:
        return Refusal(f"{end} could not be tested: {judgement.reason}", 3)
    if any(seen.printed_is_cut for seen in seen_in(trial)):
        return Refusal(f"{end} could not be tested: {TOO_LONG}. Print less.", 3)
    return None


def _all_alike(subject: str, same: SameOutput, example: Observation) -> Refusal:
    if not example.printed:
        return Refusal(f"{subject} print nothing. Only standard output is compared.")
    if same.loose_lines:
        lines = listed(list(map(str, same.loose_lines)), 5)
        return Refusal(
            f"{subject} print the same, apart from versions and from what changes from run to run, "
            f"in line {lines}. If the difference is there: {SEED}"
        )
    return Refusal(f"{subject} print the same:\n{example.printed[-2000:].rstrip()}")


def search_output(
    axis: ReleaseAxis, prober: Prober, good: int | None, bad: int, *, scan: bool
) -> OutputSearch:
    found = learn_output(axis, prober, good, bad, scan=scan)
    return found if found.refusal else replace(found, refusal=_search(found.bisector, good, bad, scan=scan))


def learn_output(axis: Axis, prober: Prober, good: int | None, bad: int, *, scan: bool) -> OutputSearch:
    """Probe the ends, and make the bisector judge by what the bad one prints."""
    (case,) = prober.cases
    ran_to_its_end = Criterion(case, case.programs[0], NoFailure())
    bisector = Bisector(axis, prober, ran_to_its_end)
    bisector.shows_strip = isinstance(axis, ReleaseAxis)
    ends = {"bad": bad} if good is None else {"bad": bad, "good": good}
    probed = in_parallel(
        lambda position: prober.probe(axis.request(position)),
        list(ends.values()),
        prober.jobs,
        bisector.monitor,
    )
    trials = dict(zip(ends.values(), probed, strict=True))
    bisector.trials.update(trials)
    for name, position in ends.items():
        end = f"The {name} end, {bisector.describe(position)},"
        if refusal := _unusable(trials[position], ran_to_its_end, end):
            return OutputSearch(bisector, refusal)

    printed = all(names_version(seen_in(trials[p])[0].printed, _version(bisector, p)) for p in trials)
    same = _learnt(trials[bad], _version(bisector, bad), is_version_printed=printed)
    if same is None:
        text = f"The bad end, {bisector.describe(bad)}, prints another number of lines in each run. {SEED}"
        return OutputSearch(bisector, Refusal(text, 3))
    example = seen_in(trials[bad])[0]
    bisector.criterion = replace(
        ran_to_its_end,
        bad=same,
        good=OtherOutput(same),
        example=replace(example, failure=Failure("output", example.printed)),
        every_run=True,
        bad_reason=f"prints what {axis.label(bad)} prints",
        good_reason="prints something else",
    )
    for position, trial in trials.items():
        bisector.add(position, trial)
    refusal = None if scan or good is None else _good_end_is_not_good(bisector, same, good, bad)
    return OutputSearch(bisector, refusal, same.loose_lines, good, printed)


def _good_end_is_not_good(bisector: Bisector[Any], same: SameOutput, good: int, bad: int) -> Refusal | None:
    if bisector.known[good] is Outcome.BAD:
        both = f"Both ends, {bisector.describe(good)} and {bisector.axis.label(bad)},"
        return _all_alike(both, same, seen_in(bisector.trials[bad])[0])
    if bisector.known[good] is Outcome.UNKNOWN:
        text = f"The good end, {bisector.describe(good)}, prints the bad output in some runs. {SEED}"
        return Refusal(text, 3)
    return None


def _search(bisector: Bisector[ReleaseAxis], good: int | None, bad: int, *, scan: bool) -> Refusal | None:
    assert bisector.criterion
    axis, example, same = bisector.axis, seen_in(bisector.trials[bad])[0], bisector.criterion.bad
    assert isinstance(same, SameOutput)
    if scan:
        bisector.visit(scan_order(len(axis)))
    elif good is None:
        for limit in (0, len(axis) - 1):
            bisector.seek(bad, limit)
    bisector.narrow()
    if bisector.boundaries:
        return None
    count = list(bisector.known.values()).count(Outcome.BAD)
    if count == 1:
        return Refusal(f"No release but {bisector.describe(bad)} could be judged.", 3)
    return _all_alike(f"All {count} releases of {axis.name} that could be tested", same, example)
