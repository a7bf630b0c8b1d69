"""`repro bisect`: the releases or the commits between which a check broke, or was fixed."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from repro_matrix.errors import ConfigError
from repro_matrix.frameworks import family_of
from repro_matrix.projects.git import Repository
from repro_matrix.search import ends
from repro_matrix.search.at_commit import AsPackage, package_name, place_in
from repro_matrix.search.bisector import Bisector
from repro_matrix.search.confirm import Side, confirm
from repro_matrix.search.criterion import Learner
from repro_matrix.search.outcome import Bisection
from repro_matrix.search.output import RUNS, printing_case, search_output
from repro_matrix.search.probes import Prober
from repro_matrix.search.releases import ReleaseAxis, read_releases
from repro_matrix.session import Session
from repro_matrix.spec.adhoc import Adhoc
from repro_matrix.spec.case import Case
from repro_matrix.spec.cell import Cell, Environment
from repro_matrix.spec.request import Request, line_request
from repro_matrix.spec.selection import Filters, select_cases, select_cells
from repro_matrix.spec.target import cases_at
from repro_matrix.system.machine import Platform
from repro_matrix.system.threads import in_parallel
from repro_matrix.workflows.bisect_commits import CommitBisect, commit_named, held_cases, open_repo
from repro_matrix.workflows.options import Options


@dataclass(frozen=True)
class BisectOptions:
    package: str | None
    good: str | None = None
    bad: str | None = None
    scan: bool = False
    pre: bool = False
    matches: Sequence[str] = ()
    repeat: int = 1
    output: bool = False
    repository: str | None = None


def bisect(target: Path, asked: BisectOptions, adhoc: Adhoc, filters: Filters, options: Options) -> Bisection:
    _check_flags(asked)
    cases = adhoc.with_timeout(select_cases(cases_at(target, "repro bisect"), filters))
    if asked.output:
        cases, asked = [printing_case(cases, filters.checks)], replace(asked, repeat=max(asked.repeat, RUNS))
    with options.session() as session:
        session.require_installs("bisect releases" if asked.package else "bisect commits")
        cells = select_cells(adhoc.matrix(), filters, session.require_platform()).cells

        def run(_: None) -> Bisection:
            repository = None if asked.repository is None else open_repo(asked.repository, session.store)
            held = held_cases(cases, repository) if repository else cases
            job = _Job(target, asked, adhoc, filters, session, held, cells, options.workers)
            return (
                job.commits(repository) if repository and asked.package is None else job.releases(repository)
            )

        return in_parallel(run, [None], 1, options.monitor)[0]


@dataclass(frozen=True)
class _Job:
    target: Path
    asked: BisectOptions
    adhoc: Adhoc
    filters: Filters
    session: Session
    cases: Sequence[Case]
    cells: Sequence[Cell]
    jobs: int

    def _prober(self, cell: Cell) -> Prober:
        self.session.backend.require_device(cell.device)
        return Prober(
            self.session, cell.device, self.cases, self.filters.checks, self.asked.repeat, self.jobs
        )

    def releases(self, repository: Repository | None) -> Bisection:
        """With a repository, it goes on to the commits."""
        asked, session = self.asked, self.session
        subject = _subject(asked.package or "", self.adhoc, self.cells)
        if repository and subject.name == "python":
            raise subject.error("Python is not built from its commits. Drop --repo.")
        cell = _one_cell(self.cells, subject.name, self.cases, session.platform)
        prober = self._prober(cell)
        start = Adhoc(python="auto" if subject.name == "python" else None).over(cell.environment)

        def environment_of(version: str) -> Environment:
            return replace(_pinned(Adhoc(), subject, version).over(start), axes=(subject.name,))

        def replay(side: Side) -> str:
            return self._replay(cell, side, _pinned(self.adhoc, subject, side.release.version))

        given = [end for end in (asked.good, asked.bad) if end]
        with session.monitor.step(f"list the releases of {subject.name}"):
            axis = read_releases(subject, start, given, asked.pre, session, environment_of)
        found = self._among(axis, prober, replay)
        if not repository:
            return found
        search = self._commit_search(subject.name, repository, cell, subject.extras)
        return replace(found, commits=[search.within(found, finding, subject) for finding in found.findings])

    def _among(self, axis: ReleaseAxis, prober: Prober, replay: Callable[[Side], str]) -> Bisection:
        asked, output = self.asked, None
        good, bad = _positions(axis, asked)
        if asked.output and bad is not None:
            output = search_output(axis, prober, good, bad, scan=asked.scan)
            bisector, refusal = output.bisector, output.refusal
        else:
            bisector = Bisector(axis, prober, Learner(self.cases, asked.matches))
            hints = _hints(axis, self.cells)
            refusal = (
                ends.scan(bisector, good, bad) if asked.scan else ends.search(bisector, good, bad, hints)
            )
        findings = [] if refusal else [confirm(bisector, boundary) for boundary in bisector.boundaries]
        example = bisector.criterion.example if bisector.criterion else None
        example = findings[0].bad.judgement.seen if findings and not output else example
        return Bisection(axis.name, str(self.target), example, findings, refusal, bisector, replay, output)

    def commits(self, repository: Repository) -> Bisection:
        asked = self.asked
        good = commit_named(repository, asked.good, "--good") if asked.good else None
        bad = commit_named(repository, asked.bad or "HEAD", "--bad")
        name = package_name(repository, bad)
        if name in _held(self.adhoc):
            raise ConfigError(f"--repo: it holds {name}, which --with would hold still. Drop that.")
        cell = _one_cell(self.cells, name, self.cases, self.session.platform)
        place = place_in(cell.environment, repository.source, name)
        search = self._commit_search(place.name if isinstance(place, AsPackage) else name, repository, cell)
        return search.between(
            good, bad, place.request, None if asked.output else Learner(self.cases, asked.matches)
        )

    def _commit_search(
        self, name: str, repository: Repository, cell: Cell, extras: Sequence[str] = ()
    ) -> CommitBisect:
        def replay(side: Side) -> str:
            project, start = side.lock.project, cell.environment
            own = name if name in side.lock.packages else project and project.name
            is_project = bool(start.project or start.repositories) and not (
                project and name in side.lock.packages
            )
            if not own or is_project:  # `repro try` can add a package, but cannot change the project
                return ""
            source = repository.source
            address = source.path.as_uri() if source.path else source.public_address
            line = f"{_with_extras(own, extras)} @ git+{address}@{side.release.version}"
            return self._replay(
                cell, side, replace(self.adhoc, requirements=[*self.adhoc.requirements, line])
            )

        return CommitBisect(name, str(self.target), repository, self._prober(cell), replay)

    def _replay(self, cell: Cell, side: Side, adhoc: Adhoc) -> str:
        """`adhoc` names that side's release or commit."""
        as_of = side.trial.environment.as_of
        flags = replace(
            adhoc,
            python=adhoc.python or f"3.{side.lock.minor}",
            as_of=adhoc.as_of if as_of == cell.environment.as_of else as_of,
            devices=[cell.device.name] if adhoc.environment or cell.device.name != "cpu" else [],
        )
        words = ["repro", "try", str(self.target), *flags.flags]
        for flag, globs in (("--case", self.filters.cases), ("--check", self.filters.checks)):
            words += [word for glob in globs for word in (flag, glob)]
        return shlex.join(words)


