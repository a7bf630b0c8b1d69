"""`resolution: lowest`: each requirement that has a lower bound gets the oldest release that meets it.

Those releases are resolved first, with the dependencies of their own time, as pins would be. What has no
lower bound is chosen afterwards as usual, since the first release of pytest is nobody's lower bound.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from repro_matrix.errors import ConfigError, listed
from repro_matrix.packages.addressed import Addressed
from repro_matrix.packages.index import Index, Release
from repro_matrix.packages.lockfile import Package
from repro_matrix.packages.pins import Pin
from repro_matrix.packages.solver import Solver
from repro_matrix.packages.tags import Target, has_linux_wheels
from repro_matrix.packages.uv import Problem
from repro_matrix.spec.request import Request

LOWER = (">=", ">", "~=", "==")
MAX_NAMED = 8


def _specifiers(lines: Sequence[str]) -> dict[str, SpecifierSet]:
    """All that the lines say of each package."""
    found: dict[str, SpecifierSet] = {}
    for requirement in map(Requirement, lines):
        name = canonicalize_name(requirement.name)
        found[name] = found.get(name, SpecifierSet()) & requirement.specifier
    return found


def _suits(release: Release, target: Target) -> bool:
    """Compiled code that predates a Python seldom builds on it."""
    source = release.source
    is_plain_source = source and target.allowed_by(source) and not has_linux_wheels(release.files)
    return bool(target.wheels(release.files) or is_plain_source)


def lower_bounds(
    lines: Sequence[str], settled: Collection[str], index: Index, target: Target | None = None
) -> list[Pin]:
    """The oldest release that meets each bound, and suits `target`. Those in `settled` are passed over."""
    bounded = {
        name: specifier
        for name, specifier in _specifiers(lines).items()
        if name not in settled and any(clause.operator in LOWER for clause in specifier)
    }
    index.list_ahead(bounded)
    bounds = []
    for name, specifier in bounded.items():
        allowed = set(specifier.filter(release.version for release in index.releases(name)))
        matches = [release for release in index.releases(name) if release.version in allowed]
        first = min((release.rank for release in matches), default=0)
        matches = [release for release in matches if release.rank == first]
        matches = [release for release in matches if not release.yanked] or matches
        suitable = [release for release in matches if not target or _suits(release, target)]
        if matches:  # if there is none, uv says so
            bounds.append(
                Pin(Request(name, str(specifier), "range", str(specifier)), (suitable or matches)[0])
            )
    return bounds


@dataclass(frozen=True)
class Lowest:
    bounds: Sequence[Pin]
    settled: Collection[str]
    """The packages whose versions the matrix fixes."""
    cutoff: datetime | None
    """The date for the dependencies of those and of the bounds."""

    def solve(
        self, solver: Solver, problem: Problem, provided: Mapping[str, str], addressed: Sequence[Addressed]
    ) -> dict[str, Package]:
        names = [pin.request.name for pin in self.bounds]
        old = solver.solve(self._bounds_alone(problem), provided, addressed)
        old = {name: package for name, package in old.items() if not package.is_addressed}
        # pip and setuptools have dates of their own.
        held = [name for name in old if name in names or name not in problem.own_cutoffs]
        try:
            packages = solver.solve(_holding(problem, old, held), provided, addressed)
        except ConfigError:  # a requirement with no bound needs something newer
            packages = solver.solve(_holding(problem, old, names), provided, addressed)
        self._report_raised(solver, packages)
        return packages

    def _bounds_alone(self, problem: Problem) -> Problem:
        direct = {*self.settled, *(pin.request.name for pin in self.bounds)}
        wanted = [
            line for line in problem.requirements if canonicalize_name(Requirement(line).name) in direct
        ]
        limits = [f"{name}{specifier}" for name, specifier in _specifiers(problem.requirements).items()]
        floors = [f"{pin.request.name}>={pin.release.version.public}" for pin in self.bounds]
        return replace(
            problem,
            requirements=wanted,
            cutoff=self.cutoff,
            constraints=[*limits, *floors],
            own_cutoffs=problem.own_cutoffs | dict.fromkeys(direct),
            resolution="lowest",
        )

    def _report_raised(self, solver: Solver, packages: Mapping[str, Package]) -> None:
        """Say which bounds are not tested, so that a pass is not taken for a test of them."""
        lines = [f"{pin.request.name}{pin.request.specifier}" for pin in self.bounds]
        raised = [
            f"{name} {packages[name].version} for {pin.release.version}"
            for pin in lower_bounds(lines, (), solver.uv.index)
            if (name := pin.request.name) in packages
            and Version(packages[name].version) > pin.release.version
        ]
        note, place = solver.uv.source.store.monitor.note, solver.uv.environment.id
        if raised:
            note(
                f"{place}: some lower bounds have no wheel for Python 3.{solver.target.minor}, or conflict "
                f"with other requirements. So it has {listed(raised, MAX_NAMED)}."
            )
        if not self.bounds:
            note(f"{place}: no requirement has a lower bound, so `resolution: lowest` changes nothing.")


def _holding(problem: Problem, packages: Mapping[str, Package], names: Sequence[str]) -> Problem:
    return replace(
        problem,
        constraints=[f"{name}=={packages[name].version}" for name in names],
        own_cutoffs=problem.own_cutoffs | dict.fromkeys(names),
    )
