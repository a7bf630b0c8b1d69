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
PROJECT = "project"
"""The section that stands for the commits of the project and its siblings."""


@dataclass(frozen=True)
class Blame:
    package: str | None
    """None where the swaps could not tell."""
    evidence: str


def _contents(lock: Lock) -> dict[Entry, Package | CondaPackage]:
    contents: dict[Entry, Package | CondaPackage] = {("conda", name): p for name, p in lock.conda.items()}
    return contents | {("packages", name): package for name, package in lock.packages.items()}


def _versions(lock: Lock, section: str) -> dict[str, str]:
    """A package from git may keep its version from one commit to the next."""
    versions = {name: entry.version for name, entry in getattr(lock, section).items()}
    return versions | lock.package_commits if section == "packages" else versions


def _moved(one: Lock, other: Lock) -> list[tuple[Entry, Move]]:
    """The conda packages and the wheels whose versions differ."""
    found = []
    for section in ("conda", "packages"):
        before, after = (_versions(lock, section) for lock in (one, other))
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
    contents |= {item: theirs[item] for item in taken if item[0] != PROJECT}
    conda, packages = (
        {name: entry for (section, name), entry in contents.items() if section == wanted}
        for wanted in ("conda", "packages")
    )
    provided = bad.provided if ("conda", package) in taken else good.provided
    code = bad if (PROJECT, package) in taken else good
    tooling = (bad.tooling or {}) | (good.tooling or {})
    return good.model_copy(
        update={
            "python": conda["python"].version,
            "conda": conda,
            "packages": packages,
            "provided": provided,
            "project": code.project,
            "siblings": code.siblings,
            "tooling": {name: entry for name, entry in tooling.items() if name not in packages},
        }
    )


def _asking_nothing(environment: Environment) -> Environment:
    """A swapped lock need not satisfy what was asked."""
    conda = tuple(replace(request, kind="range", specifier="") for request in environment.conda)
    addressed = tuple(request for request in environment.packages if request.address)
    return replace(environment, axes=(), python=python_request("auto", ""), packages=addressed, conda=conda)


def find_blame(
    passing: Trial, failing: Trial, package: str, prober: Prober, criterion: Criterion, noun: str
) -> Blame:
    """`noun` says what of the package the two trials have: a release, or a commit."""
    good, bad = passing.probe.lock, failing.probe.lock
    assert good
    assert bad
    moved = [item for item, _ in _moved(good, bad)]
    if good.commits != bad.commits:
        moved.append((PROJECT, package))
    own = [item for item in moved if item[1] == package]
    others = [item for item in moved if item not in own]
    if not others:
        return Blame(package, "nothing else changed")
    # What the bad side lacks is kept, since the passing release may need it.
    suspects = [item for item in others if item in _contents(bad)]

    def swapped(taken: Sequence[Entry]) -> ProbeRequest:
        environment = (failing if noun == "commit" and taken == own else passing).environment
        return ProbeRequest(_asking_nothing(environment), _mixed(good, bad, taken, package))

    def outcome_of(taken: Sequence[Entry]) -> Outcome:
        return criterion.judge(prober.probe(swapped(taken)).probe).outcome

    swaps = [own, suspects] if suspects else [own]
    if prober.jobs > 1:
        outcomes = iter(in_parallel(outcome_of, swaps, prober.jobs, prober.session.monitor))
    else:
        outcomes = map(outcome_of, swaps)
    by_itself = Blame(
        package, f"its failing {noun} also fails with the other packages of the passing environment"
    )
    alone = next(outcomes)
    if alone is Outcome.BAD and all(item in _contents(good) for item in others):
        return by_itself  # otherwise a package that came with it may be the cause
    without = next(outcomes, Outcome.GOOD)
    if without is Outcome.BAD:
        names = [name for _, name in suspects]
        axis = ListAxis("swapped up to", ["nothing", *names], lambda count: swapped(suspects[:count]))
        boundary = first_boundary(axis, prober, criterion, len(axis))
        return _among(names[boundary.before : boundary.after], package, noun)
    if alone is Outcome.BAD:
        return by_itself
    if without is Outcome.GOOD and alone is Outcome.GOOD:
        return Blame(package, f"the failure needs both its failing {noun} and some of the other changes")
    if without is Outcome.GOOD:
        return Blame(
            package, f"its passing {noun} also passes with the other packages of the failing environment"
        )
    return Blame(None, "the packages of the two environments do not work when they are mixed")


def _among(names: Sequence[str], package: str, noun: str) -> Blame:
    if len(names) > 1:
        return Blame(None, f"it is not {package}, but one of {', '.join(names)}, which do not work apart")
    return Blame(names[0], f"swapping it in makes the passing {noun} of {package} fail too")
