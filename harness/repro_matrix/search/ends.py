"""From the ends that were given, if any, to a good and a bad release; or to why there are none."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from repro_matrix.errors import ConfigError
from repro_matrix.search.bisector import Bisector
from repro_matrix.search.commits import UNSHALLOW, CommitAxis, seek_good
from repro_matrix.search.criterion import brief
from repro_matrix.search.releases import ReleaseAxis
from repro_matrix.search.steps import Outcome, scan_order


@dataclass(frozen=True)
class Refusal:
    """Why there is no boundary."""

    text: str
    exit_status: int = 1


def search(
    bisector: Bisector[ReleaseAxis], good: int | None, bad: int | None, hints: Sequence[int]
) -> Refusal | None:
    """`hints` are where to start when no end is given."""
    newest = len(bisector.axis) - 1
    given = [end for end in (bad, good) if end is not None]
    starts = given or list(hints) or [newest]
    bisector.visit(starts)
    if bad is not None:
        bisector.learn(bad)
        if not bisector.criterion:
            return _bad_end_is_not_bad(bisector, good, bad)
    elif good is not None and bisector.known[good] is not Outcome.GOOD:
        return _untestable(bisector, good, "good")
    elif good is None:
        any(bisector.learn(start) for start in starts)

    if good is not None and bad is not None:
        if bisector.known[good] is Outcome.BAD:
            return _fails_throughout(
                bisector, f"Both ends, {bisector.axis.label(good)} and {bisector.axis.label(bad)}, fail"
            )
        limits = [good]
    else:
        limits = [newest, 0] if good is not None else [0, newest]
    for limit in limits:
        bisector.seek(starts[0], limit, partial(_learn_if_new, bisector))
    bisector.narrow()
    return None if bisector.boundaries else _nothing_changes(bisector, good if bad is not None else None)


def scan(bisector: Bisector[ReleaseAxis], good: int | None, bad: int | None) -> Refusal | None:
    if bad is not None:
        bisector.visit([end for end in (bad, good) if end is not None])
        bisector.learn(bad)
        if not bisector.criterion:
            return _bad_end_is_not_bad(bisector, good, bad)
    bisector.visit(scan_order(len(bisector.axis)))
    if not bisector.criterion:  # the oldest failures are more often those of a check that is too new
        any(bisector.learn(position) for position in sorted(bisector.trials, reverse=True))
    return None if bisector.boundaries else _nothing_changes(bisector, None)


def commit_ends(
    bisector: Bisector[CommitAxis], good: int | None, bad: int, *, is_shallow: bool
) -> tuple[int, int] | Refusal:
    """A good commit and a bad one. With no `good`, it is looked for among the first parents of `bad`."""
    bisector.visit([end for end in (bad, good) if end is not None])
    if bisector.learner:
        bisector.learn(bad)
    if not bisector.criterion:
        return _bad_end_is_not_bad(bisector, good, bad)
    if bisector.known[bad] is not Outcome.BAD:
        return _bad_end_is_not_bad(bisector, None, bad)
    if good is None:
        if found := seek_good(bisector, bad):
            return found
        subject = f"The commits that could be tested, among the {len(bisector.trials)} tried, all fail"
        refusal = _fails_throughout(bisector, subject)
        return (
            Refusal(f"{refusal.text}\nOlder ones are missing, as {UNSHALLOW}.", 3) if is_shallow else refusal
        )
    if bisector.known[good] is Outcome.BAD:
        ends = f"{bisector.axis.label(good)} and {bisector.axis.label(bad)}"
        return _fails_throughout(bisector, f"Both ends, {ends}, fail")
    return (good, bad) if bisector.known[good] is Outcome.GOOD else _untestable(bisector, good, "good")


def _learn_if_new(bisector: Bisector[ReleaseAxis], position: int) -> None:
    """With no bad end, the first failure that some other release is free of is the one."""
    if not bisector.criterion:
        anything_passes = Outcome.GOOD in bisector.known.values()
        if not bisector.learn(position) and anything_passes:
            bisector.criterion = None


def _untestable(bisector: Bisector[Any], position: int, end: str) -> Refusal:
    probe = bisector.trials[position].probe
    if probe.mistaken:
        raise ConfigError(probe.trouble)
    judgement = bisector.judgement(position)
    if judgement.other:
        said = brief(judgement.other)
        if end == "good":
            return Refusal(
                f"The good end, {bisector.describe(position)}, fails: {said}\nChoose another, or omit it."
            )
        wanted = "--match" if bisector.learner and bisector.learner.matches else "its case"
        return Refusal(f"The bad end, {bisector.describe(position)}, fails, but not as {wanted} says: {said}")
    return Refusal(
        f"The {end} end, {bisector.describe(position)}, could not be tested: {judgement.reason}", 3
    )


def _bad_end_is_not_bad(bisector: Bisector[Any], good: int | None, bad: int) -> Refusal:
    seen = [o for run in bisector.trials[bad].probe.runs for o in run]
    if bisector.known[bad] is not Outcome.GOOD:
        return _untestable(bisector, bad, "bad")
    if other := next((o.failure for o in seen if o.failure), None):
        return Refusal(
            f"The bad end, {bisector.describe(bad)}, does not show the failure that is sought: {brief(other)}"
        )
    if good is not None and bisector.learn(good):
        return Refusal(
            f"The ends are the wrong way round: {bisector.describe(bad)} passes, "
            f"and {bisector.axis.label(good)} fails. "
            f"Use --good {bisector.axis.label(bad)} --bad {bisector.axis.label(good)}."
        )
    subject = f"The bad end, {bisector.describe(bad)}, passes."
    if good is not None and bisector.known[good] is Outcome.GOOD:
        subject = f"Both ends, {bisector.describe(good)} and {bisector.axis.label(bad)}, pass."
    scan = " If it is in other releases, --scan finds it." if isinstance(bisector.axis, ReleaseAxis) else ""
    return Refusal(
        f"{subject} If the failure depends on the Python or another package, hold those with --python and "
        f"--with. If it comes and goes, use --repeat.{scan}"
    )


def _fails_throughout(bisector: Bisector[Any], subject: str) -> Refusal:
    assert bisector.criterion
    assert bisector.criterion.example
    failure = bisector.criterion.example.failure
    assert failure
    advice = f"The cause may lie in the check itself, or outside {bisector.axis.name}."
    if failure.type == "ModuleNotFoundError":
        advice += " Add what it imports with --with."
    if isinstance(bisector.axis, ReleaseAxis):
        advice += " --scan tries every release."
    return Refusal(f"{subject} in the same way: {brief(failure)}\n{advice}")


def _nothing_changes(bisector: Bisector[ReleaseAxis], good: int | None) -> Refusal:
    known = bisector.known
    ran = [position for position, trial in bisector.trials.items() if trial.probe.runs]
    if not ran:
        return _untestable(bisector, next(iter(bisector.trials)), "first")
    tried = f"{bisector.axis.label(min(known))} to {bisector.axis.label(max(known))}"
    if good is not None:
        status = 1 if good in ran else 3
        text = f"The good end, {bisector.describe(good)}, is not good: {bisector.judgement(good).reason}"
        return Refusal(
            f"{text}\nNo release passed among the {len(known)} that were tried from {tried}.", status
        )
    settled = sum(outcome is not Outcome.UNKNOWN for outcome in known.values())
    subject = f"All {settled} releases that could be tested, from {tried},"
    if bisector.criterion:
        return _fails_throughout(bisector, f"{subject} fail")
    if not settled:
        return Refusal(f"No release from {tried} could be judged: {bisector.judgement(ran[0]).reason}", 3)
    more = "" if len(known) == len(bisector.axis) else " --scan tries every release."
    return Refusal(f"{subject} pass.{more}")
