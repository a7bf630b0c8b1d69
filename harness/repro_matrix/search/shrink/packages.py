"""Finds the fewest packages that a script still fails with. None changes its version."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from repro_matrix.errors import ReproError
from repro_matrix.packages.addressed import requests_at
from repro_matrix.packages.lockfile import Lock
from repro_matrix.search.probes import Prober, ProbeRequest
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.request import package_request, python_request

PLACE = "repro shrink"
MAX_TRIALS = 8
"""Each installs an environment."""


def imported_packages(modules: Collection[str], providers: Mapping[str, Sequence[str]]) -> set[str]:
    """`providers` gives each installed package's top-level modules."""
    tops = {module.partition(".")[0] for module in modules}
    return {package for package, provided in providers.items() if tops & set(provided)}


def _asking_for(environment: Environment, lock: Lock, packages: Collection[str]) -> Environment:
    asked = {request.name: request for request in environment.packages}
    addressed = {request.name: request for request in requests_at(environment, lock)}
    pins = [
        addressed.get(name)
        or replace(
            package_request(name, lock.packages[name].version, PLACE),
            extras=asked[name].extras if name in asked else (),
        )
        for name in sorted(packages)
        if name in addressed or name not in lock.addressed  # the others come with what requires them
    ]
    return replace(
        environment,
        python=python_request(lock.python, PLACE),
        packages=tuple(pins),
        axes=(),
        as_of=lock.as_of,
        force=tuple(name for name in environment.force if name in packages),
    )


def narrowed(prober: Prober, whole: ProbeRequest, packages: Collection[str]) -> ProbeRequest | None:
    """These packages and what they require. A requirement that would get another version is pinned too."""
    lock, pinned = whole.lock, set(packages)
    assert lock
    while True:
        environment = _asking_for(whole.environment, lock, pinned)
        try:
            resolved = prober.resolve(environment).packages
        except ReproError:
            return None
        kept = {name: package for name, package in lock.packages.items() if name in resolved}
        moved = {name for name, package in kept.items() if package.version != resolved[name].version}
        if moved <= pinned:
            return ProbeRequest(environment, lock.model_copy(update={"packages": kept}))
        pinned |= moved


def fewest_packages(
    prober: Prober, whole: ProbeRequest, imported: Collection[str], fails: Callable[[ProbeRequest], bool]
) -> ProbeRequest | None:
    """The smallest environment in which `fails` held. None if it held in none, not even the whole one."""
    lock = whole.lock
    if lock is None:
        return whole if fails(whole) else None
    needed = {name for name in imported if name in lock.packages}
    doubtful = [
        r.name for r in whole.environment.packages if r.name in lock.packages and r.name not in needed
    ]
    if doubtful and (least := narrowed(prober, whole, needed)) and fails(least):
        return least
    if not fails(whole):
        return None
    best, trials = whole, 0
    half = len(doubtful) // 2
    waiting = [doubtful[:half], doubtful[half:]] if half else []
    while waiting and trials < MAX_TRIALS:
        group, trials = waiting.pop(), trials + 1
        rest = [name for name in doubtful if name not in group]
        if rest and (fewer := narrowed(prober, whole, [*needed, *rest])) and fails(fewer):
            best, doubtful = fewer, rest
        elif half := len(group) // 2:
            waiting += [group[:half], group[half:]]
    return best
