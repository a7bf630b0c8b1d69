"""From all that a report says of one package to the releases that are worth trying."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice, takewhile

from more_itertools import unique_everseen
from packaging.version import Version

from repro_matrix.issue.text.fingerprint import identify
from repro_matrix.issue.text.guess import ANY, Fact
from repro_matrix.issue.text.mentions import Mention, Weight, is_long, is_newer, overlap
from repro_matrix.issue.text.names import WELL_KNOWN
from repro_matrix.issue.text.tracebacks import Frame
from repro_matrix.packages.index import Index, Release
from repro_matrix.packages.interpreter import pythons_for
from repro_matrix.packages.tags import Target, has_linux_wheels
from repro_matrix.spec.request import classify, satisfies
from repro_matrix.system.machine import Platform

MAX_VERSIONS = 20
"""Of one package."""


@dataclass(frozen=True)
class Choice:
    fact: Fact
    versions: Sequence[str]
    """The likeliest first. Empty if no index has a release that would do."""
    firm: bool = False
    other_python: bool = False
    """The stated release has wheels, but none for the stated Python."""

    @property
    def reporters(self) -> str:
        """The reporter's version, as nearly as it is known, whether or not it can be had."""
        value, instead = self.fact.value, self.fact.instead
        kind, specifier = classify(value)
        return instead if instead and kind != "exact" and satisfies(instead, specifier) else value


def deciding(mentions: Sequence[Mention]) -> list[Mention]:
    """The weightiest, less those that the report calls healthy beside another that it does not.

    A list may be from before an upgrade, so a newer version that the reporter runs or sees fail counts too.
    """
    healthy = {mention.version for mention in mentions if mention.works}
    specific = [mention for mention in mentions if mention.version != ANY]
    failing = [m for m in specific if m.version not in healthy and m.weight < Weight.UNNAMED]
    unhealthy = [m for m in specific if not m.works or m.weight is Weight.LISTED]
    kept = failing or unhealthy
    weight = min((mention.weight for mention in kept), default=None)
    best = _distinct(mention for mention in kept if mention.weight == weight)
    chosen = sorted(best, key=lambda m: (m.version.endswith("*"), not m.current, not m.fails, m.past))
    if weight is not Weight.LISTED:
        return sorted(chosen, key=lambda m: not m.current or _is_said_more_exactly(m, best))
    spoken = _distinct(m for m in kept if m.weight is Weight.PROSE and (m.current or m.fails))
    newer = [m for m in spoken if all(is_newer(m.version, listed.version) for listed in best)]
    return [*(m for m in newer if m.current), *chosen, *(m for m in newer if not m.current)]


def _distinct(mentions: Iterable[Mention]) -> list[Mention]:
    return list(islice(unique_everseen(mentions, lambda mention: mention.version), MAX_VERSIONS))


def _is_said_more_exactly(mention: Mention, others: Sequence[Mention]) -> bool:
    exact = (other.version for other in others if not other.version.endswith("*"))
    return mention.version.endswith("*") and any(overlap(mention.version, version) for version in exact)


def _is_certain(mention: Mention) -> bool:
    """A short number after a name in a sentence may be anything."""
    return mention.weight is Weight.LISTED or (is_long(mention.version) and mention.weight < Weight.UNNAMED)


