"""Where other packages moved with the one that was bisected, swaps them to find which is to blame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from repro_matrix.packages.lockfile import CondaPackage, Lock, Package
from repro_matrix.results.news import Move, moves_between
from repro_matrix.search.bisector import ListAxis, first_boundary
from repro_matrix.search.criterion import Criterion
from repro_matrix.search.probes import Prober, ProbeRequest, Trial
from repro_matrix.search.steps import Outcome
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.request import python_request
from repro_matrix.system.threads import in_parallel

Entry = tuple[str, str]
"""A section of a lock, and a name in it."""


@dataclass(frozen=True)
class Blame:
    package: str | None
    """None where the swaps could not tell."""
    evidence: str


def _contents(lock: Lock) -> dict[Entry, Package | CondaPackage]:
    contents: dict[Entry, Package | CondaPackage] = {("conda", name): p for name, p in lock.conda.items()}
    return contents | {("packages", name): package for name, package in lock.packages.items()}


def _moved(one: Lock, other: Lock) -> list[tuple[Entry, Move]]:
    """The conda packages and the wheels whose versions differ."""
    found = []
    for section in ("conda", "packages"):
        before, after = ({n: p.version for n, p in getattr(lock, section).items()} for lock in (one, other))
        found += [((section, move.package), move) for move in moves_between(before, after)]
    return found


def moves(before: Lock, after: Lock, package: str) -> list[Move]:
    """What changed, apart from this package."""
    return [move for _, move in _moved(before, after) if move.package != package]


def _mixed(good: Lock, bad: Lock, taken: Sequence[Entry], package: str) -> Lock:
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


def _asking_nothing(environment: Environment) -> Environment:
    """A swapped lock need not satisfy what was asked."""
    conda = tuple(replace(request, kind="range", specifier="") for request in environment.conda)
    return replace(environment, axes=(), python=python_request("auto", ""), packages=(), conda=conda)


def find_blame(passing: Trial, bad: Lock, package: str, prober: Prober, criterion: Criterion) -> Blame:
    good = passing.probe.lock
    assert good
    moved = [item for item, _ in _moved(good, bad)]
    own = [item for item in moved if item[1] == package]
    others = [item for item in moved if item not in own]
    if not others:
        return Blame(package, "nothing else changed")
    # What the bad side lacks is kept, since the passing release may need it.
    suspects = [item for item in others if item in _contents(bad)]

    def swapped(taken: Sequence[Entry]) -> ProbeRequest:
        return ProbeRequest(_asking_nothing(passing.environment), _mixed(good, bad, taken, package))

    def outcome_of(taken: Sequence[Entry]) -> Outcome:
        return criterion.judge(prober.probe(swapped(taken)).probe).outcome

    swaps = [own, suspects] if suspects else [own]
    if prober.jobs > 1:
        outcomes = iter(in_parallel(outcome_of, swaps, prober.jobs, prober.session.monitor))
    else:
        outcomes = map(outcome_of, swaps)
    by_itself = Blame(
        package, "its failing release also fails with the other packages of the passing environment"
    )
    alone = next(outcomes)
    if alone is Outcome.BAD and all(item in _contents(good) for item in others):
        return by_itself  # otherwise a package that came with it may be the cause
    without = next(outcomes, Outcome.GOOD)
    if without is Outcome.BAD:
        names = [name for _, name in suspects]
        axis = ListAxis("swapped up to", ["nothing", *names], lambda count: swapped(suspects[:count]))
        boundary = first_boundary(axis, prober, criterion, len(axis))
        return _among(names[boundary.before : boundary.after], package)
    if alone is Outcome.BAD:
        return by_itself
    if without is Outcome.GOOD and alone is Outcome.GOOD:
        return Blame(package, "the failure needs both its failing release and some of the other changes")
    if without is Outcome.GOOD:
        return Blame(
            package, "its passing release also passes with the other packages of the failing environment"
        )
    return Blame(None, "the packages of the two environments do not work when they are mixed")


def _among(names: Sequence[str], package: str) -> Blame:
    if len(names) > 1:
        return Blame(None, f"it is not {package}, but one of {', '.join(names)}, which do not work apart")
    return Blame(names[0], f"swapping it in makes the passing release of {package} fail too")
