"""Chooses a Python: one of the release's time, that it has wheels for."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from repro_matrix.errors import ConfigError, ReproError, UnavailableError
from repro_matrix.packages.conda import CondaRecord
from repro_matrix.packages.index import Release
from repro_matrix.packages.pins import CondaPin, Pin, nearest
from repro_matrix.packages.tags import Target, has_linux_wheels
from repro_matrix.spec.request import OLDEST_PYTHON, Request, python_satisfies
from repro_matrix.system.machine import Platform

SETTLING = timedelta(days=240)
"""How long after a Python's release most packages have wheels for it."""
MINORS = range(OLDEST_PYTHON, 30)


def release_date(minor: int) -> datetime:
    """Close enough. Since 3.8 there has been one release each October."""
    return {6: datetime(2016, 12, 23, tzinfo=UTC), 7: datetime(2018, 6, 27, tzinfo=UTC)}.get(
        minor, datetime(2011 + minor, 10, 15, tzinfo=UTC)
    )


def tools_date(minor: int, when: datetime) -> datetime:
    """pip and setuptools must be of the period, but no older than the Python that runs them."""
    return max(when, release_date(minor) + timedelta(days=90))


def other_platform(platform: Platform) -> Platform:
    return "linux-aarch64" if platform == "linux-x86_64" else "linux-x86_64"


def offered(request: Request, records: Sequence[CondaRecord]) -> dict[int, str]:
    """The newest patch release of each minor version that the request allows."""
    finals = [
        r.version for r in records if r.version.startswith("3.") and r.version.replace(".", "").isdigit()
    ]
    versions = {int(v.split(".")[1]): v for v in finals if python_satisfies(v, request.specifier)}
    allowed = [minor for minor in sorted(versions) if minor in MINORS]
    return {minor: versions[minor] for minor in (allowed[-1:] if request.kind == "latest" else allowed)}


def no_such_python(
    request: Request, here: Sequence[CondaRecord], there: Sequence[CondaRecord], platform: Platform
) -> ReproError:
    if offered(request, there):
        return UnavailableError(f"conda-forge has no build of Python {request.text} for {platform}")
    finals = [record.version for record in here if record.version.replace(".", "").isdigit()]
    return request.error(
        f"conda-forge has no Python {request.text}. The nearest: {nearest(request, finals)}."
    )


def _has_wheel(pin: Pin, target: Target) -> bool:
    return bool(target.wheels(pin.release.files))


def _supports(pin: Pin | CondaPin, platform: Platform) -> set[int]:
    if isinstance(pin, CondaPin):
        return {minor for record in pin.records for minor in record.minors}
    return pythons_for(pin.release, platform)


def pythons_for(release: Release, platform: Platform) -> set[int]:
    """The minor versions that it can be installed on."""
    targets = [Target(minor, platform) for minor in MINORS]
    with_wheels = {target.minor for target in targets if target.wheels(release.files)}
    source = release.source
    # A release with wheels only for other processors is unlikely to build for this one.
    if source is None or (not with_wheels and has_linux_wheels(release.files)):
        return with_wheels
    return with_wheels | {target.minor for target in targets if target.allowed_by(source)}


def _span(minors: set[int]) -> str:
    if not minors:
        return f"no Python from 3.{OLDEST_PYTHON} on, for Linux"
    if MINORS[-1] in minors:
        return f"Python 3.{min(minors)} and newer"
    return "Python " + ", ".join(f"3.{minor}" for minor in sorted(minors))


@dataclass(frozen=True)
class Wants:
    python: Request
    pins: Sequence[Pin]
    conda_pins: Sequence[CondaPin]
    likely: Sequence[Pin]
    """What each range would resolve to. These guide the choice, but do not bind it."""

    def candidates(self, minors: set[int], platform: Platform, when: datetime) -> list[int]:
        """The usable minor versions, best first. Raises if there is none."""

        def badness(minor: int) -> tuple[int, int, bool, int]:
            target = Target(minor, platform)
            unripe = release_date(minor) + SETTLING > when
            return (
                sum(not _has_wheel(pin, target) for pin in self.pins),
                sum(not _has_wheel(pin, target) for pin in self.likely),
                unripe,
                minor if unripe else -minor,
            )

        if usable := minors & self._shared(platform):
            return sorted(usable, key=badness)
        raise self._explain(minors, platform)

    @property
    def _all(self) -> list[Pin | CondaPin]:
        return [*self.pins, *self.conda_pins]

    def _shared(self, platform: Platform) -> set[int]:
        return set(MINORS).intersection(*(_supports(pin, platform) for pin in self._all))

    def _explain(self, minors: set[int], platform: Platform) -> ReproError:
        """A skip if the trouble is this platform's alone; otherwise the user's mistake."""
        if self.python.kind == "range":
            minors = {minor for minor in MINORS if python_satisfies(f"3.{minor}.99", self.python.specifier)}
        if minors & self._shared(platform):
            return UnavailableError(f"conda-forge has no Python for {platform} that these releases support")
        if minors & self._shared(other_platform(platform)):
            lacking = [pin for pin in self.pins if not minors & _supports(pin, platform)] or self.pins
            message = f"no build of {' with '.join(map(str, lacking))} for {platform}"
            return UnavailableError(message, packages=(pin.request.name for pin in lacking))
        needs = [f"{pin} supports {_span(_supports(pin, platform))}" for pin in self._all]
        subject = (
            "no Python suits" if self.python.text == "auto" else f"Python {self.python.text} does not suit"
        )
        advice = "Change the Python or a pin; in a matrix, `exclude` can drop the pair."
        message = f"{self.python.place}: {subject} what is pinned: {'; '.join(needs)}. {advice}"
        return ConfigError(message, packages=(pin.request.name for pin in self._all))