@dataclass(frozen=True)
class Chooser:
    index: Index
    platform: Platform
    minor: int | None
    """Of the Python that will run."""
    date: datetime | None

    def _installable(self, releases: Sequence[Release]) -> list[Release]:
        """Wheels are preferred to a source that predates the Python."""
        if self.minor is None:
            return [release for release in releases if pythons_for(release, self.platform)]
        target = Target(self.minor, self.platform)
        fitting = [release for release in releases if self.minor in pythons_for(release, self.platform)]
        return [release for release in fitting if target.wheels(release.files)] or fitting

    def _would_compile(self, name: str, release: Release) -> bool:
        """Whether it is one of the large packages, which nobody builds, and lacks a wheel for this Python."""
        assert self.minor
        lacks_one = has_linux_wheels(release.files) and not Target(self.minor, self.platform).wheels(
            release.files
        )
        return lacks_one and name in WELL_KNOWN

    def existing(self, releases: Sequence[Release]) -> list[Release]:
        """The final releases that were out on the report's date."""
        finals = [release for release in releases if not release.version.is_prerelease]
        return [r for r in finals if not (self.date and r.date) or r.date <= self.date]

    def matching(self, name: str, mention: Mention) -> list[Release]:
        """A local build, such as +cu102, is the index's release of that number unless an index has it."""
        releases, version = self.index.releases(name), mention.version
        kind, specifier = classify(version)
        if kind != "exact":
            matches = [release for release in releases if satisfies(str(release.version), specifier)]
            later = [release for release in matches if not release.version.is_prerelease][:1]
            return self.existing(matches) or (later if version.count(".") > 1 else [])
        wanted = Version(version)
        for equal in (wanted, Version(wanted.public)):
            if found := [release for release in releases if release.version == equal]:
                return found[:1]
        return [release for release in releases if release.version.base_version == version][-1:]

    def _nearest(self, name: str, version: str) -> Release | None:
        """In the same series if there is one; else the first after it, or the last before."""
        wanted = Version(re.sub(r"^\D*|\.\*.*|,.*", "", version))
        usable = self._installable([r for r in self.index.releases(name) if not r.version.is_prerelease])

        def shared(release: Release) -> int:
            pairs = zip(release.version.release, wanted.release[:2], strict=False)
            return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

        closest = [release for release in usable if shared(release) == max(map(shared, usable))]
        later = [release for release in closest if release.version >= wanted]
        return next(iter(later or closest[::-1]), None)

    def choose(
        self, name: str, mentions: Sequence[Mention], frames: Sequence[Frame], needed: bool
    ) -> Choice | None:
        """None where nothing is known, or where what was taken for a package is none."""
        if not self.index.releases(name):
            return None
        said = deciding(mentions)
        real = [(mention, found) for mention in said if (found := self.matching(name, mention))]
        anywhere = replace(self, minor=None)
        if usable := [(mention, found) for mention, found in real if anywhere._installable(found)]:
            return self._stated(name, usable, frames, needed)
        if said and (needed or frames) and _is_certain(said[0]):
            return self._gone(
                name, said[0], f"has no build for {self.platform}" if real else "is not on the index"
            )
        if inferred := self._from_lines(name, frames, self.existing(self.index.releases(name))):
            return inferred
        return self._unstated(name, mentions) if needed else None

    def _gone(self, name: str, mention: Mention, why: str) -> Choice:
        nearest = self._nearest(name, mention.version)
        instead = str(nearest.version) if nearest else None
        evidence = f"{mention.evidence}; it {why}" + ", and this is the nearest that will do" * bool(instead)
        return Choice(Fact(name, mention.version, "stated", evidence, instead), [instead] if instead else [])

    def _stated(
        self, name: str, real: Sequence[tuple[Mention, list[Release]]], frames: Sequence[Frame], needed: bool
    ) -> Choice:
        mention, matches = real[0]
        usable = self._installable(matches)
        central = needed or bool(frames)
        if not usable or (self.minor and central and self._would_compile(name, usable[-1])):
            # A version counts for more than a Python, which may be conda's or another system's.
            choice = replace(self, minor=None)._stated(name, real, frames, needed)
            matters = central or name in WELL_KNOWN
            return replace(choice, other_python=True) if matters else replace(choice, versions=[])
        fitting = identify(usable, frames, self.index) if len(usable) > 1 else []
        usable = fitting or usable
        unyanked = [release for release in usable if not release.yanked] or usable
        others = [release for _, found in real[1:] for release in self._installable(found)[-1:]]
        ends = [unyanked[-1], *others, usable[-1], *(usable[:1] if needed or frames else ())]
        versions = list(dict.fromkeys(str(release.version) for release in ends))
        if len(real) > 1 and mention.weight is not Weight.LISTED:
            fitting = identify(sorted(ends, key=lambda release: release.version), frames, self.index)
            versions.sort(key=lambda version: all(str(release.version) != version for release in fitting))
            mention = next(m for m, found in real if any(str(r.version) == versions[0] for r in found))
        is_exact = classify(mention.version)[0] == "exact"
        same = is_exact and Version(mention.version) == Version(versions[0])
        evidence = mention.evidence + "; the index has no such build" * (is_exact and not same)
        fact = Fact(name, mention.version, "stated", evidence, None if same else versions[0])
        return Choice(fact, versions, firm=is_exact and mention.weight <= Weight.PROSE)

    def _from_lines(self, name: str, frames: Sequence[Frame], releases: Sequence[Release]) -> Choice | None:
        fitting = identify(self._installable(releases), frames, self.index) if frames else []
        if not fitting:
            return None
        newest = ([release for release in fitting if not release.yanked] or fitting)[-1]
        versions = list(dict.fromkeys(str(release.version) for release in (newest, fitting[-1], fitting[0])))
        span = " to ".join(dict.fromkeys(str(release.version) for release in (fitting[0], fitting[-1])))
        return Choice(
            Fact(name, versions[0], "inferred", f"the traceback's line numbers fit {span}"), versions
        )

    def _unstated(self, name: str, mentions: Sequence[Mention]) -> Choice:
        healthy = [m.version for m in mentions if m.works and classify(m.version)[0] in ("exact", "series")]
        wanted = ",".join(f"!={version}" for version in dict.fromkeys(healthy)) or ANY
        then = self._installable(self.existing(self.index.releases(name)))
        fact = Fact(name, wanted, "assumed", "whichever the date and the other packages give")
        # It may have been yanked for this very bug, and a resolver would now pass it over.
        return Choice(fact, [wanted, *(str(release.version) for release in then[-1:] if release.yanked)])
