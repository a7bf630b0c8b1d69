"""Asks uv for a solution, and adjusts the question where the past defeats a plain cutoff."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from packaging.version import Version

from repro_matrix.errors import BrokenError, ConfigError, UnavailableError
from repro_matrix.packages.addressed import Addressed
from repro_matrix.packages.index import File, Release
from repro_matrix.packages.lockfile import Package
from repro_matrix.packages.sources import Sources
from repro_matrix.packages.tags import Target, has_linux_wheels
from repro_matrix.packages.uv import Problem, Refusal, Resolved, Uv

MAX_ATTEMPTS = 60
FIRST_DELAY = timedelta(days=2)


@dataclass
class Solver:
    uv: Uv
    sources: Sources
    target: Target
    numpy: str
    """The requirement that sources are compiled against."""
    _unreadable: set[tuple[str, str]] = field(default_factory=set)

    def solve(
        self, problem: Problem, provided: Mapping[str, str], addressed: Sequence[Addressed] = ()
    ) -> dict[str, Package]:
        """`provided` is already installed: it must be respected, and is left out. Raises ConfigError."""
        problem.constraints += [
            f"{name} @ {self._stand_in(name, version)}" for name, version in provided.items()
        ]
        built = {each.request.name: each.package for each in addressed}
        for each in addressed:
            stand_in = self._stand_in(each.request.name, each.package.version, each.fields)
            problem.constraints.append(f"{each.request.name} @ {stand_in}")
        for _ in range(MAX_ATTEMPTS):
            answer = self.uv.compile(problem, self.target)
            if isinstance(answer, Refusal):
                self._recover(problem, answer)
                continue
            answer = {
                name: resolved for name, resolved in sorted(answer.items()) if name not in {*provided, *built}
            }
            moved = [self._adjust(problem, name, resolved) for name, resolved in answer.items()]
            if not any(moved):
                self._report_doubts(problem, answer)
                packages = {name: self._package(name, resolved) for name, resolved in answer.items()}
                return dict(sorted((packages | built).items()))
        raise BrokenError(f"found no solution in {MAX_ATTEMPTS} attempts. Pin more packages, or set as_of.")

    def _stand_in(self, name: str, version: str, fields: Sequence[str] = ()) -> str:
        """An empty wheel with these lines of metadata, since the index may not have this version."""
        stem = f"{name.replace('-', '_')}-{version}"
        self.uv.builder.put({f"provided/{stem}-py3-none-any.whl": _empty_wheel(stem, name, version, fields)})
        return f"./provided/{stem}-py3-none-any.whl"

    def _recover(self, problem: Problem, refusal: Refusal) -> None:
        self._unreadable.update(refusal.unreadable)
        if opaque := [
            key for key in (*refusal.unreadable, *refusal.unbuildable) if key not in problem.metadata
        ]:
            problem.metadata[opaque[0]] = self.sources.requirements(
                self.uv, self._files(*opaque[0])[0], self.numpy
            )
        elif not refusal.unsolvable:
            raise BrokenError("could not resolve:\n" + "\n".join(refusal.text.strip().splitlines()[-20:]))
        elif refusal.undated:
            raise ConfigError(
                "the default index lists no upload times. Use one that does, or set `as_of: now`."
            )
        elif not (
            self._allow_yanked(problem, refusal.yanked) or self._allow_later(problem, refusal.too_young)
        ):
            self.uv.index.releases(
                "pip"
            )  # raises if an index refuses the login, which uv takes for "not here"
            if refusal.lacks_platform:
                raise UnavailableError(
                    f"no build for {self.target.platform}: {refusal.reason}", packages=refusal.packages
                )
            raise ConfigError(refusal.reason, packages=refusal.packages)

    def _releases_then(self, problem: Problem, name: str) -> list[Release]:
        """The final releases that had been uploaded by the package's cutoff, oldest first."""
        cutoff = problem.own_cutoffs.get(name, problem.cutoff)
        finals = [release for release in self.uv.index.releases(name) if not release.version.is_prerelease]
        return [release for release in finals if not (cutoff and release.date and release.date > cutoff)]

    def _fits(self, problem: Problem, name: str, version: Version) -> bool:
        """Whether nothing speaks against this release. uv takes a yanked one if it is named exactly."""
        held = replace(problem, constraints=[*problem.constraints, f"{name}=={version}"])
        answer = self.uv.compile(held, self.target)
        return not (isinstance(answer, Refusal) and name in answer.packages)

    def _allow_yanked(self, problem: Problem, names: list[str]) -> bool:
        """If only a yanked release of the time fits, it is what people had."""
        for name in dict.fromkeys(names):
            for release in reversed(self._releases_then(problem, name)):
                pin = f"{name}=={release.version}"
                if (
                    release.yanked
                    and pin not in problem.constraints
                    and self._fits(problem, name, release.version)
                ):
                    problem.constraints.append(pin)
                    return True
        return False

    def _report_doubts(self, problem: Problem, answer: Mapping[str, Resolved]) -> None:
        """Say where the indexes do not tell what was current at the date."""
        if not problem.cutoff:
            return
        names = [name for name in answer if name not in problem.own_cutoffs]
        note, place = self.uv.source.store.monitor.note, self.uv.environment.id
        self.uv.index.list_ahead(names)
        for name in names:
            version, then = Version(answer[name].version), self._releases_then(problem, name)
            if any(release.version == version and not release.date for release in then):
                note(f"{place}: no index dates {name} {version}, so it may be newer than the date. Pin it.")
            elif (
                then
                and then[-1].yanked
                and (last := then[-1].version) > version
                and self._fits(problem, name, last)
            ):
                note(
                    f"{place}: {name} {last} was the newest at the date, but is yanked, and no index says "
                    f"since when. The lock has {version}. Pin {name} to choose."
                )

    def _allow_later(self, problem: Problem, names: list[str]) -> bool:
        """A dependency that did not exist yet gets a later cutoff of its own, by growing steps."""
        movable = [name for name in names if problem.own_cutoffs.get(name, problem.cutoff)]
        for name in movable:
            assert problem.cutoff
            current = problem.own_cutoffs.get(name) or problem.cutoff
            dates = [r.date for r in self.uv.index.releases(name) if r.date and r.date > current]
            later = max(min(dates, default=current) + FIRST_DELAY, current + (current - problem.cutoff) / 2)
            problem.own_cutoffs[name] = later if dates and later < datetime.now(UTC) else None
        return bool(movable)

    def _adjust(self, problem: Problem, name: str, resolved: Resolved) -> bool:
        """Correct what uv's cutoff got wrong for one package. True if it must be asked again."""
        cutoff = problem.own_cutoffs.get(name, problem.cutoff)
        if cutoff is None or (resolved.wheel_hashes and not self.uv.index.addresses.extra):
            return False
        releases = self.uv.index.releases(name)
        version = Version(resolved.version)
        files = self.uv.index.files(name, resolved.version)
        if any(r.version == version and r.date and r.date > cutoff for r in releases):
            # It came from an extra index, which uv does not filter.
            ranks = {r.rank for r in releases if r.version.public == version.public}
            # Unless another index has this release too, a package of the same name there is not this one.
            then = [r.version.public for r in releases if r.rank in ranks and r.date and r.date <= cutoff]
            return bool(then) and self._try_cap(problem, name, f"{name}<={then[-1]}")
        if name not in problem.own_cutoffs and has_linux_wheels(files) and not self.target.wheels(files):
            # Compiled code that predates this Python or processor seldom builds; its users had to upgrade.
            newer = (r for r in releases if r.version > version and not (r.version.is_prerelease or r.yanked))
            first = next((wheels for r in newer if (wheels := self.target.wheels(r.files))), None)
            if first and first[0].upload_time:
                problem.own_cutoffs[name] = first[0].upload_time + timedelta(seconds=1)
                return True
        return False

    def _try_cap(self, problem: Problem, name: str, cap: str) -> bool:
        problem.constraints.append(cap)
        problem.own_cutoffs.setdefault(name, problem.cutoff)
        if cap in problem.constraints[:-1] or isinstance(self.uv.compile(problem, self.target), Refusal):
            problem.constraints.pop()
            problem.own_cutoffs[name] = None  # something needs the later release
        return True

    def _files(self, name: str, version: str) -> list[File]:
        """From the first index with any: the wheels that fit, whenever uploaded, or else the source."""
        for release in self.uv.index.releases(name):
            if release.version == Version(version):
                if wheels := self.target.wheels(release.files):
                    return wheels
                if release.source:
                    return [release.source]
        raise UnavailableError(f"no build of {name} {version} for {self.target.platform}", packages=[name])

    def _require_first_index(self, name: str, resolved: Resolved) -> None:
        """uv passes over an index that turns it away, and takes the same name from the next."""
        listed = {file.digests.get("sha256") for file in self._files(name, resolved.version)}
        if None not in listed and listed.isdisjoint(resolved.wheel_hashes):
            raise BrokenError(
                f"uv did not take {name} {resolved.version} from the first index that has it. "
                "Check that index's address and credentials, and run again."
            )

    def _package(self, name: str, resolved: Resolved) -> Package:
        loose = (name, resolved.version) in self._unreadable
        if resolved.wheel_hashes and not loose:
            if self.uv.index.addresses.extra:
                self._require_first_index(name, resolved)
            return Package(version=resolved.version, sha256=sorted(set(resolved.wheel_hashes)))
        files = self._files(name, resolved.version)
        hashes = sorted({self._hash(file) for file in (files[:1] if loose else files)})
        if loose:
            return Package(version=resolved.version, sha256=hashes, via="pip")
        return Package(
            version=resolved.version,
            sha256=hashes,
            via="source" if files[0].package_type == "sdist" else None,
        )

    def _hash(self, file: File) -> str:
        if "sha256" in file.digests:
            return file.digests["sha256"]
        with self.uv.source.store.scratch() as scratch:
            return self.uv.index.download(file, scratch)[1]


def _empty_wheel(stem: str, name: str, version: str, fields: Sequence[str]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as wheel:
        metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *fields, ""]
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(metadata))
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return content.getvalue()
