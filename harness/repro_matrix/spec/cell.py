"""An environment with every axis chosen, and a cell: that environment on one device."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from packaging.utils import canonicalize_name
from pydantic import Field

from repro_matrix.errors import ConfigError, did_you_mean
from repro_matrix.frameworks import builds_of
from repro_matrix.spec.checkout import Checkout
from repro_matrix.spec.device import Device
from repro_matrix.spec.document import Model, Seconds, Size
from repro_matrix.spec.git_source import GitSource, without_login
from repro_matrix.spec.request import PRE, Request
from repro_matrix.spec.selector import Facts
from repro_matrix.system.machine import Platform

Resolution = Literal["highest", "lowest", "pre"]
RESOLUTION_AXIS = "(resolution)"
"""Among an environment's `axes`. No package can have this name."""


class Limits(Model):
    memory: Annotated[Size, Field(ge=32 * 2**20)] = 8 * 2**30
    cpus: Annotated[float, Field(ge=0.01, le=4096)] | None = None
    shm: Size = 2**30
    timeout: Seconds = 120.0


@dataclass(frozen=True)
class Environment:
    """One lock, one image."""

    name: str
    python: Request
    axes: tuple[str, ...] = ()
    """The names of the requests that were written as lists."""
    packages: tuple[Request, ...] = ()
    conda: tuple[Request, ...] = ()
    index: tuple[str, ...] = ()
    """As typed, with variables unexpanded."""
    as_of: str | None = None
    """`now`, an ISO timestamp, or the name of one of the requests."""
    force: tuple[str, ...] = ()
    """The pins that stand even where another package's requirements exclude them."""
    apt: tuple[str, ...] = ()
    base: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    network: bool = False
    limits: Limits = field(default_factory=Limits)
    data: Mapping[str, Path] = field(default_factory=dict)
    default: bool = True
    project: Checkout | None = None
    place: str = ""
    repositories: tuple[GitSource, ...] = ()
    """A project from git, then its siblings. `Session.checked_out` makes them `project` and `siblings`."""
    siblings: tuple[Checkout, ...] = ()
    resolution: Resolution = "highest"

    @cached_property
    def id(self) -> str:
        labels = [request.label for request in (self.python, *self.requests) if request.name in self.axes]
        labels += [f"resolution-{self.resolution}"] if RESOLUTION_AXIS in self.axes else []
        return "/".join(filter(None, [self.name, ",".join(labels)]))

    @property
    def requests(self) -> tuple[Request, ...]:
        return (*self.packages, *self.conda)

    @property
    def follows_releases(self) -> bool:
        """Whether it asks for the newest of something, so that its date is now."""
        return self.resolution == "pre" or any(request.kind == "latest" for request in self.requests)

    @property
    def checkouts(self) -> tuple[Checkout, ...]:
        return (self.project, *self.siblings) if self.project else ()

    @cached_property
    def digest(self) -> str:
        """Covers all that resolving depends on. Stored in lock files, so its recipe must not change."""

        def essence(request: Request) -> list[str]:
            version = PRE if request.takes_prereleases else request.specifier or request.kind
            version = request.address.key if request.address else version
            return [request.name, version, ",".join(request.extras), request.marker, request.build]

        parts = [
            essence(self.python),
            sorted(map(essence, self.packages)),
            sorted(map(essence, self.conda)),
            self.index,
            self.as_of,
            *([sorted(self.force)] if self.force else []),
            *([{"resolution": self.resolution}] if self.resolution != "highest" else []),
            # What it requires is not here, as only a build may tell. The lock records that itself.
            *([{"project": self.project.extras}] if self.project and not self.repositories else []),
            *(
                {"git": [without_login(each.address), each.rev, each.extras, each.without]}
                for each in self.repositories
            ),
        ]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Cell:
    environment: Environment
    device: Device

    @property
    def id(self) -> str:
        return f"{self.environment.id}/{self.device.name}"

    def typed_facts(self, platform: Platform) -> Facts:
        """What the matrix's text alone says."""
        environment = self.environment
        packages = {request.name: request.typed_version for request in environment.requests}
        latest = frozenset(r.name for r in (environment.python, *environment.requests) if r.kind == "latest")
        return Facts(
            environment.name, environment.python.typed_version, packages, self.device, platform, latest
        )


def parse_moment(text: str) -> datetime:
    """A bare date means the end of that day in UTC, so that the day's releases count. Raises ValueError."""
    day_only = len(text) <= len("2000-01-01")
    moment = (
        datetime.combine(date.fromisoformat(text), time.max) if day_only else datetime.fromisoformat(text)
    )
    if not 2000 <= moment.year < 3000:
        raise ValueError(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)


def parse_as_of(text: str, requests: tuple[Request, ...], place: str) -> str:
    if text == "now":
        return text
    for request in requests:
        if request.name in builds_of(canonicalize_name(text)):
            return request.name
    try:
        return parse_moment(text).strftime("%Y-%m-%dT%H:%M:%SZ")
    except ValueError:
        advice = "Write a date as 2022-05-26, `now`, or one of the environment's packages."
        choices = did_you_mean(text, ["now", *(request.name for request in requests)])
        raise ConfigError(f"{place}: '{text}' is not a date or a package. {advice} {choices}") from None