def _check_output_flags(asked: BisectOptions) -> None:
    if not asked.bad:
        raise ConfigError("--output needs --bad, the release that prints the wrong thing. Add it.")
    if asked.matches:
        raise ConfigError("--match chooses a failure, and --output compares runs that do not fail. Drop one.")


def _check_flags(asked: BisectOptions) -> None:
    if asked.package is None and asked.repository is None:
        raise ConfigError("say what to search: a package's releases with --package, or commits with --repo.")
    if asked.package is None and (asked.scan or asked.pre):
        raise ConfigError("--scan and --pre choose among releases. Add --package, or drop them.")
    if asked.package is None and asked.output and not (asked.good and asked.bad):
        raise ConfigError("--output compares two commits. Give both --good and --bad.")
    if asked.output:
        _check_output_flags(asked)


def _positions(axis: ReleaseAxis, asked: BisectOptions) -> tuple[int | None, int | None]:
    """Those of the good and the bad end."""
    good = axis.position_of(asked.good, "--good") if asked.good else None
    bad = axis.position_of(asked.bad, "--bad") if asked.bad else None
    if good is not None and good == bad:
        raise ConfigError(f"--good and --bad both name {axis.label(good)}. Change one, or leave one out.")
    return good, bad


def _held(adhoc: Adhoc) -> list[str]:
    """What the flags hold still."""
    names = [line_request(line, "--with", adhoc.file).name for line in adhoc.requirements]
    return [*names, "python"] if adhoc.python else names


