"""From all that a report says of one package to the releases that are worth trying."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import takewhile

from packaging.version import Version

from repro_matrix.environments.index import Index, Release
from repro_matrix.environments.interpreter import pythons_for
from repro_matrix.environments.tags import Target
from repro_matrix.intake.fingerprint import identify, telling
from repro_matrix.intake.guess import ANY, Fact
from repro_matrix.intake.mentions import Mention, Weight
from repro_matrix.intake.tracebacks import Frame
from repro_matrix.spec.request import classify, satisfies
from repro_matrix.spec.selector import Platform


@dataclass(frozen=True)
class Choice:
    fact: Fact
    versions: Sequence[str]
    """The likeliest first. Empty if no index has a release that would do."""
    firm: bool = False


def deciding(mentions: Sequence[Mention]) -> list[Mention]:
    """The weightiest, less those that the report calls healthy beside another that it does not."""
    healthy = {mention.version for mention in mentions if mention.works}
    specific = [mention for mention in mentions if mention.version != ANY]
    failing = [m for m in specific if m.version not in healthy and m.weight < Weight.UNNAMED]
    unhealthy = [m for m in specific if not m.works or m.weight is Weight.LISTED]
    kept = failing or unhealthy
    best = [mention for mention in kept if mention.weight == min(m.weight for m in kept)]
    return sorted(
        {m.version: m for m in best[::-1]}.values(), key=lambda m: (m.version.endswith("*"), best.index(m))
    )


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

    def _existing(self, releases: Sequence[Release]) -> list[Release]:
        finals = [release for release in releases if not release.version.is_prerelease]
        return [r for r in finals if not (self.date and r.date) or r.date <= self.date]

    def _matching(self, name: str, version: str) -> list[Release]:
        """A local build, such as +cu102, is the index's release of that number unless an index has it."""
        releases = self.index.releases(name)
        kind, specifier = classify(version)
        if kind != "exact":
            matches = [release for release in releases if satisfies(str(release.version), specifier)]
            return self._existing(matches) or [r for r in matches if not r.version.is_prerelease][:1]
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
        real = [(mention, found) for mention in said if (found := self._matching(name, mention.version))]
        if real:
            return self._stated(name, real, frames, needed)
        # A bare number after a name may be anything, unless it looks like a version.
        if (
            said
            and (needed or frames)
            and (
                said[0].weight is Weight.LISTED or said[0].version.count(".") > 1 > said[0].version.count("*")
            )
        ):
            return self._gone(name, said[0], "is not on the index")
        if inferred := self._from_lines(name, frames, self._existing(self.index.releases(name))):
            return inferred
        return self._unstated(name, mentions) if needed else None

    def _gone(self, name: str, mention: Mention, why: str) -> Choice:
        nearest = self._nearest(name, mention.version)
        instead = str(nearest.version) if nearest else None
        evidence = f"{mention.evidence}; it {why}" + ", and this is the nearest that will do" * bool(instead)
        return Choice(Fact(name, mention.version, "stated", evidence, instead), [instead] if instead else [])

    def _stated(
        self, name: str, real: Sequence[tuple[Mention, list[Release]]], frames: Sequence[Frame], needed: bool
    ) -> Choice | None:
        mention, matches = real[0]
        usable = self._installable(matches)
        if not usable:
            on = f"Python 3.{self.minor} on " if self.minor else ""
            return self._gone(name, mention, f"has no build for {on}{self.platform}") if needed else None
        is_exact = classify(mention.version)[0] == "exact"
        fitting = identify(usable, telling(frames), self.index) if len(usable) > 1 and telling(frames) else []
        usable = fitting or usable
        unyanked = [release for release in usable if not release.yanked] or usable
        others = [release for _, found in real[1:] for release in self._installable(found)[-1:]]
        ends = [unyanked[-1], *others, usable[-1], *(usable[:1] if needed or frames else ())]
        versions = list(dict.fromkeys(str(release.version) for release in ends))
        if len(real) > 1 and mention.weight is not Weight.LISTED and telling(frames):
            fitting = identify(sorted(ends, key=lambda r: r.version), telling(frames), self.index)
            versions.sort(key=lambda version: all(str(release.version) != version for release in fitting))
            mention = next(m for m, found in real if any(str(r.version) == versions[0] for r in found))
        same = is_exact and Version(mention.version) == Version(versions[0])
        evidence = mention.evidence + "; the index has no such build" * (is_exact and not same)
        fact = Fact(name, mention.version, "stated", evidence, None if same else versions[0])
        return Choice(fact, versions, firm=is_exact and mention.weight <= Weight.PROSE)

    def _from_lines(self, name: str, frames: Sequence[Frame], releases: Sequence[Release]) -> Choice | None:
        fitting = (
            identify(self._installable(releases), telling(frames), self.index) if telling(frames) else []
        )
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
        then = self._installable(self._existing(self.index.releases(name)))
        fact = Fact(name, wanted, "assumed", "whichever the date and the other packages give")
        choice = Choice(fact, [wanted])
        # It may have been yanked for this very bug, and a resolver would now pass it over.
        return (
            replace(choice, versions=[wanted, str(then[-1].version)]) if then and then[-1].yanked else choice
        )
