"""Turns an environment's text into a lock: pins, date, Python, conda packages, wheels, pytest."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial

from repro_matrix.errors import ConfigError, ReproError, UnavailableError
from repro_matrix.packages import interpreter, pins
from repro_matrix.packages.builder import BuilderSource
from repro_matrix.packages.conda import Conda, CondaPackages
from repro_matrix.packages.index import Index, index_for
from repro_matrix.packages.interpreter import tools_date
from repro_matrix.packages.lockfile import CondaPackage, Lock, Package, ProjectLock
from repro_matrix.packages.lowest import Lowest, lower_bounds
from repro_matrix.packages.pins import CondaPin, Pin
from repro_matrix.packages.required import on_the_index, refuse_absent
from repro_matrix.packages.solver import Solver
from repro_matrix.packages.sources import Sources
from repro_matrix.packages.tags import Target
from repro_matrix.packages.unindexed import Unindexed, addressed_in, applies
from repro_matrix.packages.uv import Problem, open_uv
from repro_matrix.projects.requirements import Needs, beside_pins, declared_python
from repro_matrix.results.run_result import timestamp
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.request import Request, satisfies
from repro_matrix.store.store import Store
from repro_matrix.system.machine import Platform

SEEDS = ("pip", "setuptools")
"""Every environment had them once, so old packages import them without saying so."""
PYTHONS_TO_TRY = 3
CONDA_DELAYS = (0, 30, 180, 730)
"""Days to add to the cutoff until conda-forge has a solution. Its solver has no cutoff per package."""


def _line(request: Request, specifier: str) -> str:
    return request.name + (f"[{','.join(request.extras)}]" if request.extras else "") + specifier


@dataclass
class Resolver:
    environment: Environment
    platform: Platform
    source: BuilderSource

    @property
    def store(self) -> Store:
        return self.source.store

    @cached_property
    def _index(self) -> Index:
        return index_for(self.environment, self.store)

    @cached_property
    def _conda(self) -> Conda:
        return Conda(self.store, self.platform)

    @cached_property
    def _conda_elsewhere(self) -> Conda:
        return Conda(self.store, interpreter.other_platform(self.platform))

    @cached_property
    def _conda_pins(self) -> list[CondaPin]:
        return [pins.find_conda_pin(r, self._conda, self._conda_elsewhere) for r in self.environment.conda]

    @cached_property
    def unindexed(self) -> Unindexed:
        return Unindexed(self.environment, self.platform, self.source, self._bare_python)

    def _cutoff(self, pinned: Sequence[Pin], requests: Sequence[Request]) -> datetime | None:
        dates = {
            request: checkout.date for request, checkout in self.unindexed.checkouts_of(requests).items()
        }
        return pins.cutoff_of(self.environment, pinned, self._conda_pins, dates)

    def resolve(self) -> Lock:
        environment = self.environment
        requests = [request for request in environment.packages if not request.marker]
        pinned, likely, cutoff = self._settle(requests)
        records = self._conda.records("python")
        pythons = interpreter.offered(environment.python, records)
        if not pythons:
            elsewhere = self._conda_elsewhere.records("python")
            raise interpreter.no_such_python(environment.python, records, elsewhere, self.platform)
        for checkout in (*environment.checkouts[:1], *self.unindexed.checkouts_of(requests).values()):
            allowed = declared_python(checkout)
            pythons = {m: version for m, version in pythons.items() if satisfies(version, allowed)} or pythons
        wants = interpreter.Wants(environment.python, pinned, self._conda_pins, likely)
        minors = wants.candidates(set(pythons), self.platform, cutoff or datetime.now(UTC))
        if environment.resolution == "lowest" and len(minors) > 1:  # the lower bounds choose the Python
            conda = self._solve_conda(pythons[minors[0]], Target(minors[0], self.platform), cutoff)
            lines = [line for needs in self.unindexed.project_needs(conda) for line in needs.requires]
            lines += [_line(pin.request, pin.request.specifier) for pin in likely]
            bounds = lower_bounds(lines, [r.name for r in requests if r.kind != "range"], self._index)
            when = self._cutoff([*pinned, *bounds], requests) or datetime.now(UTC)
            minors = replace(wants, likely=bounds).candidates(set(pythons), self.platform, when)
        refusals: list[ReproError] = []
        for minor in minors[:PYTHONS_TO_TRY]:
            try:
                return self._resolve_on(pythons[minor], Target(minor, self.platform))
            except (ConfigError, UnavailableError) as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def _settle(self, requests: Sequence[Request]) -> tuple[list[Pin], list[Pin], datetime | None]:
        """The releases that are fixed, those that ranges will probably get, and the cutoff."""
        pinned = [
            pins.find_pin(request, self._index)
            for request in requests
            if request.kind not in ("range", "address")
        ]
        cutoff = self._cutoff(pinned, requests)
        ranges = [
            pins.range_at(request, self._index, cutoff) for request in requests if request.kind == "range"
        ]
        pinned += [pin for pin, existed in ranges if not existed]
        return pinned, [pin for pin, existed in ranges if existed], cutoff

    def _report_undated(self, pinned: Sequence[Pin]) -> None:
        """Refuse if the default index hides a date, as some mirrors do. A private package may have none."""
        default = len(self._index.addresses.extra)
        for request in pins.undated(self.environment, pinned, self._conda_pins):
            trouble = f"no index says when {request} was released"
            releases = self._index.releases(request.name) if request in self.environment.packages else []
            if any(release.rank == default and request.allows(str(release.version)) for release in releases):
                raise request.error(
                    f"{trouble}, so its dependencies cannot be chosen as of then. "
                    "Use a default index that lists upload times, or set `as_of: now` (--as-of now)."
                )
            self.store.monitor.note(
                f"{self.environment.id}: {trouble}, so the rest is chosen as of now. Set `as_of` to choose."
            )

    def _resolve_on(self, python: str, target: Target) -> Lock:
        requests = [r for r in self.environment.packages if applies(r, python, target)]
        pinned, likely, cutoff = self._settle(requests)
        self._report_undated(pinned)
        conda = self._solve_conda(python, target, cutoff)
        provided = self._conda.distributions(conda)
        when = cutoff or datetime.now(UTC)
        fixed = {p.request.name: str(p.release.version) for p in pinned if p.request.kind != "range"}
        fixed |= {request.name: conda[request.name].version for request in self.environment.conda}
        all_needs, required = self.unindexed.project_needs(conda), []
        lowest = self._lowest(requests, pinned, all_needs, [*fixed, *provided], target)
        when = (lowest.cutoff if lowest else None) or when
        addressed = self.unindexed.gather(conda, all_needs, when)
        fixed |= {each.request.name: each.package.version for each in addressed}
        for needs in all_needs:
            self._require_python(needs, conda["python"].version)
            usable = on_the_index(needs, self._index, self.store.monitor)
            required += beside_pins(usable, self.environment, fixed)
        projects = self.unindexed.locked_projects(all_needs)
        exact = [(pin.request, f"=={pin.release.version}") for pin in pinned]
        exact += [(each.request, f"=={each.package.version}") for each in addressed]
        problem = Problem(
            [_line(*each) for each in exact]
            + [_line(pin.request, pin.request.specifier) for pin in likely]
            + [*required, *SEEDS],
            cutoff,
            overrides=[_line(*each) for each in exact if each[0].name in self.environment.force],
            resolution="pre" if self.environment.resolution == "pre" else "highest",
            own_cutoffs={seed: tools_date(target.minor, when) for seed in SEEDS},
        )
        problem.own_cutoffs |= {pin.request.name: None for pin in pinned}
        numpy = next(
            (f"numpy=={pin.release.version}" for pin in pinned if pin.request.name == "numpy"), "numpy"
        )
        trouble = "these packages" + " and the project's requirements" * bool(required) + " conflict"
        try:
            with self._solver(conda, target, when, numpy, trouble) as solver:
                solve = partial(lowest.solve, solver) if lowest else solver.solve
                packages = solve(problem, provided, addressed)
        except ConfigError as error:
            if self.environment.repositories:
                refuse_absent(required, error.packages, self._index, self.environment.place)
            raise
        return Lock(
            python=conda["python"].version,
            as_of=timestamp(when),
            conda=conda,
            provided=provided,
            packages=_without(_not_members(packages, all_needs), projects),
            project=projects[0] if projects else None,
            siblings=projects[1:],
        )

    def _lowest(
        self,
        requests: Sequence[Request],
        pinned: Sequence[Pin],
        all_needs: Sequence[Needs],
        fixed: Sequence[str],
        target: Target,
    ) -> Lowest | None:
        if self.environment.resolution != "lowest":
            return None
        lines = [_line(request, request.specifier) for request in requests if request.kind == "range"]
        lines += [line for needs in all_needs for line in beside_pins(needs, self.environment, {})]
        settled = [*fixed, *(request.name for request in addressed_in(requests, all_needs))]
        bounds = lower_bounds(lines, settled, self._index, target)
        cutoff = self._cutoff([*pinned, *bounds], requests)
        return Lowest(bounds, settled, cutoff and tools_date(target.minor, cutoff))

    def _require_python(self, needs: Needs, python: str) -> None:
        if not satisfies(python, needs.python):
            raise ConfigError(
                f"{self.environment.place}: {needs.name or 'the project'} requires Python {needs.python}, "
                f"and this cell has {python}. Drop the versions that need that Python, or set `python`."
            )

    def _bare_python(self, target: Target) -> CondaPackages:
        """One that runs here."""
        return Conda(self.store, self.source.platform()).solve([_python_spec(f"3.{target.minor}.*", target)])

    def add_tooling(self, lock: Lock) -> Lock:
        """Today's pytest for this Python, as far as it goes with the locked versions. Those never move."""
        held = lock.provided | {name: package.version for name, package in lock.packages.items()}
        if "pytest" in held:
            return lock.model_copy(update={"tooling": {}})
        target, trouble = Target(lock.minor, self.platform), "no pytest goes with these packages"
        with self._solver(lock.conda, target, datetime.now(UTC), "numpy", trouble) as solver:
            tooling = solver.solve(Problem(["pytest>=4.6"], None), held)
        return lock.model_copy(update={"tooling": _without(tooling, lock.projects)})

    def _solve_conda(self, python: str, target: Target, cutoff: datetime | None) -> dict[str, CondaPackage]:
        """A bare Python is its newest patch release, so that environments share it. Beside conda
        packages it is of their time, as they were built against its libraries."""
        if not self._conda_pins:
            return self._conda.solve([_python_spec(f"=={python}", target)])
        version = f"=={python}" if self.environment.python.kind == "exact" else f"3.{target.minor}.*"
        specs = [_python_spec(version, target), *(pin.spec for pin in self._conda_pins)]
        if cutoff:
            built = (pin.first_built(target.minor) for pin in self._conda_pins)
            start = max([cutoff, *(date + pins.GRACE for date in built if date)])
            for days in CONDA_DELAYS:
                try:
                    return self._conda.solve_as_of(specs, start + timedelta(days))
                except ConfigError:
                    continue
        try:
            return self._conda.solve(specs)
        except ConfigError as error:
            said = "\n".join(str(error).splitlines()[:20])
            raise ConfigError(
                f"{self.environment.place}: its conda packages conflict. Change one.\n{said}"
            ) from error

    @contextmanager
    def _solver(
        self, conda: CondaPackages, target: Target, when: datetime, numpy: str, trouble: str
    ) -> Iterator[Solver]:
        # uv needs only a bare Python that runs here. The whole environment is made if a source needs it.
        bare = conda
        if self.platform != self.source.platform() or self.environment.conda:
            bare = self._bare_python(target)
        conda = conda if self.platform == self.source.platform() else bare
        with (
            open_uv(self.source, replace(self.environment, apt=()), bare) as uv,
            Sources(self.source, self.environment, conda, when) as sources,
        ):
            try:
                yield Solver(uv, sources, target, numpy)
            except ConfigError as error:
                message = f"{trouble} on Python 3.{target.minor}. {error} Change or loosen a pin."
                raise ConfigError(f"{self.environment.place}: {message}", packages=error.packages) from error


def _without(packages: dict[str, Package], projects: Sequence[ProjectLock]) -> dict[str, Package]:
    """A release of the project, which a dependency or pytest may bring, would be tested in its place."""
    own = {project.name for project in projects}
    return {name: package for name, package in packages.items() if name not in own}


def _not_members(packages: dict[str, Package], all_needs: Sequence[Needs]) -> dict[str, Package]:
    """The members of the project's workspace are built from its files, whoever requires them."""
    members = {name for needs in all_needs for name in needs.members}
    return {name: package for name, package in packages.items() if name not in members}


def _python_spec(version: str, target: Target) -> str:
    """conda-forge has free-threaded builds under the same name, and no wheel of ours would fit them."""
    build = f"*_cp3{target.minor}" if target.minor >= 13 else ""
    return f"python {version} {build}".strip()
