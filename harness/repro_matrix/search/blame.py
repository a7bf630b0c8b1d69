"""Where other packages moved with the one that was bisected, swaps them to find which is to blame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from repro_matrix.packages.lockfile import CondaPackage, Lock, Package
from repro_matrix.results.news import Move
from repro_matrix.search.steps import Outcome, boundaries, narrow

Item = tuple[str, str]
"""A section of a lock, and a name in it."""


@dataclass(frozen=True)
class Blame:
    package: str | None
    """None where the swaps could not tell."""
    evidence: str


def _contents(lock: Lock) -> dict[Item, Package | CondaPackage]:
    contents: dict[Item, Package | CondaPackage] = {("conda", name): p for name, p in lock.conda.items()}
    return contents | {("packages", name): package for name, package in lock.packages.items()}


def _moved(one: Lock, other: Lock) -> list[Item]:
    ours, theirs = ({item: p.version for item, p in _contents(lock).items()} for lock in (one, other))
    return sorted(item for item in {*ours, *theirs} if ours.get(item) != theirs.get(item))


def moves(before: Lock, after: Lock, package: str) -> list[Move]:
    """What else changed."""
    sides = [{item: p.version for item, p in _contents(lock).items()} for lock in (before, after)]
    return [
        Move(item[1], sides[0].get(item), sides[1].get(item))
        for item in _moved(before, after)
        if item[1] != package
    ]


def _mixed(good: Lock, bad: Lock, taken: Sequence[Item], package: str) -> Lock:
    """The good lock with these from the bad one, whatever their requirements say.

    It also has the packages that only the bad one has, if any that is taken could need them.
    """
    ours, theirs = _contents(good), _contents(bad)
    contents = theirs | ours if any(name == package for _, name in taken) else dict(ours)
    contents |= {item: theirs[item] for item in taken}
    conda, packages = (
        {name: entry for (section, name), entry in contents.items() if section == wanted}
        for wanted in ("conda", "packages")
    )
    provided = bad.provided if ("conda", package) in taken else good.provided
    tooling = (bad.tooling or {}) | (good.tooling or {})
    return good.model_copy(
        update={
            "python": conda["python"].version,
            "conda": conda,
            "packages": packages,
            "provided": provided,
            "tooling": {name: entry for name, entry in tooling.items() if name not in packages},
        }
    )


def find_blame(good: Lock, bad: Lock, package: str, outcome_of: Callable[[Lock], Outcome]) -> Blame:
    moved = _moved(good, bad)
    own = [item for item in moved if item[1] == package]
    others = [item for item in moved if item not in own]
    if not others:
        return Blame(package, "nothing else changed")
    by_itself = Blame(package, "its failing release fails beside the passing side's other packages too")
    alone = outcome_of(_mixed(good, bad, own, package))
    if alone is Outcome.BAD and all(item in _contents(good) for item in others):
        return by_itself  # otherwise a package that came with it may be the cause
    # What the bad side lacks is kept, since the passing release may need it.
    suspects = [item for item in others if item in _contents(bad)]
    without = outcome_of(_mixed(good, bad, suspects, package)) if suspects else Outcome.GOOD
    if without is Outcome.BAD:
        return _among(good, bad, suspects, package, outcome_of)
    if alone is Outcome.BAD:
        return by_itself
    if without is Outcome.GOOD and alone is Outcome.GOOD:
        return Blame(package, "it takes its failing release and some of the other changes together")
    if without is Outcome.GOOD:
        return Blame(package, "its passing release passes beside the failing side's other packages too")
    return Blame(None, "the packages of the two sides do not work when swapped")


def _among(
    good: Lock, bad: Lock, suspects: Sequence[Item], package: str, outcome_of: Callable[[Lock], Outcome]
) -> Blame:
    """The same search again, over how many of the suspects are swapped in."""
    known = {0: Outcome.GOOD, len(suspects): Outcome.BAD}
    while (count := narrow(known)) is not None:
        known[count] = outcome_of(_mixed(good, bad, suspects[:count], package))
    (boundary,) = boundaries(known)
    names = [name for _, name in suspects[boundary.before : boundary.after]]
    if len(names) > 1:
        return Blame(None, f"it is not {package}, but one of {', '.join(names)}, which do not work apart")
    return Blame(names[0], f"swapping it in makes the passing release of {package} fail too")