def _with_extras(name: str, extras: Sequence[str]) -> str:
    return f"{name}[{','.join(extras)}]" if extras else name


def _subject(text: str, adhoc: Adhoc, cells: Sequence[Cell]) -> Request:
    """Under the environment's own name for it: `torch` may be conda's `pytorch`."""
    subject = line_request(text, f"--package {text}")
    if subject.kind in ("exact", "latest") or subject.marker:
        raise subject.error("name the package alone, or with a range to search. Ends go in --good and --bad.")
    held = _held(adhoc)
    if subject.name in held:
        flag = "--python" if subject.name == "python" else "--with"
        raise subject.error(
            f"{flag} would hold it still. Drop that; to bound the search, write '{subject.name}>=X'."
        )
    requests = sorted(cells[0].environment.requests, key=lambda request: request.name != subject.name)
    own = next(
        (r for r in requests if family_of(r.name) == family_of(subject.name) and r.name not in held), subject
    )
    return replace(subject, name=own.name, extras=subject.extras or own.extras)


def _pinned(adhoc: Adhoc, subject: Request, version: str) -> Adhoc:
    if subject.name == "python":
        return replace(adhoc, python=version)
    line = f"{_with_extras(subject.name, subject.extras)}=={version}"
    return replace(adhoc, requirements=[*adhoc.requirements, line])


def _one_cell(cells: Sequence[Cell], package: str, cases: Sequence[Case], platform: Platform) -> Cell:
    """Cells that differ only in the package's own version count as one."""
    distinct: dict[object, Cell] = {}
    for cell in cells:
        facts = cell.typed_facts(platform)
        facts = replace(facts, packages={**facts.packages, package: None}, partial=True)
        if any(case.applies(facts) is not False for case in cases):
            others = (r for r in (cell.environment.python, *cell.environment.requests) if r.name != package)
            distinct.setdefault((*others, cell.device), cell)
    if not distinct:
        raise ConfigError(
            "the case's `needs` rule out this environment or device. Change --with or --device."
        )
    if len(distinct) > 1:
        listed = "".join(f"\n  {cell.id}" for cell in list(distinct.values())[:20])
        raise ConfigError(
            f"a bisect needs one cell, and these match. Choose with --device or --cell:{listed}"
        )
    return next(iter(distinct.values()))


def _hints(axis: ReleaseAxis, cells: Sequence[Cell]) -> list[int]:
    """The newest and the oldest release that the matrix names."""
    requests = [r for cell in cells for r in (cell.environment.python, *cell.environment.requests)]
    pins = {request for request in requests if request.name == axis.name and request.kind != "range"}
    named = [[p for p, release in enumerate(axis.usable) if pin.allows(release.version)] for pin in pins]
    positions = sorted({matching[-1] for matching in named if matching})
    return list(dict.fromkeys(positions[-1:] + positions[:1]))
