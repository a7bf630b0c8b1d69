"""The packages of an environment that come from git, a URL or a path, with those that they need from one.

Each is built before anything is resolved. uv is then shown only its metadata, with no address in it, so
uv never fetches from one.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from email.message import Message
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from repro_matrix.errors import BrokenError, UnavailableError
from repro_matrix.packages.addressed_wheels import AddressedWheels, Recipe, metadata_of
from repro_matrix.packages.fetching import Fetcher
from repro_matrix.packages.lockfile import Lock, Package
from repro_matrix.packages.tags import Target
from repro_matrix.spec.address import Chooser
from repro_matrix.spec.cell import Environment
from repro_matrix.spec.request import Request, addressed_line
from repro_matrix.store.store import content_key


@dataclass(frozen=True)
class Addressed:
    """One such package, built."""

    request: Request
    package: Package
    metadata: Message

    @property
    def requirements(self) -> list[Requirement]:
        return [Requirement(line) for line in self.metadata.get_all("Requires-Dist", [])]

    @property
    def fields(self) -> list[str]:
        """The metadata that resolving needs. A requirement from an address keeps only its name."""
        names = ("Requires-Python", "Provides-Extra")
        fields = [f"{name}: {value}" for name in names for value in self.metadata.get_all(name, [])]
        for requirement in self.requirements:
            requirement.url = None
            fields.append(f"Requires-Dist: {requirement}")
        return fields


@dataclass
class Gatherer:
    wheels: AddressedWheels
    fetcher: Fetcher
    target: Target
    markers: Mapping[str, str]
    found: dict[str, Addressed] = field(default_factory=dict)

    def gather(self, requests: Sequence[Request], taken: Collection[str]) -> dict[str, Addressed]:
        """Of two with one name the earlier stands. `taken` are the names that the user has from elsewhere."""
        waiting, seen = list(requests), set()
        for request in waiting:
            if request in seen or request.name in taken:
                continue
            seen.add(request)
            if earlier := self.found.get(request.name):
                extras = tuple(sorted({*earlier.request.extras, *request.extras}))
                each = replace(earlier, request=replace(earlier.request, extras=extras))
            else:
                each = self._built(request)
            if each.request.name not in taken and (earlier or each.request.name not in self.found):
                self.found[each.request.name] = each
                waiting += self._needed_by(each)
        return self.found

    def _built(self, request: Request) -> Addressed:
        address, fetched = request.address, self.fetcher.fetch(request)
        assert address
        commit, tagged = (fetched.checkout.commit, fetched.checkout.tagged) if fetched.checkout else ("", "")
        title = f"{request.name or address.filename} at {commit[:10]}" if commit else str(request).strip()
        subdirectory = "" if fetched.checkout and not commit else address.subdirectory
        recipe = Recipe(title, request.name, fetched.archive, subdirectory, tagged)
        wheel = self.wheels.wheel(recipe)
        try:
            metadata = metadata_of(wheel)
            name, version = canonicalize_name(metadata["Name"] or ""), str(Version(metadata["Version"] or ""))
            package = Package(
                version=version,
                sha256=[fetched.sha256],
                via=address.kind,
                origin=address.key,
                metadata=_requirements_key(metadata) if address.kind == "path" else None,
                commit=commit or None,
                subdirectory=subdirectory or None,
            )
            built = Addressed(replace(request, name=name), package, metadata)
            built.requirements  # noqa: B018 (raises if one is not valid)
        except ValueError as error:
            message = f"{request.place}: {title} is not a valid wheel: {error}. Name another commit or file."
            raise BrokenError(message, packages=[request.name]) from error
        if request.name not in ("", name):
            raise request.error(f"that address holds {name}, and not {request.name}. Correct one of them.")
        if wheel == fetched.archive and not self.target.takes(wheel.name):
            where = f"Python 3.{self.target.minor} on {self.target.platform}"
            raise UnavailableError(f"the wheel of {name} {version} is not for {where}", packages=[name])
        self.wheels.keep_as_locked(wheel, recipe, version)
        return built

    def _needed_by(self, each: Addressed) -> list[Request]:
        """What it requires from addresses of its own choosing."""
        needed, address = [], each.request.address
        chooser: Chooser = "local" if address and address.path else "remote"
        for requirement in (r for r in each.requirements if r.url):
            marker, extras = requirement.marker, ("", *each.request.extras)
            if not marker or any(marker.evaluate({**self.markers, "extra": extra}) for extra in extras):
                requirement.marker = None
                place = f"{each.request.place}: {each.request.name} requires {requirement.name}"
                needed.append(replace(addressed_line(str(requirement), place, Path()), chooser=chooser))
        return needed


def _requirements_key(metadata: Message) -> str:
    names = ("Version", "Requires-Python", "Provides-Extra", "Requires-Dist")
    return content_key([sorted(metadata.get_all(name, [])) for name in names])


def requests_at(environment: Environment, lock: Lock) -> tuple[Request, ...]:
    """The environment's own requests from addresses, with each repository at its locked commit."""
    commits = lock.package_commits
    return tuple(
        replace(request, address=replace(request.address, rev=commits.get(request.name, request.address.rev)))
        for request in environment.packages
        if request.address
    )
