"""From the ends that were given, if any, to a good and a bad release; or to why there are none."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from repro_matrix.errors import ConfigError
from repro_matrix.search.bisector import Hunt
from repro_matrix.search.criterion import OTHER, brief
from repro_matrix.search.steps import Outcome, boundaries, narrow, scan_order, seek


@dataclass(frozen=True)
class Refusal:
    """Why there is no boundary."""

    text: str
    exit_status: int = 1


def _name(hunt: Hunt, position: int) -> str:
    return f"{hunt.history.package} {hunt.version(position)}"


def search(hunt: Hunt, good: int | None, bad: int | None, hints: Sequence[int]) -> Refusal | None:
    """`hints` are where to start when no end is given."""
    newest = len(hunt.history.usable) - 1
    given = [end for end in (bad, good) if end is not None]
    starts = given or list(hints) or [newest]
    hunt.visit(starts)
    if bad is not None:
        hunt.learn(bad)
        if not hunt.criterion:
            return _bad_end_is_not_bad(hunt, good, bad)
    elif good is not None and hunt.known[good] is not Outcome.GOOD:
        return _untestable(hunt, good, "good")
    elif good is None:
        any(hunt.learn(start) for start in starts)

    if good is not None and bad is not None:
        if hunt.known[good] is Outcome.BAD:
            return _fails_throughout(hunt, f"Both ends, {hunt.version(good)} and {hunt.version(bad)}, fail")
        limits = [good]
    else:
        limits = [newest, 0] if good is not None else [0, newest]
    for limit in limits:
        hunt.follow(partial(seek, start=starts[0], limit=limit), partial(_learn_if_new, hunt))
    hunt.follow(narrow)
    return None if boundaries(hunt.known) else _nothing_changes(hunt, good if bad is not None else None)


def scan(hunt: Hunt, good: int | None, bad: int | None) -> Refusal | None:
    if bad is not None:
        hunt.visit([end for end in (bad, good) if end is not None])
        hunt.learn(bad)
        if not hunt.criterion:
            return _bad_end_is_not_bad(hunt, good, bad)
    hunt.visit(scan_order(len(hunt.history.usable)))
    if not hunt.criterion:  # the oldest failures are more often those of a check that is too new
        any(hunt.learn(position) for position in sorted(hunt.trials, reverse=True))
    return None if boundaries(hunt.known) else _nothing_changes(hunt, None)


def _learn_if_new(hunt: Hunt, position: int) -> None:
    """With no bad end, the first failure that some other release is free of is the one."""
    if not hunt.criterion:
        anything_passes = Outcome.GOOD in hunt.known.values()
        if not hunt.learn(position) and anything_passes:
            hunt.criterion = None


def _untestable(hunt: Hunt, position: int, end: str) -> Refusal:
    probe = hunt.trials[position].probe
    if probe.mistaken:
        raise ConfigError(probe.trouble)
    reason = hunt.judgement(position).reason
    if reason.startswith(OTHER):
        said = reason.removeprefix(OTHER)
        if end == "good":
            return Refusal(
                f"The good end, {_name(hunt, position)}, fails: {said}\nChoose another, or leave it out."
            )
        wanted = "--match" if hunt.learner.matches else "its case"
        return Refusal(f"The bad end, {_name(hunt, position)}, fails, but not as {wanted} says: {said}")
    return Refusal(f"The {end} end, {_name(hunt, position)}, could not be tested: {reason}", 3)


def _bad_end_is_not_bad(hunt: Hunt, good: int | None, bad: int) -> Refusal:
    seen = [o for run in hunt.trials[bad].probe.runs for o in run]
    if hunt.known[bad] is not Outcome.GOOD:
        return _untestable(hunt, bad, "bad")
    if other := next((o.failure for o in seen if o.failure), None):
        return Refusal(
            f"The bad end, {_name(hunt, bad)}, does not show the failure that is sought: {brief(other)}"
        )
    if good is not None and hunt.learn(good):
        return Refusal(
            f"The ends are the wrong way round: {_name(hunt, bad)} passes, and {hunt.version(good)} fails. "
            f"Use --good {hunt.version(bad)} --bad {hunt.version(good)}."
        )
    subject = f"The bad end, {_name(hunt, bad)}, passes."
    if good is not None and hunt.known[good] is Outcome.GOOD:
        subject = f"Both ends, {_name(hunt, good)} and {hunt.version(bad)}, pass."
    return Refusal(
        f"{subject} If the failure depends on the Python or another package, hold those with --python and "
        "--with. If it comes and goes, use --repeat. If it is in other releases, --scan finds it."
    )


def _fails_throughout(hunt: Hunt, subject: str) -> Refusal:
    assert hunt.criterion
    failure = hunt.criterion.example.failure
    assert failure
    advice = f"The cause may lie in the check itself, or outside {hunt.history.package}."
    if failure.type == "ModuleNotFoundError":
        advice += " Add what it imports with --with."
    return Refusal(f"{subject} in the same way: {brief(failure)}\n{advice} --scan tries every release.")


def _nothing_changes(hunt: Hunt, good: int | None) -> Refusal:
    known = hunt.known
    ran = [position for position, trial in hunt.trials.items() if trial.probe.runs]
    if not ran:
        return _untestable(hunt, next(iter(hunt.trials)), "first")
    tried = f"{hunt.version(min(known))} to {hunt.version(max(known))}"
    if good is not None:
        status = 1 if good in ran else 3
        text = f"The good end, {_name(hunt, good)}, is not good: {hunt.judgement(good).reason}"
        return Refusal(
            f"{text}\nNo release passed among the {len(known)} that were tried from {tried}.", status
        )
    settled = sum(outcome is not Outcome.UNKNOWN for outcome in known.values())
    subject = f"All {settled} releases that could be tested, from {tried},"
    if hunt.criterion:
        return _fails_throughout(hunt, f"{subject} fail")
    if not settled:
        return Refusal(f"No release from {tried} could be judged: {hunt.judgement(ran[0]).reason}", 3)
    more = "" if len(known) == len(hunt.history.usable) else " --scan tries every release."
    return Refusal(f"{subject} pass.{more}")
