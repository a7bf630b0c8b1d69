"""Finds the release that each pin means, and the date that the rest resolves at."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from packaging.version import InvalidVersion, Version

from repro_matrix.errors import ConfigError, UnavailableError
from repro_matrix.packages.conda import Conda, CondaRecord
from repro_matrix.packages.index import Index, Release
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.request import Request

GRACE = timedelta(days=1)


@dataclass(frozen=True)
class Pin:
    request: Request
    release: Release

    def __str__(self) -> str:
        return f"{self.request.name} {self.release.version}"


@dataclass(frozen=True)
class CondaPin:
    request: Request
    records: Sequence[CondaRecord]
    """The builds of one version; for a range, of all that match."""

    def __str__(self) -> str:
        return str(self.request)

    @property
    def spec(self) -> str:
        request = self.request
        version = (request.specifier or "*") if request.kind == "range" else f"=={self.records[-1].version}"
        return f"{request.name} {version} {request.build}".strip()

    def first_built(self, minor: int | None = None) -> datetime | None:
        """For this Python, or for any. None for a range."""
        dates = [r.date for r in self.records if r.date and (minor is None or minor in r.minors)]
        return min(dates) if dates and self.request.kind != "range" else None


def nearest(request: Request, versions: Sequence[str]) -> str:
    """The versions on either side of the one asked for. `versions` is oldest first."""
    versions = list(dict.fromkeys(versions))
    try:
        wanted = Version(request.specifier.split(",")[0].lstrip("=<>!~").removesuffix(".*"))
        split = sum(Version(version) < wanted for version in versions)
    except InvalidVersion:
        split = len(versions)
    return ", ".join(versions[max(0, split - 2) : split + 2])


def matching_releases(request: Request, index: Index) -> list[Release]:
    """From the first index that has any. Yanked releases and pre-releases count only as a last resort."""
    releases = index.releases(request.name)
    if not releases:
        raise request.error(
            f"no index has a package named '{request.name}'. Check its spelling, or add an `index`."
        )
    matches = [release for release in releases if request.allows(str(release.version))]
    finals = [release for release in matches if not release.version.is_prerelease]
    if request.takes_prereleases:
        finals = matches
    if request.kind == "latest":
        matches = finals
    if request.kind != "exact":
        matches = [release for release in finals if not release.yanked] or finals or matches
    if not matches:
        usual = [r for r in releases if not r.version.is_prerelease] or releases
        close = nearest(request, [str(release.version) for release in usual])
        raise request.error(f"{request} does not exist on the index. The nearest releases that do: {close}.")
    first = min(release.rank for release in matches)
    return [release for release in matches if release.rank == first]


def find_pin(request: Request, index: Index) -> Pin:
    matches = matching_releases(request, index)
    same = [release for release in matches if f"=={release.version}" == request.specifier]
    return Pin(request, (same or matches)[-1])


def find_conda_pin(request: Request, conda: Conda, elsewhere: Conda) -> CondaPin:
    version = request.specifier.removeprefix("==") if request.kind == "series" else request.specifier
    spec = f"{request.name} {version or '*'} {request.build}".strip()
    try:
        records = conda.records(spec)
    except ConfigError as error:
        raise request.error(f"conda cannot read '{request.text}': {error}") from error
    if records and request.kind != "range":
        finals = [r for r in records if r.version.replace(".", "").isdigit()] or records
        records = [record for record in records if record.version == finals[-1].version]
    if records:
        return CondaPin(request, records)
    if elsewhere.records(spec):
        raise UnavailableError(f"conda-forge has no build of {request} for {conda.platform}")
    known = conda.records(request.name)
    if not known:
        raise request.error(f"conda-forge has no package named '{request.name}'. Check its spelling.")
    if builds := [record.build for record in known if request.allows(record.version)]:
        raise request.error(
            f"{request} does not exist on conda-forge. Its builds are: {', '.join(builds[-8:])}."
        )
    close = nearest(request, [record.version for record in known])
    raise request.error(f"{request} does not exist on conda-forge. The nearest releases that do: {close}.")


def cutoff_of(
    environment: Environment,
    pins: Sequence[Pin],
    conda_pins: Sequence[CondaPin],
    commits: Mapping[Request, datetime | None],
) -> datetime | None:
    """None means now. `commits` has the dates of the packages that come from git."""
    dates = {pin.request: pin.release.date for pin in pins} | dict(commits)
    dates |= {pin.request: pin.first_built() for pin in conda_pins}
    known = [date for date in (*dates.values(), *(each.date for each in environment.checkouts)) if date]
    as_of = environment.as_of
    if as_of == "now":
        return None
    if named := [request for request in environment.requests if request.name == as_of]:
        if not (date := next(filter(None, map(dates.get, named)), None)):
            reason = "is not pinned" if named[0].kind == "range" else "has no date on its index"
            raise ConfigError(
                f"{environment.place}: as_of names {as_of}, which {reason}. Pin it, or give a date."
            )
        cutoff = date + GRACE
    elif as_of:
        cutoff = datetime.fromisoformat(as_of)
    elif known and not environment.follows_releases:
        cutoff = max(known) + GRACE
    else:
        return None
    return cutoff if cutoff < datetime.now(UTC) else None


def undated(environment: Environment, pins: Sequence[Pin], conda_pins: Sequence[CondaPin]) -> list[Request]:
    """The pins that should give the environment its date, if none of them has one."""
    dates = {pin.request: pin.release.date for pin in pins}
    dates |= {pin.request: pin.first_built() for pin in conda_pins}
    if environment.as_of or any(dates.values()) or environment.follows_releases:
        return []
    return [request for request in dates if request.kind != "range"]


def range_at(request: Request, index: Index, cutoff: datetime | None) -> tuple[Pin, bool]:
    """A range's newest match at the cutoff, and True; or else its oldest match, and False."""
    matches = matching_releases(request, index)
    then = [release for release in matches if not cutoff or not release.date or release.date <= cutoff]
    return Pin(request, then[-1] if then else matches[0]), bool(then)
