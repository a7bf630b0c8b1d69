"""Runs both sides of a boundary again, afresh and on one Python, and then asks what is to blame."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from repro_matrix.packages import interpreter
from repro_matrix.packages.lockfile import Lock
from repro_matrix.results.news import SHORT, Move
from repro_matrix.search.bisector import Bisector
from repro_matrix.search.blame import Blame, find_blame, moves
from repro_matrix.search.commits import CommitAxis, CommitBoundary, why_untested
from repro_matrix.search.criterion import Judgement
from repro_matrix.search.probes import ProbeRequest, Trial
from repro_matrix.search.releases import Candidate, ReleaseAxis
from repro_matrix.search.steps import Boundary, Outcome
from repro_matrix.spec.git_source import FULL_HASH
from repro_matrix.spec.request import python_request
from repro_matrix.system.threads import in_parallel

REPEATS = 2


@dataclass(frozen=True)
class Side:
    release: Candidate
    """Or a commit, whose `version` is its full hash."""
    trial: Trial
    judgement: Judgement

    @property
    def lock(self) -> Lock:
        assert self.trial.probe.lock
        return self.trial.probe.lock

    @property
    def label(self) -> str:
        name = self.release.version
        return name[:SHORT] if re.fullmatch(FULL_HASH, name) else name


@dataclass(frozen=True)
class Finding:
    before: Side
    after: Side
    broke: bool
    untested: Sequence[tuple[Candidate, str]]
    """Each release in between, and why it says nothing."""
    confirmed: bool = False
    doubt: str = ""
    """Why it is not confirmed."""
    contradicted: bool = False
    moved: Sequence[Move] = ()
    blame: Blame | None = None

    @property
    def bad(self) -> Side:
        return self.after if self.broke else self.before

    @property
    def good(self) -> Side:
        return self.before if self.broke else self.after


def _untested(bisector: Bisector[ReleaseAxis], boundary: Boundary) -> Iterator[tuple[Candidate, str]]:
    axis = bisector.axis
    for release in axis.between(boundary.before, boundary.after):
        if release not in axis.usable:
            yield release, axis.unusable_because
        elif (position := axis.usable.index(release)) in bisector.trials:
            yield release, bisector.judgement(position).reason
        else:
            yield release, "not tried, after so many others could not be judged"


def confirm(bisector: Bisector[ReleaseAxis], boundary: Boundary) -> Finding:
    before, after = (
        Side(bisector.axis.usable[position], bisector.trials[position], bisector.judgement(position))
        for position in (boundary.before, boundary.after)
    )
    finding = Finding(before, after, boundary.broke, list(_untested(bisector, boundary)))
    return _confirmed(bisector, finding, "release")


def confirm_commit(bisector: Bisector[CommitAxis], boundary: CommitBoundary) -> Finding:
    def candidate(position: int) -> Candidate:
        commit = bisector.axis.commits[position]
        return Candidate(commit.hash, commit.date, frozenset(interpreter.MINORS))

    before, after = (
        Side(candidate(position), bisector.trials[position], bisector.judgement(position))
        for position in (boundary.before, boundary.after)
    )
    untested = [(candidate(position), why_untested(bisector, position)) for position in boundary.untested]
    return _confirmed(bisector, Finding(before, after, boundary.broke, untested), "commit")


def _confirmed(bisector: Bisector[Any], finding: Finding, noun: str) -> Finding:
    """`noun` says what the two sides are."""
    finding, package = _repeated(bisector, finding, noun), bisector.axis.name
    finding = replace(finding, moved=moves(finding.before.lock, finding.after.lock, package))
    if finding.confirmed and not finding.untested and package != "python":
        with bisector.monitor.step("find which package is to blame"):
            assert bisector.criterion
            blame = find_blame(
                finding.good.trial, finding.bad.trial, package, bisector.prober, bisector.criterion, noun
            )
            return replace(finding, blame=blame)
    return finding


def _again(bisector: Bisector[Any], minor: int | None, side: Side) -> Side:
    assert bisector.criterion
    environment = side.trial.environment
    if minor not in (None, side.lock.minor):
        environment = replace(environment, python=python_request(f"3.{minor}", "the boundary's Python"))
    prober = replace(bisector.prober, runs=max(REPEATS, bisector.prober.runs))
    trial = prober.probe(ProbeRequest(environment), afresh=True)
    return Side(side.release, trial, bisector.criterion.judge(trial.probe))


def _pythons(bisector: Bisector[Any], finding: Finding) -> list[int | None]:
    """Those worth trying, best first. None leaves each side its own."""
    if bisector.axis.name == "python":
        return [None]
    used = list(dict.fromkeys([finding.bad.lock.minor, finding.good.lock.minor]))
    shared = finding.before.release.minors & finding.after.release.minors
    nearest = sorted(shared, key=lambda minor: abs(minor - used[0]))
    return [*used] if len(used) == 1 else [minor for minor in used if minor in shared] or [*nearest[:2]]


def _repeated(bisector: Bisector[Any], finding: Finding, noun: str) -> Finding:
    doubts, alike = [], set()
    for minor in _pythons(bisector, finding):
        with bisector.monitor.step(f"confirm {finding.before.label} to {finding.after.label}"):
            sides = [finding.before, finding.after]
            before, after = in_parallel(
                partial(_again, bisector, minor), sides, bisector.prober.jobs, bisector.monitor
            )
        again = replace(finding, before=before, after=after)
        good, bad = again.good.judgement, again.bad.judgement
        steady = bisector.prober.runs > 1 or bad.failures == REPEATS
        if good.outcome is Outcome.GOOD and bad.outcome is Outcome.BAD and steady:
            return replace(again, confirmed=True)
        on = f"on Python 3.{minor}, " if minor else ""
        doubts.append(on + "; ".join(f"{s.label}: {s.judgement.reason}" for s in (before, after)))
        if Outcome.UNKNOWN not in (good.outcome, bad.outcome):
            # A side that changes on its own Python is flaky. One that changes with the Python is not.
            pairs = [(finding.good, again.good), (finding.bad, again.bad)]
            changed = [old for old, new in pairs if old.judgement.outcome is not new.judgement.outcome]
            for side in changed:  # or the next bisect would take the same wrong turn
                side.trial.probe.forget()
            alike.add(bool(changed) and all(minor not in (None, old.lock.minor) for old in changed))
    if not doubts:
        return replace(finding, doubt="no one Python has builds of both releases")
    doubt = ". ".join(doubts)
    if alike == {True}:
        pythons = f"{finding.good.lock.python} to {finding.bad.lock.python}"
        blame = Blame(
            "python", f"the two {noun}s agree on any one Python, and the probes went from {pythons}"
        )
        return replace(finding, doubt=doubt, blame=blame)
    if False in alike:
        return replace(
            finding, doubt=f"{doubt}. The failure may come and go: use --repeat", contradicted=True
        )
    return replace(finding, doubt=doubt)
