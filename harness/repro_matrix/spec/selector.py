"""The one language of `exclude`, `profiles`, `needs` and `when`. Pure.

Before locking, some versions are unknown, so an answer is True, False or None (not yet known).
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from packaging.utils import canonicalize_name
from pydantic import AfterValidator, BeforeValidator, Field

from repro_matrix.agent.names import glob_matches
from repro_matrix.frameworks import builds_of
from repro_matrix.spec.device import Device, DeviceKind
from repro_matrix.spec.document import Many, Model, Text, matching
from repro_matrix.spec.request import classify, python_satisfies, satisfies
from repro_matrix.system.machine import Platform


@dataclass(frozen=True)
class Facts:
    """What a selector is asked about. A version of None is not yet known."""

    environment: str
    python: str | None
    packages: Mapping[str, str | None]
    device: Device
    platform: Platform
    latest: frozenset[str] = frozenset()
    """The packages that were asked for as `latest`."""
    partial: bool = False
    """Whether packages that are not listed may yet turn up, as dependencies."""


def _valid_version(text: str) -> str:
    classify(text)
    return text


Versions = Annotated[Many[Annotated[Text, AfterValidator(_valid_version)]], Field(min_length=1)]
Count = Annotated[
    str, matching(r" *(([<>=!]=|[<>]) *)?\d+ *(, *([<>=!]=|[<>]) *\d+ *)*", "a count: 2, or '>=2'")
]


class DeviceSelector(Model):
    name: str | None = None
    kind: Many[DeviceKind] | None = None
    count: Many[Count] | None = None
    emulated: bool | None = None
    capability: Versions | None = None

    def matches(self, device: Device) -> bool | None:
        return self._is_of_kind(device) and self._has_capability(device)

    def _has_capability(self, device: Device) -> bool | None:
        if self.capability is None:
            return True
        if device.capability is None:  # a real GPU's is known once one is leased
            return None if device.kind == "cuda" and device.is_real_gpu else False
        return any(satisfies(device.capability, classify(text)[1]) for text in self.capability)

    def _is_of_kind(self, device: Device) -> bool:
        return (
            (self.name is None or glob_matches(self.name, device.name))
            and (self.kind is None or device.kind in self.kind)
            and (self.count is None or any(satisfies(str(device.count), classify(c)[1]) for c in self.count))
            and self.emulated in (None, device.emulated)
        )


def _named(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


class Selector(Model):
    environment: Many[str] | None = None
    python: Versions | None = None
    packages: dict[str, Versions] = Field(default_factory=dict)
    device: Many[Annotated[DeviceSelector, BeforeValidator(_named)]] | None = None
    platform: Many[Platform] | None = None

    def matches(self, facts: Facts) -> bool | None:
        return all_of(
            [
                self.environment is None or any(glob_matches(e, facts.environment) for e in self.environment),
                self.python is None or any_of(_python_matches(text, facts) for text in self.python),
                self.device is None or any_of(device.matches(facts.device) for device in self.device),
                self.platform is None or facts.platform in self.platform,
                *(
                    any_of(_package_matches(canonicalize_name(name), text, facts) for text in texts)
                    for name, texts in self.packages.items()
                ),
            ]
        )


Selectors = Annotated[Many[Selector], Field(min_length=1)]


def _python_matches(text: str, facts: Facts) -> bool | None:
    kind, specifier = classify(text)
    if kind == "latest":
        return "python" in facts.latest
    if kind == "exact" and specifier.count(".") < 2:
        specifier += ".*"
    if facts.python is None:
        return None if specifier else True
    return python_satisfies(facts.python, specifier)


def _package_matches(name: str, text: str, facts: Facts) -> bool | None:
    kind, specifier = classify(text)
    present = [build for build in builds_of(name) if build in facts.packages]
    if kind == "latest":
        return any(build in facts.latest for build in present)
    if not present:
        return None if facts.partial else False
    versions = (facts.packages[build] for build in present)
    return not specifier or any_of(None if v is None else satisfies(v, specifier) for v in versions)


def all_of(answers: Iterable[bool | None]) -> bool | None:
    seen = set(answers)
    return False if False in seen else None if None in seen else True


def any_of(answers: Iterable[bool | None]) -> bool | None:
    seen = set(answers)
    return True if True in seen else None if None in seen else False


def any_matches(selectors: Sequence[Selector] | None, facts: Facts) -> bool | None:
    """A list is ORed. No list at all asks for nothing, and so matches."""
    return selectors is None or any_of(selector.matches(facts) for selector in selectors)
