"""The releases that a bisect chooses among, oldest first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from more_itertools import map_reduce
from packaging.version import InvalidVersion, Version

from repro_matrix.errors import ConfigError
from repro_matrix.packages import interpreter
from repro_matrix.packages.conda import Conda, CondaRecord
from repro_matrix.packages.index import Release, index_for
from repro_matrix.packages.pins import GRACE, nearest
from repro_matrix.packages.tags import Target, has_linux_wheels
from repro_matrix.search.probes import ProbeRequest, Trial
from repro_matrix.session import Session
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.request import OLDEST_PYTHON, Request, package_request, python_satisfies
from repro_matrix.system.machine import Platform


@dataclass(frozen=True)
class Candidate:
    version: str
    date: datetime | None
    minors: frozenset[int]
    """The Pythons that it can be installed on, without compiling what others get as a wheel."""
    yanked: bool = False

    @property
    def parsed(self) -> Version:
        return Version(self.version)


@dataclass(frozen=True)
class ReleaseAxis:
    name: str
    everything: Sequence[Candidate]
    usable: Sequence[Candidate]
    """Those that have a build for an allowed Python. Positions in a search are positions here."""
    unusable_because: str
    environment_of: Callable[[str], Environment]
    second_chance: Callable[[str], Environment] | None = None
    """Another environment for a release that cannot be judged in its first. Default: one of its own time."""

    def __len__(self) -> int:
        return len(self.usable)

    def label(self, position: int) -> str:
        return self.usable[position].version

    def request(self, position: int) -> ProbeRequest:
        return ProbeRequest(self.environment_of(self.label(position)))

    def second_request(self, position: int, first: Trial) -> ProbeRequest | None:
        """A newer pin beside it brings newer companions, which an old release may not bear."""
        if self.second_chance:
            return ProbeRequest(self.second_chance(self.label(position)))
        date, lock = self.usable[position].date, first.probe.lock
        if first.environment.as_of or self.name == "python" or not (date and lock):
            return None
        if datetime.fromisoformat(lock.as_of) <= date + 2 * GRACE:
            return None
        return ProbeRequest(replace(first.environment, as_of=self.name))

    def position_of(self, text: str, flag: str) -> int:
        wanted = package_request(self.name, text, f"{flag} {text}")
        if wanted.kind == "range":
            raise wanted.error("name one release, a series such as 2.9.*, or latest.")
        named = [c for c in self.everything if wanted.allows(c.version)]
        if not named:
            close = nearest(wanted, [candidate.version for candidate in self.everything])
            raise wanted.error(
                f"{wanted} is not among the releases to search. The nearest that are: {close}."
            )
        usable = [candidate for candidate in named if candidate in self.usable]
        if not usable:
            close = nearest(wanted, [candidate.version for candidate in self.usable])
            raise wanted.error(f"{wanted} has {self.unusable_because}. The nearest that have one: {close}.")
        return self.usable.index(usable[-1])

    def between(self, before: int, after: int) -> Sequence[Candidate]:
        start, end = (self.everything.index(self.usable[position]) for position in (before, after))
        return self.everything[start + 1 : end]


def _parse(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def _from_index(releases: Sequence[Release], platform: Platform, local: str | None) -> list[Candidate]:
    """One for each public version, as a pin would find it; or those of one local build, such as +cpu."""
    compiled = any(has_linux_wheels(release.files) for release in releases)
    chosen: dict[Version, Release] = {}
    for release in sorted(releases, key=lambda release: -release.rank):
        if local in (None, release.version.local):
            chosen[release.version if local else Version(release.version.public)] = release
    candidates = []
    for version, release in sorted(chosen.items()):
        targets = [Target(minor, platform) for minor in interpreter.MINORS]
        minors = {target.minor for target in targets if target.wheels(release.files)}
        ancient = compiled and release.date and release.date < interpreter.release_date(OLDEST_PYTHON)
        if release.source and not (minors or ancient or has_linux_wheels(release.files)):
            minors = {target.minor for target in targets if target.allowed_by(release.source)}
        candidates.append(Candidate(str(version), release.date, frozenset(minors), release.yanked))
    return candidates


def _from_conda(records: Sequence[CondaRecord]) -> list[Candidate]:
    builds = map_reduce(
        (record for record in records if _parse(record.version)), lambda record: record.version
    )
    candidates = [
        Candidate(
            version,
            min((record.date for record in group if record.date), default=None),
            frozenset(minor for record in group for minor in record.minors),
        )
        for version, group in builds.items()
    ]
    return sorted(candidates, key=lambda candidate: candidate.parsed)


def _pythons(records: Sequence[CondaRecord], ends: Sequence[Version]) -> list[Candidate]:
    """Minor versions, unless an end names a patch release."""
    patches = [
        replace(candidate, minors=frozenset({candidate.parsed.minor}))
        for candidate in _from_conda(records)
        if candidate.parsed.release[:2] >= (3, OLDEST_PYTHON) and not candidate.parsed.is_prerelease
    ]
    if any(len(end.release) > 2 for end in ends):
        return patches
    series = {c.parsed.minor: replace(c, version=f"3.{c.parsed.minor}") for c in reversed(patches)}
    return [series[minor] for minor in sorted(series)]


def read_releases(
    subject: Request,
    environment: Environment,
    ends: Sequence[str],
    pre: bool,
    session: Session,
    environment_of: Callable[[str], Environment],
) -> ReleaseAxis:
    """`subject` names the package, and may bound its releases. Yanked ones count."""
    store, platform = session.store, session.platform
    named = [version for text in ends if (version := _parse(text))]
    conda = next((request for request in environment.conda if request.name == subject.name), None)
    if subject.name == "python":
        found = _pythons(Conda(store, platform).records("python"), named)
    elif conda:
        found = _from_conda(Conda(store, platform).records(f"{conda.name} * {conda.build}".strip()))
    else:
        releases = index_for(environment, store).releases(subject.name)
        found = _from_index(releases, platform, next((end.local for end in named if end.local), None))
    if not found:
        where = "conda-forge has no" if conda else "no index has a"
        raise subject.error(f"{where} package named '{subject.name}'. Check its spelling, or add an --index.")
    pre = pre or any(end.is_prerelease for end in named) or all(c.parsed.is_prerelease for c in found)
    found = [c for c in found if subject.allows(c.version) and (pre or not c.parsed.is_prerelease)]
    python = environment.python
    allowed = {minor for minor in interpreter.MINORS if python_satisfies(f"3.{minor}.99", python.specifier)}
    if python.kind == "exact":
        allowed = {Version(python.specifier.removeprefix("==")).minor}
    usable = [replace(c, minors=c.minors & allowed) for c in found if c.minors & allowed]
    narrowed = {candidate.version: candidate for candidate in usable}
    on = f"Python 3.{OLDEST_PYTHON} or newer" if python.text == "auto" else f"Python {python.text}"
    if len(usable) < 2:
        raise ConfigError(
            f"{subject.place}: a bisect needs two releases, and {subject.name} has {len(usable)} "
            f"with a build for {on} on {platform}. Try --pre, or another --python."
        )
    everything = [narrowed.get(candidate.version, candidate) for candidate in found]
    return ReleaseAxis(subject.name, everything, usable, f"no build for {on} on {platform}", environment_of)
